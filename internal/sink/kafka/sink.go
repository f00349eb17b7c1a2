package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"redoflow/internal/message"
	"redoflow/internal/target"
)

// splitBytes is the size up to which a source transaction gets the whole timeout of a Kafka
// transaction, so that a short outage does not split it.
const splitBytes = 64 << 20

// backlogInterval is the time between commits while redo comes faster than it is sent. Each commit waits for
// every record, and a broker then refuses the next transaction until it has finished this one.
const backlogInterval = time.Second

// Sink delivers messages to Kafka. It implements sink.Sink.
type Sink struct {
	*link
	mark      mark
	numbering target.Numbering
	// batchBytes bounds a Kafka batch. The client enforces that, but then refuses any larger message.
	// Once such a message has come, batchLimitLifted is set, and the sink bounds batches by flushing.
	batchBytes       int
	batchLimitLifted bool
	failures         int   // since the last commit
	broken           error // what each call returns while there is no session

	written, durable message.Position
	lastChunk        uint32
	delivered        message.Delivered // up to written
	committed        time.Time
	delivering       bool // as the journal says
	session
}

// session is what a Rewind throws away.
type session struct {
	out    *producer
	queue  queue
	routes routes
	// partial is the start of a message that spans batches. Past the limit, only partialSize grows.
	partial     []byte
	partialSize int64

	began time.Time // of the Kafka transaction; zero if there is none
	// filledQueue is when its messages last filled the queue, or zero.
	filledQueue time.Time
	// openBytes counts the bytes of the unfinished source transaction. It is 0 between source transactions.
	openBytes int64
}

// New returns a sink. It connects in Open.
func New(o Options) (*Sink, error) {
	l, err := newLink(o)
	if err != nil {
		return nil, err
	}
	return newSink(l), nil
}

func newSink(l *link) *Sink {
	return &Sink{
		link: l, broken: errors.New("the Kafka sink is not open"),
		batchBytes: min(max(l.Properties.BatchBytes, minBatchBytes), maxBatchBytes),
	}
}

// Write implements sink.Sink.
func (s *Sink) Write(ctx context.Context, batch *message.Batch) error {
	if s.out == nil {
		return s.broken
	}
	return s.handleFailure(ctx, s.write(ctx, batch))
}

func (s *Sink) write(ctx context.Context, batch *message.Batch) error {
	if s.queue.records == nil {
		s.queue = newQueue(s.Properties.QueueBytes, s.Properties.QueueMessages)
		s.routes = newRoutes(s.Topic)
	}
	s.lastChunk = cmp.Or(batch.Chunk, s.lastChunk)
	now := time.Now()
	commitAfter := -1
	if s.mayCommit(now) {
		commitAfter = lastBoundary(batch.Messages)
	}
	commits := s.noteCommits(batch.Commits, 0)
	for i := range batch.Messages {
		m := &batch.Messages[i]
		key, body := batch.Key(i), batch.Body(i)
		size := s.partialSize + int64(len(key)+len(body))
		if size > int64(s.MaxMessage) {
			return s.tooLarge(m, size)
		}
		if s.partialSize > 0 {
			body = append(s.partial, body...)
			s.partial, s.partialSize = nil, 0
		}
		if s.began.IsZero() {
			s.began = time.Now()
		}
		if err := s.send(ctx, m, key, body, now); err != nil {
			return err
		}
		s.openBytes += size + 1
		if !endsPosition(batch.Messages, i) {
			continue
		}
		s.written = m.Position
		commits = s.noteCommits(commits, i+1)
		if m.Flags&message.Boundary != 0 {
			s.openBytes = 0
		}
		if i == commitAfter {
			if err := s.commit(ctx); err != nil {
				return err
			}
		}
	}
	s.partialSize += int64(len(batch.Tail()))
	if s.partialSize <= int64(s.MaxMessage) {
		s.partial = append(s.partial, batch.Tail()...)
	}
	return s.commitIfDue(ctx)
}

// noteCommits notes the transactions that end within a batch's first messages, and returns the others.
func (s *Sink) noteCommits(commits []message.Commit, messages int) []message.Commit {
	for len(commits) > 0 && commits[0].Messages <= messages {
		s.delivered.Add(commits[0])
		commits = commits[1:]
	}
	return commits
}

// endsPosition reports whether message i is the last with its position. The delete and the create of
// a key change share one, and a run that went on after that position would never send the create.
func endsPosition(messages []message.Message, i int) bool {
	return i+1 == len(messages) || messages[i+1].Position != messages[i].Position
}

