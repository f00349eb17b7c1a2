package messages

import (
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/format"
	"redoflow/internal/format/column"
	"redoflow/internal/message"
)

// batch numbers events, and has the format encode those that the sink does not have yet.
type batch struct {
	layout format.Layout
	// encoders has one for each of the databases, and encoder is that of the transaction at hand.
	databases []*change.Database
	encoders  []format.Encoder
	encoder   format.Encoder
	out       message.Batch
	compress  func(dst, data []byte) []byte
	// flaws counts the values in out that could not be decoded.
	flaws []column.FlawCount

	// position is that of the last event numbered. Events up to skip are numbered and not encoded.
	position, skip message.Position
	// delivered are further transactions that are numbered and not encoded.
	delivered message.Delivered
	// inTransaction says that the batch has had an event of the present transaction.
	inTransaction bool
	stamp         format.Stamp
	saved         savepoint
}

type savepoint struct {
	out      message.Length
	flaws    int
	position message.Position
}

func (b *batch) Start(previous, skip message.Position) {
	const maxKeptBytes = 4 << 20
	if cap(b.out.Data) > maxKeptBytes { // one huge message has grown it
		b.out.Data, b.out.Compressed = nil, nil
	}
	b.position, b.skip = previous, skip
	b.inTransaction = false
	b.out.Chunk = 0
}

func (b *batch) Add(event *change.Event) (added bool, err error) {
	if event.Op == change.Commit {
		return b.addCommit(event)
	}
	if err := b.out.Yield(); err != nil { // hands the batch over if it is large
		return false, err
	}
	if event.Op == change.Heartbeat {
		if !b.advance(event, true) {
			return false, nil
		}
		return true, b.encoders[0].Checkpoint(&b.out, event, b.stampOf(event))
	}
	if !b.inTransaction {
		if err := b.enterTransaction(event); err != nil {
			return false, err
		}
	}
	if !b.advance(event, !b.layout.Whole) {
		return false, nil
	}
	if event.Op == change.Schema {
		return true, b.encoder.DDL(&b.out, event.Tx, event, b.stampOf(event))
	}
	return true, b.encoder.Row(&b.out, event.Tx, event, b.stampOf(event))
}

// enterTransaction writes the begin message before a transaction's first event. If other batches have
// its earlier events, it counts their messages instead.
func (b *batch) enterTransaction(event *change.Event) error {
	b.inTransaction = true
	b.useEncoderOf(event.Tx)
	if xid := event.Tx.XID; xid.Segment == change.CopySegment {
		b.out.Chunk = xid.Sequence
	}
	hasBegin := b.layout.Begin || b.layout.Whole
	earlier := event.Place.Events
	if earlier == 0 {
		if !b.advance(event, hasBegin) {
			return nil
		}
		b.stamp = format.Stamp{Position: b.position, FirstTime: event.Time}
		return b.encoder.Begin(&b.out, event.Tx, &b.stamp)
	}
	b.position = b.position.Next(event.Place.SCN)
	if !b.layout.Whole {
		b.position.Index += earlier - 1
		if hasBegin {
			b.position.Index++
		}
	}
	return nil
}

func (b *batch) addCommit(event *change.Event) (added bool, err error) {
	b.inTransaction = false
	b.useEncoderOf(event.Tx)
	if !b.advance(event, b.layout.Commit && !b.layout.Whole) {
		return false, nil
	}
	err = b.encoder.Commit(&b.out, event.Tx, b.stampOf(event))
	// In a format without a commit message, the transaction ends with its last row.
	if n := len(b.out.Messages); n > 0 {
		b.out.Messages[n-1].Flags |= message.Boundary
	}
	commit := commitOf(event)
	commit.Messages = len(b.out.Messages)
	b.out.Commits = append(b.out.Commits, commit)
	return true, err
}

// commitOf names the transaction of an event.
func commitOf(event *change.Event) message.Commit {
	if xid := event.Tx.XID; xid.Segment == change.CopySegment {
		return message.Commit{SCN: event.Place.SCN, Chunk: xid.Sequence}
	}
	return message.Commit{SCN: event.Place.SCN, XID: event.Tx.XID}
}

// advance moves to the next position if the event is a message of its own. It reports whether the event
// is to be encoded, which it is not if the sink has that position or that transaction already.
func (b *batch) advance(event *change.Event, ownMessage bool) bool {
	if ownMessage {
		b.position = b.position.Next(event.Place.SCN)
	}
	if event.Place.SCN == b.delivered.SCN && event.Op != change.Heartbeat && b.delivered.Has(commitOf(event)) {
		return false
	}
	return b.position.Compare(b.skip) > 0
}

// stampOf fills the batch's Stamp in place, since to copy a struct that was just written stalls the processor.
func (b *batch) stampOf(event *change.Event) *format.Stamp {
	at, place := &b.stamp, event.Place
	at.Position = b.position
	at.Events, at.Rows = place.Events, place.Rows
	at.Announce = place.FirstOfTable
	at.FirstTime = 0
	at.Tally = place.Tally
	at.Muted = place.Muted
	return at
}

// Seal implements target.Sealer.
func (b *batch) Seal() {
	if b.compress != nil {
		b.out.Compressed = b.compress(b.out.Compressed[:0], b.out.Data)
	}
}

func (b *batch) End() message.Position { return b.position }

func (b *batch) Savepoint() {
	b.collectFlaws()
	b.saved = savepoint{b.out.Length(), len(b.flaws), b.position}
}

func (b *batch) Rollback() {
	b.collectFlaws()
	b.out.Cut(b.saved.out)
	b.flaws = b.flaws[:b.saved.flaws]
	b.position = b.saved.position
	b.inTransaction = false
}

func (b *batch) Size() int { return len(b.out.Data) }

func (b *batch) Discard() {
	b.collectFlaws()
	b.out.Reset()
	b.flaws = b.flaws[:0]
}

func (b *batch) useEncoderOf(tx *change.Transaction) {
	b.encoder = b.encoders[max(0, slices.Index(b.databases, tx.Database))]
}

func (b *batch) collectFlaws() {
	for _, encoder := range b.encoders {
		b.flaws = encoder.TakeFlaws(b.flaws)
	}
}
