package sinktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
	"redoflow/internal/target"
)

// Message is one message of a made-up stream. Its Body is a JSON object with c_scn and c_idx.
type Message struct {
	Position message.Position
	Body     []byte
	Sequence uint32
	Last     bool // of its transaction
}

// FirstSCN is where every made-up stream starts.
const FirstSCN oracle.SCN = 1000

// Transaction returns the messages of one transaction that follows the position after.
func Transaction(after message.Position, scn oracle.SCN, sizes ...int) []Message {
	messages := make([]Message, len(sizes))
	for i, size := range sizes {
		after = after.Next(scn)
		body := fmt.Appendf(nil, `{"c_scn":%d,"c_idx":%d,"data":"`, after.SCN, after.Index)
		for n := range size {
			body = append(body, byte('a'+(n+n/26+i)%26))
		}
		messages[i] = Message{after, append(body, `"}`...), uint32(scn / 16), i == len(sizes)-1}
	}
	return messages
}

// Stream returns that many small transactions. Some share an SCN.
func Stream(seed uint64, transactions int) (messages []Message) {
	rng := rand.New(rand.NewPCG(seed, 1))
	at := message.Position{SCN: FirstSCN + 1}
	for range transactions {
		sizes := make([]int, 1+rng.IntN(5))
		for i := range sizes {
			sizes[i] = rng.IntN(1 << rng.IntN(9))
		}
		messages = append(messages, Transaction(at, at.SCN+oracle.SCN(rng.IntN(4)), sizes...)...)
		at = messages[len(messages)-1].Position
	}
	return messages
}

// Join returns the bodies end to end, each followed by the terminator.
func Join(messages []Message, terminator string) []byte {
	var all bytes.Buffer
	for _, m := range messages {
		all.Write(m.Body)
		all.WriteString(terminator)
	}
	return all.Bytes()
}

// Batch returns the messages as one batch.
func Batch(messages []Message, terminator string) *message.Batch {
	batch := &message.Batch{Terminator: terminator}
	for _, m := range messages {
		entry := message.Message{Position: m.Position}
		if m.Last {
			entry.Flags = message.Boundary
		}
		batch.Data = append(batch.Data, m.Body...)
		batch.End(entry)
	}
	return batch
}

// ErrKilled ends a run at Pipeline.KillAfter.
var ErrKilled = errors.New("the run was killed")

// Pipeline uses a sink as the real pipeline does. Its checkpoints last from one Run to the next.
type Pipeline struct {
	Messages   []Message
	Terminator string
	// Rand chooses where batches end, also inside messages, and when checkpoints are due.
	Rand *rand.Rand
	// MarkEvery is the mean number of transactions between checkpoints; 0 takes only the first.
	MarkEvery int
	// KillAfter, if not 0, ends a run once it has produced that many messages.
	KillAfter int
	// Keep, if not 0, is how many checkpoints are kept.
	Keep        int
	Checkpoints []target.Checkpoint
	Numbering   target.Numbering
	// Provisional and SkippedSCN are those of target.Saved.
	Provisional bool
	SkippedSCN  oracle.SCN
	// Rewinds counts the times that the sink asked to be opened again.
	Rewinds int

	produced int
	lastID   uint64
	waiting  []target.Checkpoint // until the sink has made them durable
	batch    message.Batch
}

// Run delivers all that the sink asks for, drains it and closes it.
func (p *Pipeline) Run(ctx context.Context, s sink.Sink) error {
	p.produced = 0
	for {
		var rewind *target.Rewind
		if err := p.session(ctx, s); !errors.As(err, &rewind) {
			return errors.Join(err, s.Close())
		}
		p.Rewinds++
	}
}

// Saved returns what the next run would open its Sink with.
func (p *Pipeline) Saved() target.Saved {
	if len(p.Checkpoints) == 0 {
		begin := func(context.Context, target.StartPoint) (oracle.SCN, error) { return FirstSCN, nil }
		return target.Saved{Begin: begin, Numbering: p.Numbering}
	}
	newest := p.Checkpoints[len(p.Checkpoints)-1]
	return target.Saved{
		Started: true, FirstSCN: FirstSCN, Position: newest.Position, Mark: newest.Mark, Oldest: p.Checkpoints[0].Position,
		Checkpoints: p.Checkpoints, Numbering: p.Numbering, Provisional: p.Provisional, SkippedSCN: p.SkippedSCN,
	}
}

