package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/words"
)

const (
	// The most that awaits acknowledgement, but for one larger message.
	queueBytes   = 8 << 20
	queueRecords = 32 << 10

	defaultBatchBytes = 1_000_000
	minBatchBytes     = 1 << 10
	maxBatchBytes     = 32 << 20
	// recordOverhead covers the headers of a batch and its one record; perRecord those of each further record.
	recordOverhead = 256
	perRecord      = 24
)

// queue owns the records that the client has, and their bytes. They are reused after each flush.
type queue struct {
	data     []byte
	records  []kgo.Record
	messages []messageRef // of each record
	round    int          // counts flushes
}

// messageRef tells the user which message is meant.
type messageRef struct {
	table    *message.Topic
	rowID    oracle.RowID
	position message.Position
}

func (o messageRef) String() string {
	if o.table == nil || o.table.Template != "" {
		return fmt.Sprintf("the message at %v", o.position)
	}
	row := ""
	if o.rowID != (oracle.RowID{}) {
		row = fmt.Sprintf(", ROWID %v", o.rowID)
	}
	return fmt.Sprintf("the message for table %q.%q%s (%v)", o.table.Owner, o.table.Table, row, o.position)
}

func bounded(limit, given int) int {
	if given > 0 {
		return min(limit, given)
	}
	return limit
}

func newQueue(bytes, records int) queue {
	records = bounded(queueRecords, records)
	return queue{
		data:     make([]byte, 0, bounded(queueBytes, bytes)),
		records:  make([]kgo.Record, 0, records),
		messages: make([]messageRef, 0, records),
	}
}

func (q *queue) keep(b []byte) []byte {
	start := len(q.data)
	q.data = append(q.data, b...)
	return q.data[start:len(q.data):len(q.data)]
}

// add returns the next free record, which is for the message that ref names.
func (q *queue) add(ref messageRef) *kgo.Record {
	q.messages = append(q.messages, ref)
	q.records = q.records[:len(q.records)+1]
	return &q.records[len(q.records)-1]
}

func (q *queue) reset() {
	clear(q.records)
	q.data = q.data[:0]
	q.records = q.records[:0]
	q.messages = q.messages[:0]
	q.round++
}

func (s *Sink) flush(ctx context.Context) error {
	if err := s.out.flush(ctx); err != nil {
		return err
	}
	s.queue.reset()
	return nil
}

// send queues a message, or if it is large, sends it by itself and waits.
func (s *Sink) send(ctx context.Context, m *message.Message, key, body []byte, now time.Time) error {
	to, err := s.route(ctx, m.Topic)
	if err == nil && m.Flags&(message.Truncate|message.Partial) != 0 {
		err = s.checkTopicTakes(ctx, to, m, s.UnorderedTruncates)
	}
	if err != nil {
		return err
	}
	q := &s.queue
	size := len(key) + len(body)
	oversize := size+recordOverhead > s.batchBytes
	if oversize && !s.batchLimitLifted {
		s.batchLimitLifted = true
		return s.reopen(ctx, "a message is larger than a Kafka batch")
	}
	large := oversize || size > cap(q.data)
	queueFull := len(q.records) == cap(q.records) || size > cap(q.data)-len(q.data)
	batchFull := s.batchLimitLifted && to.round == q.round && to.queued+size+recordOverhead > s.batchBytes
	if large || queueFull || batchFull {
		if err := s.flush(ctx); err != nil {
			return err
		}
		if queueFull {
			s.filledQueue = time.Now()
		}
	}
	if to.round != q.round {
		to.round, to.queued = q.round, 0
	}
	to.queued += size + perRecord

	// A large message is flushed before the caller reuses its bytes, so it needs no copy.
	if !large {
		body = q.keep(body)
		if key != nil {
			key = q.keep(key)
		}
	}
	if m.Flags&message.Tombstone != 0 {
		body = nil
	}
	r := q.add(messageRef{m.Topic, m.RowID, m.Position})
	r.Topic, r.Timestamp = to.name, now
	r.Key, r.Value = key, body
	if err := s.out.send(r); err != nil || !large {
		return err
	}
	return s.flush(ctx)
}

// reopen asks for a Rewind, because the client's limit on a batch is fixed when it is made.
func (s *Sink) reopen(ctx context.Context, reason string) error {
	if !s.out.transactional { // what is not committed would be repeated
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	return &target.Rewind{Reason: reason}
}

const shrinkRemedy = "or mask the large column, or leave the table out. " +
	"Nothing is lost: the next run starts at or before this message"

func (s *Sink) tooLarge(m *message.Message, size int64) error {
	return fatalf("%v has %d bytes, more than max-message allows (%s). "+
		"Raise max-message and the topic's max.message.bytes, %s",
		messageRef{m.Topic, m.RowID, m.Position}, size, words.Size(int64(s.MaxMessage)), shrinkRemedy)
}

// refusedSize deals with a broker that found a batch too large. Only a record that was sent by itself
// is surely at fault, so until then batches are made smaller. Other errors are returned as they are.
func (s *Sink) refusedSize(err error) error {
	failure, ok := errors.AsType[*recordError](err)
	if !ok || !isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge) || failure.record.Topic == s.stateTopic {
		return err
	}
	r := failure.record
	if len(s.queue.records) == 1 {
		return fatalf("%v has %d bytes, more than topic %s takes. Raise the topic's max.message.bytes, "+
			"or set the property compression.type, %s",
			s.queue.messages[0], len(r.Key)+len(r.Value), r.Topic, shrinkRemedy)
	}
	if s.batchBytes == minBatchBytes {
		return err
	}
	s.batchBytes = max(s.batchBytes/2, minBatchBytes)
	s.Log.Warn("a topic refuses batches of the size that the property batch.size allows; trying smaller ones",
		"topic", r.Topic, "bytes", s.batchBytes)
	return &target.Rewind{Reason: "a Kafka batch was too large"}
}
