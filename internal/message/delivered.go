package message

import (
	"slices"

	"redoflow/internal/oracle"
)

// Commit is the end of a transaction in a Batch.
type Commit struct {
	// SCN is the c_scn of its messages.
	SCN oracle.SCN
	// XID is zero for a chunk of copied rows, which has its number in Chunk.
	XID   oracle.XID
	Chunk uint32
	// Messages counts the Batch's messages up to the transaction's last.
	Messages int
}

// Delivered names the whole transactions that a sink has at its last c_scn. Unlike a c_idx, it keeps its meaning when
// the filter or the format changes. Chunks enter the stream in the order of their numbers, so the last stands for all.
type Delivered struct {
	SCN       oracle.SCN   `json:"scn"`
	XIDs      []oracle.XID `json:"xids,omitempty"`
	LastChunk uint32       `json:"last-chunk,omitempty"`
	// Overflowed says that there were more than maxDelivered, of which the later ones are not listed.
	Overflowed bool `json:"overflowed,omitempty"`
}

const maxDelivered = 1000

// Add notes a transaction, and forgets those of an earlier SCN. It reuses the memory of XIDs.
func (d *Delivered) Add(c Commit) {
	if c.SCN != d.SCN {
		*d = Delivered{SCN: c.SCN, XIDs: d.XIDs[:0]}
	}
	switch {
	case c.Chunk != 0:
		d.LastChunk = c.Chunk
	case len(d.XIDs) < maxDelivered:
		d.XIDs = append(d.XIDs, c.XID)
	default:
		d.Overflowed = true
	}
}

// Has reports whether a transaction is among them.
func (d *Delivered) Has(c Commit) bool {
	if c.Chunk != 0 {
		return c.SCN == d.SCN && c.Chunk <= d.LastChunk
	}
	return c.SCN == d.SCN && slices.Contains(d.XIDs, c.XID)
}

// Clone returns a copy that a later Add leaves alone.
func (d Delivered) Clone() Delivered {
	d.XIDs = slices.Clone(d.XIDs)
	return d
}