func (p *Pipeline) session(ctx context.Context, s sink.Sink) error {
	start, err := s.Open(ctx, p.Saved())
	if err != nil {
		return err
	}
	p.waiting, p.batch = nil, message.Batch{Terminator: p.Terminator}
	if len(p.Checkpoints) == 0 {
		if err := p.mark(ctx, s, message.Position{}); err != nil {
			return err
		}
	}
	// Later checkpoints lie past what the sink wants, so they must not outlive this run's.
	p.Checkpoints = slices.DeleteFunc(p.Checkpoints, func(c target.Checkpoint) bool {
		return c.Position.Compare(start.After) > 0 || start.Checkpoint != 0 && c.ID > start.Checkpoint
	})
	if len(p.Checkpoints) == 0 {
		return fmt.Errorf("the sink asks for the messages after %v, which no checkpoint reaches", start.After)
	}
	at := p.Checkpoints[len(p.Checkpoints)-1].Position
	for _, m := range p.Messages {
		if m.Position.Compare(at) <= 0 {
			continue
		}
		if m.Position.Compare(start.After) > 0 {
			err = p.produce(ctx, s, m)
		}
		if err == nil && m.Last && p.MarkEvery > 0 && p.Rand.IntN(p.MarkEvery) == 0 {
			err = p.mark(ctx, s, m.Position)
		}
		if err != nil {
			return err
		}
	}
	return p.finish(ctx, s)
}

func (p *Pipeline) finish(ctx context.Context, s sink.Sink) error {
	var last message.Position
	if n := len(p.Messages); n > 0 {
		last = p.Messages[n-1].Position
	}
	if err := p.mark(ctx, s, last); err != nil {
		return err
	}
	if err := s.Drain(ctx); err != nil {
		return err
	}
	if p.save(s); len(p.waiting) > 0 {
		return fmt.Errorf("after Drain only %v is durable, not %v", s.Durable(), last)
	}
	return nil
}

var topic = &message.Topic{Owner: "APP", Table: "T"}

func (p *Pipeline) produce(ctx context.Context, s sink.Sink, m Message) error {
	if p.produced++; p.KillAfter > 0 && p.produced > p.KillAfter {
		return ErrKilled
	}
	body := m.Body
	for len(body) > message.DrainSize || p.Rand.IntN(10) == 0 {
		n := min(p.Rand.IntN(len(body)+1), message.DrainSize)
		p.batch.Data, body = append(p.batch.Data, body[:n]...), body[n:]
		if err := p.write(ctx, s); err != nil {
			return err
		}
	}
	p.batch.Data = append(p.batch.Data, body...)
	entry := message.Message{Position: m.Position, Topic: topic, Sequence: m.Sequence}
	if m.Last {
		entry.Flags = message.Boundary
	}
	if p.batch.End(entry); p.Rand.IntN(6) != 0 {
		return nil
	}
	if err := p.write(ctx, s); err != nil || p.Rand.IntN(4) != 0 {
		return err
	}
	return s.Flush(ctx)
}

func (p *Pipeline) write(ctx context.Context, s sink.Sink) error {
	err := s.Write(ctx, &p.batch)
	for i := range p.batch.Data {
		p.batch.Data[i] = '#' // shows up a sink that kept a reference
	}
	p.batch.Reset()
	p.save(s)
	return err
}

func (p *Pipeline) mark(ctx context.Context, s sink.Sink, at message.Position) error {
	if len(p.batch.Messages) > 0 {
		if err := p.write(ctx, s); err != nil {
			return err
		}
	}
	mark, err := s.Mark(ctx)
	if err == nil {
		p.lastID++
		p.waiting = append(p.waiting, target.Checkpoint{ID: p.lastID, Position: at, Mark: mark})
		p.save(s)
	}
	return err
}

func (p *Pipeline) save(s sink.Sink) {
	for len(p.waiting) > 0 && p.waiting[0].Position.Compare(s.Durable()) <= 0 {
		p.Checkpoints, p.waiting = append(p.Checkpoints, p.waiting[0]), p.waiting[1:]
	}
	if p.Keep > 0 {
		p.Checkpoints = p.Checkpoints[max(0, len(p.Checkpoints)-p.Keep):]
	}
}
