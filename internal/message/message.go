// Package message is what passes from the encoders to a sink: bytes, cut into positioned messages.
package message

import (
	"cmp"
	"fmt"

	"redoflow/internal/oracle"
)

// Position is a message's place in the stream: c_scn and c_idx. It grows strictly from one event
// to the next and is the same in every run. The zero Position lies before every message.
type Position struct {
	SCN   oracle.SCN `json:"scn"`
	Index uint64     `json:"idx"`
}

// Compare returns -1, 0 or 1 as p lies before, at or after q.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.SCN, q.SCN), cmp.Compare(p.Index, q.Index))
}

// Next returns the position that follows p for an event of that SCN.
func (p Position) Next(scn oracle.SCN) Position {
	if scn > p.SCN {
		return Position{scn, 1}
	}
	return Position{p.SCN, p.Index + 1}
}

func (p Position) String() string { return fmt.Sprintf("c_scn %d, c_idx %d", p.SCN, p.Index) }

// Topic names the table that a message is about. Encoders reuse one Topic for all of a table's
// messages, so a sink may cache by pointer, within bounds.
type Topic struct {
	// Container is empty unless the configuration lists containers.
	Container    string
	Owner, Table string
	// Template, if set, stands in place of a table. It names a topic after the main one, as {topic}.transaction.
	Template string
}

// Flags describe a message.
type Flags uint8

// The flags of a message.
const (
	// Boundary says that no transaction is open after this message.
	Boundary Flags = 1 << iota
	// Tombstone marks a message without a body, which tells a compacted topic to forget the key.
	// Only a format that was asked for tombstones writes one.
	Tombstone
	// HasKey tells an empty key from none.
	HasKey
	// Truncate marks a message that removes all of its table's rows. It leaves the right rows only if it
	// is read in order with every other message of the table.
	Truncate
	// Partial marks a message that leaves out a value which an earlier message of its key has. A
	// compacted topic would lose that value.
	Partial
)

// Message locates one message in a Batch. An event that becomes several messages (a delete and its
// tombstone) gives them all one Position, and they always end in the same Batch.
type Message struct {
	Position Position
	End      int    // offset in Data after the message and its terminator
	KeyEnd   int    // offset in Keys after its key
	Topic    *Topic // nil for begin, commit and checkpoint messages
	RowID    oracle.RowID
	Sequence uint32 // the log that holds the commit
	Flags    Flags
}

// Batch is a run of the output stream.
//
// A message can be larger than any buffer, so it may span batches: bytes of Data after the last
// Message begin a message that a later Batch ends, and the first Message may end one begun earlier.
type Batch struct {
	Data     []byte // the messages end to end, each followed by Terminator
	Keys     []byte // their keys end to end
	Messages []Message
	// Commits are those of the transactions that end in the Batch, in their order.
	Commits []Commit
	// Compressed is empty, or Data as the sink stores it.
	Compressed []byte
	// Slots are the places in Data and Keys that still lack the id of a schema.
	Slots []Slot
	// Chunk is the number of the last chunk of copied rows that has entered the Batch, or 0.
	Chunk uint32
	// Terminator lets a file sink write Data as it is. It is empty for other sinks.
	Terminator string
	// Drain, when set, hands the content on and leaves the Batch empty, perhaps with other buffers.
	Drain func(*Batch) error
}

// End closes the message whose body was appended to Data, and whose key was appended to Keys.
func (b *Batch) End(m Message) {
	b.Data = append(b.Data, b.Terminator...)
	m.End, m.KeyEnd = len(b.Data), len(b.Keys)
	b.Messages = append(b.Messages, m)
}

// EndAt is End for the hot path. The caller fills in the rest of the Message that it returns.
func (b *Batch) EndAt(at Position) *Message {
	if len(b.Terminator) == 1 {
		b.Data = append(b.Data, b.Terminator[0]) // needs no call
	} else {
		b.Data = append(b.Data, b.Terminator...)
	}
	b.Messages = append(b.Messages, Message{})
	m := &b.Messages[len(b.Messages)-1]
	m.Position = at
	m.End, m.KeyEnd = len(b.Data), len(b.Keys)
	return m
}

// Body returns the part of message i that lies in this Batch, without its terminator.
func (b *Batch) Body(i int) []byte {
	start := 0
	if i > 0 {
		start = b.Messages[i-1].End
	}
	return b.Data[start : b.Messages[i].End-len(b.Terminator)]
}

// Key returns the key of message i, or nil if it has none.
func (b *Batch) Key(i int) []byte {
	m := &b.Messages[i]
	if m.Flags&HasKey == 0 {
		return nil
	}
	start := 0
	if i > 0 {
		start = b.Messages[i-1].KeyEnd
	}
	if start == m.KeyEnd {
		return []byte{}
	}
	return b.Keys[start:m.KeyEnd]
}

// Tail returns the start of a message that a later Batch ends.
func (b *Batch) Tail() []byte {
	if n := len(b.Messages); n > 0 {
		return b.Data[b.Messages[n-1].End:]
	}
	return b.Data
}

// DrainSize is the length of Data from which Yield drains a Batch.
const DrainSize = 512 << 10

// Yield drains the Batch if it is full. An encoder calls it while it writes a value of unbounded
// size, before it writes the key, and holds no slice or offset of the Batch across the call.
func (b *Batch) Yield() error {
	if len(b.Data) < DrainSize || b.Drain == nil {
		return nil
	}
	return b.Drain(b)
}

// Reset empties the Batch and keeps its buffers.
func (b *Batch) Reset() { b.Cut(Length{}) }

// Length is how much a Batch holds.
type Length struct{ data, keys, messages, commits, slots int }

// Length returns what Cut needs to take back all that is appended from now on.
func (b *Batch) Length() Length {
	return Length{len(b.Data), len(b.Keys), len(b.Messages), len(b.Commits), len(b.Slots)}
}

// Cut goes back to an earlier length. The Batch must not have been drained since.
func (b *Batch) Cut(to Length) {
	b.Data, b.Keys = b.Data[:to.data], b.Keys[:to.keys]
	b.Compressed = b.Compressed[:0]
	b.Messages, b.Commits, b.Slots = b.Messages[:to.messages], b.Commits[:to.commits], b.Slots[:to.slots]
}
