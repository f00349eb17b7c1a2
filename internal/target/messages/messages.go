// Package messages makes a target of a format and a sink: each event becomes numbered messages, which
// a file, Kafka or a client takes.
package messages

import (
	"context"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/format"
	"redoflow/internal/message"
	"redoflow/internal/metrics"
	"redoflow/internal/sink"
	"redoflow/internal/target"
)

// Target implements target.Target.
type Target struct {
	sink.Sink
	// NewFormat returns the format for the changes of one database, with the tables that it has at the
	// start. All of a Target's formats must have the same Layout.
	NewFormat func(*change.Database, []*change.Table) (format.Format, error)
	// Registry gives the ids of the schemas that the format's messages name. Without it they stay zero.
	Registry Registry
	// Terminator follows each message.
	Terminator string
	// Compress, if set, makes Batch.Compressed for the sink. Several workers call it at once.
	Compress func(dst, data []byte) []byte
	// BatchBytes is the room that each batch has from the start. Growing a buffer would leave garbage,
	// and what is not used is not resident.
	BatchBytes int
	Metrics    *metrics.Run

	// formats has the format of each of the databases, whose character sets and zones can differ.
	databases   []*change.Database
	formats     []format.Format
	unconfirmed unconfirmed
	delivered   message.Delivered // as the sink has answered to Open
}

// Registry fills the slots of a batch. While it waits it calls idle, so that earlier messages are not held up.
type Registry interface {
	Fill(ctx context.Context, batch *message.Batch, idle func(context.Context) error) error
}

// Open implements target.Target.
func (t *Target) Open(ctx context.Context, saved target.Saved) (target.Start, error) {
	start, err := t.Sink.Open(ctx, saved)
	if err != nil {
		return start, err
	}
	t.delivered = start.Delivered
	t.unconfirmed.confirm(start.After, t.Metrics)
	t.unconfirmed = t.unconfirmed[:0] // the rest will be sent again
	return start, nil
}

// Prepare implements target.Target.
func (t *Target) Prepare(_ context.Context, databases []*change.Database, tables []*change.Table) error {
	t.databases, t.formats = databases, nil
	for _, db := range databases {
		ofOther := func(table *change.Table) bool { return table.Database != db }
		f, err := t.NewFormat(db, slices.DeleteFunc(slices.Clone(tables), ofOther))
		if err != nil {
			return err
		}
		t.formats = append(t.formats, f)
	}
	return nil
}

// Renumber implements target.Renumberer.
func (t *Target) Renumber(numbering target.Numbering, checkpoint uint64, after message.Position) error {
	if renumberer, ok := t.Sink.(target.Renumberer); ok {
		return renumberer.Renumber(numbering, checkpoint, after)
	}
	return nil
}

// Needs implements target.Target.
func (t *Target) Needs() target.Needs {
	layout := t.formats[0].Layout()
	return target.Needs{Session: layout.Session, Tally: layout.Tally, FirstOfTable: layout.Announce, KeyOf: layout.KeyOf}
}

// NewBatch implements target.Target.
func (t *Target) NewBatch(handOver func() error) target.Batch {
	b := &batch{layout: t.formats[0].Layout(), databases: t.databases, compress: t.Compress, delivered: t.delivered}
	for _, f := range t.formats {
		b.encoders = append(b.encoders, f.NewEncoder())
	}
	b.out = message.Batch{Data: make([]byte, 0, t.BatchBytes), Terminator: t.Terminator}
	b.out.Drain = func(*message.Batch) error { return handOver() }
	return b
}

// Write implements target.Target.
func (t *Target) Write(ctx context.Context, filled target.Batch) (last message.Position, err error) {
	b := filled.(*batch)
	if t.Registry != nil {
		if err := t.Registry.Fill(ctx, &b.out, t.Flush); err != nil {
			return last, err
		}
	}
	if len(b.out.Data) > 0 || len(b.out.Messages) > 0 {
		if err := t.Sink.Write(ctx, &b.out); err != nil {
			return last, err
		}
		if n := len(b.out.Messages); n > 0 {
			last = b.out.Messages[n-1].Position
		}
		sent := sentBatch{last, uint64(len(b.out.Messages)), uint64(len(b.out.Data))}
		t.Metrics.Messages.Add(sent.messages)
		t.Metrics.BytesSent.Add(sent.bytes)
		t.unconfirmed.add(sent)
		t.countConfirmed()
	} else if len(b.out.Commits) > 0 { // an earlier batch has had the transaction's last message
		if err := t.Sink.Write(ctx, &b.out); err != nil {
			return last, err
		}
	}
	b.collectFlaws()
	for _, count := range b.flaws {
		t.Metrics.InvalidValues.Add(count.Values)
		t.Metrics.InvalidTextBytes.Add(count.TextBytes)
		count.Warn()
	}
	b.Discard()
	return last, nil
}

// Flush implements target.Target.
func (t *Target) Flush(ctx context.Context) error {
	defer t.countConfirmed()
	return t.Sink.Flush(ctx)
}

// Drain implements target.Target.
func (t *Target) Drain(ctx context.Context) error {
	defer t.countConfirmed()
	return t.Sink.Drain(ctx)
}

func (t *Target) countConfirmed() {
	if len(t.unconfirmed) > 0 {
		t.unconfirmed.confirm(t.Durable(), t.Metrics)
	}
}

// LastChunk implements target.ChunkKeeper. It is 0 if the sink keeps none.
func (t *Target) LastChunk() uint32 {
	if keeper, ok := t.Sink.(target.ChunkKeeper); ok {
		return keeper.LastChunk()
	}
	return 0
}