// lastBoundary returns the last message after which a commit may come, or -1.
func lastBoundary(messages []message.Message) int {
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Flags&message.Boundary != 0 && endsPosition(messages, i) {
			return i
		}
	}
	return -1
}

// mayCommit reports whether enough time has passed since the last commit.
func (s *Sink) mayCommit(now time.Time) bool {
	interval := s.CommitInterval
	if hasBacklog := now.Sub(s.filledQueue) < interval; hasBacklog {
		interval = max(interval, min(backlogInterval, s.Properties.TransactionTimeout/4))
	}
	return now.Sub(s.committed) >= interval
}

// commitIfDue is called between batches, where no position is half written.
func (s *Sink) commitIfDue(ctx context.Context) error {
	if err := s.out.err(); err != nil || s.began.IsZero() {
		return err
	}
	switch age := time.Since(s.began); {
	case s.openBytes == 0 || !s.out.transactional:
		if !s.mayCommit(time.Now()) {
			return nil
		}
	case age < s.Properties.TransactionTimeout/2:
		return nil
	case s.openBytes < splitBytes && s.failures == 0: // after a failure, which may have been the timeout, size does not count
		return nil
	default:
		s.Log.Warn("a source transaction is too long for one Kafka transaction, so consumers see a part of it first; "+
			"raise the property transaction.timeout.ms to avoid that", "position", s.written, "bytes", s.openBytes)
	}
	return s.commit(ctx)
}

func (s *Sink) positionRecord(at message.Position) *kgo.Record {
	return s.jsonRecord("position/"+s.mark.Stream, positionRecord{
		Version: recordVersion, Position: at, Numbering: s.numbering.Digest, LastChunk: s.lastChunk,
		Delivered: s.delivered, Partial: s.openBytes > 0,
	})
}

func (s *Sink) commit(ctx context.Context) error {
	if s.began.IsZero() {
		return nil
	}
	var position []*kgo.Record
	if s.out.transactional {
		position = append(position, s.positionRecord(s.written))
	}
	if err := s.out.commit(ctx, position...); err != nil {
		return err
	}
	if s.openBytes == 0 {
		s.failures = 0
	}
	s.queue.reset()
	s.durable = s.written
	s.committed = time.Now()
	s.began, s.filledQueue = time.Time{}, time.Time{}
	if !s.out.transactional {
		return nil
	}
	return s.noteDelivering()
}

// handleFailure turns a failure that a retry may mend into a Rewind.
func (s *Sink) handleFailure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	// The transaction may lack a message now, so nothing more may be committed.
	s.broken = s.classify(ctx, err)
	s.disconnect()
	return s.broken
}

func (s *Sink) classify(ctx context.Context, err error) error {
	err = s.refusedSize(err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, new(*target.Rewind)):
		return err
	case !retriable(err):
		return withRemedy(err)
	}
	s.failures++
	s.Log.Warn("Kafka failed; connecting again, to go on from what it has committed", "error", withRemedy(err))
	return &target.Rewind{Reason: err.Error()}
}

// Flush implements sink.Sink.
func (s *Sink) Flush(ctx context.Context) error {
	if s.out == nil {
		return s.broken
	}
	return s.handleFailure(ctx, s.commitIfDue(ctx))
}

// Renumber implements target.Renumberer.
func (s *Sink) Renumber(numbering target.Numbering, _ uint64, _ message.Position) error {
	s.numbering = numbering
	return nil
}

// Mark implements sink.Sink.
func (s *Sink) Mark(ctx context.Context) (json.RawMessage, error) {
	if err := s.Drain(ctx); err != nil {
		return nil, err
	}
	marked := mark{Stream: s.mark.Stream}
	if s.Delivery != AtLeastOnce {
		marked.Committed = s.durable
	}
	return json.Marshal(marked)
}

// LastChunk implements target.ChunkKeeper.
func (s *Sink) LastChunk() uint32 { return s.lastChunk }

// Durable implements sink.Sink.
func (s *Sink) Durable() message.Position { return s.durable }

// Drain implements sink.Sink.
func (s *Sink) Drain(ctx context.Context) error {
	if s.out == nil {
		return s.broken
	}
	s.openBytes = 0
	return s.handleFailure(ctx, s.commit(ctx))
}

// Close implements sink.Sink. If the open Kafka transaction holds only whole source transactions,
// Close commits it, so that a run that stops at a fault delivers them. Otherwise Close aborts it.
func (s *Sink) Close() error {
	if s.out != nil && s.openBytes == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = s.commit(ctx) // the next run sends it otherwise
	}
	s.disconnect()
	return s.noteEnd()
}

func (s *Sink) disconnect() {
	if s.out != nil {
		s.out.close()
	}
	s.session = session{}
}
