// Package txn keeps the captured changes of open transactions, in memory and on disk.
//
// A transaction is a log of entries, each a copy of the vectors of one change. A partial rollback
// cuts entries off its end. The log lies in chunks, and the same chunks, written to a file, are
// both the swap format and the way that an open transaction survives a restart.
//
// A Store and its open transactions belong to one goroutine. Once closed, a transaction no longer
// changes, and any number of Readers may share it until it is released.
package txn

import (
	"redoflow/internal/oracle"
	"redoflow/internal/redo"
	"redoflow/internal/tabledef"
)

// Flags say what a transaction holds, or how it must be treated.
type Flags uint8

// The flags of a transaction.
const (
	// Begun says that its begin was read. Without that, its earlier changes are unknown.
	Begun Flags = 1 << iota
	// ChangesDictionary says that it has changed a SYS table that the dictionary follows.
	ChangesDictionary
	// HasLOBs says that it has changed a table with LOB columns, or holds LOB pages.
	HasLOBs
	// HasDDL says that it holds the text of a statement.
	HasDDL
	// OtherFilter says that it was opened under another table filter, so it may roll back changes
	// that it does not hold.
	OtherFilter
	// PartlyUndone says that it has rolled back to a savepoint, which can leave LOB pages behind.
	PartlyUndone
	// BeginPending says that its begin is still awaited: so far it has only vectors without undo, which can precede the begin.
	BeginPending
	// SessionLost says that its begin had a session vector, which was not kept because no target needed it then.
	SessionLost
)

// LOBID is the ten bytes that tie a LOB's pages to its locator.
type LOBID [10]byte

// Head is what is known of a transaction apart from its entries.
type Head struct {
	XID       oracle.XID `json:"xid"`
	Container uint16     `json:"container,omitempty"`
	Thread    uint16     `json:"thread"`
	Flags     Flags      `json:"traits"`
	// SCN, Time and Sequence place its begin, or the first sight of it.
	SCN      oracle.SCN `json:"scn"`
	Time     uint32     `json:"time"`
	Sequence uint32     `json:"sequence"`
	// Session is the vector that names its user and client.
	Session []byte      `json:"session,omitempty"`
	Layout  redo.Layout `json:"layout"`
	// ContainerIndex is the index, among a run's containers, of the one whose tables it changes. Container
	// does not tell, since it is the root for a pluggable database that has no undo of its own.
	ContainerIndex int `json:"dictionary,omitempty"`
	// Extras is nil for most transactions.
	Extras *Extras `json:"rare,omitempty"`
}

// Extras are the parts of a Head that few transactions need.
type Extras struct {
	// Pending is the later parts of a split undo record, joined, while its opening part is awaited.
	Pending []byte `json:"pending,omitempty"`
	// Fault is why the transaction cannot be delivered. It counts only if the transaction commits.
	Fault string `json:"fault,omitempty"`
	// Claims are the LOBs whose pages, which name no transaction, belong to this one.
	Claims []LOBID `json:"claims,omitempty"`
	// Watched says that it changed the table that the user asked to stop at.
	Watched bool `json:"watched,omitempty"`
	// Load is set while it holds blocks of a direct-path load.
	Load *Load `json:"load,omitempty"`
	// Child says that its begin names a parent, as that of each server of a parallel statement does.
	Child bool `json:"child,omitempty"`
	// Marked are the data objects whose high-water mark it moved before it had a Load.
	Marked []uint32 `json:"marked,omitempty"`
	// Orphans is set on a Txn that is no transaction, but keeps blocks until a transaction claims them.
	Orphans *OrphanBlocks `json:"holds,omitempty"`
}

// Load is what is known of a transaction's direct-path loads beside their entries.
type Load struct {
	// Start is the transaction's Size before the first block.
	Start int64 `json:"start"`
	// SuspectRollback, if not empty, names a partial rollback that may have undone one of the blocks.
	SuspectRollback string `json:"doubt,omitempty"`
	// Shared are the data objects whose high-water mark another transaction has moved since Start.
	Shared []uint32 `json:"shared,omitempty"`
	Steps  Steps    `json:"steps,omitempty"`
}

// Steps says whether a transaction has an entry for each change of space that followed its first block.
// The numbers are stored in checkpoints.
type Steps uint8

// The values of Steps.
const (
	// StepsUnkept is a Load that the first release saved, without such entries.
	StepsUnkept Steps = 0
	// StepsKept is every Load that began under a later release.
	StepsKept Steps = 2
)

// OrphanBlocks names blocks that no transaction has claimed yet: the pages of a LOB, or the blocks of a new segment.
type OrphanBlocks struct {
	LOB     LOBID  `json:"lob"`
	DataObj uint32 `json:"data-obj,omitempty"`
	// VoidEnd is set on an empty Txn, and is the address after the blocks of DataObj that were left out.
	VoidEnd oracle.DBA `json:"void-end,omitempty"`
	// Container is set on an empty Txn, which only records that redo of its container has been seen.
	Container bool `json:"container,omitempty"`
	// Unreadable is set on an empty Txn, whose SCN and Fault are those of a change to DataObj before the start point
	// that names no transaction. OfLoad says that the change only adds rows.
	Unreadable bool `json:"unreadable,omitempty"`
	OfLoad     bool `json:"of-load,omitempty"`
}

// Ref is an object that a transaction has changed, with the definition in force at the time.
type Ref struct {
	Table *tabledef.Table // nil if the dictionary does not hold the object
	Obj   uint32
	// Output says that some target takes the object's changes. Those of a SYS table are kept for the dictionary alone.
	Output bool
	// Statement says that this is the object of a DDL statement, with that Command.
	Statement bool
	Command   uint16
}

// Txn is a transaction.
type Txn struct {
	Head
	Refs []Ref
	// Size is the length of its entries, in memory or not.
	Size int64
	// Undone is nil unless the Store keeps what is rolled back.
	Undone *Undone
	// IndexRedo has the size of its changes to the indexes of each table, if they are counted. No checkpoint holds it.
	IndexRedo map[uint32]int64

	chunks   []chunk
	refIndex map[uint32]int // the latest Ref of each object, once there are many
	resident int64          // the memory that its chunks take
	touched  uint64         // Store.clock at its last change
	slot     int            // its place in Store.resident, plus 1
}

// Is reports whether the transaction has any of the flags.
func (t *Txn) Is(flags Flags) bool { return t.Flags&flags != 0 }

// EnsureExtras returns t.Extras, which it allocates if need be.
func (t *Txn) EnsureExtras() *Extras {
	if t.Extras == nil {
		t.Extras = new(Extras)
	}
	return t.Extras
}

// Fault returns why the transaction cannot be delivered, or "".
func (t *Txn) Fault() string {
	if t.Extras == nil {
		return ""
	}
	return t.Extras.Fault
}

// Vector returns the view of a vector that the transaction holds.
func (t *Txn) Vector(b []byte) redo.Vector { return redo.Vector{Bytes: b, Layout: t.Layout} }

// FindRef returns the index of the latest Ref to an object, or -1.
func (t *Txn) FindRef(obj uint32) int {
	if t.refIndex != nil {
		return t.refIndex[obj] - 1
	}
	i := len(t.Refs) - 1
	for i >= 0 && t.Refs[i].Obj != obj {
		i--
	}
	return i
}

// Use returns the index of ref in Refs, to which it adds it if need be.
func (t *Txn) Use(ref Ref) int {
	const manyRefs = 16
	if i := t.FindRef(ref.Obj); i >= 0 && t.Refs[i] == ref {
		return i
	}
	t.Refs = append(t.Refs, ref)
	if t.refIndex != nil {
		t.refIndex[ref.Obj] = len(t.Refs)
	} else if len(t.Refs) > manyRefs {
		t.refIndex = make(map[uint32]int)
		for i, r := range t.Refs {
			t.refIndex[r.Obj] = i + 1
		}
	}
	return len(t.Refs) - 1
}

// Range is a run of a transaction's chunks.
type Range struct{ From, To int }

// All returns the Range of the whole transaction.
func (t *Txn) All() Range { return Range{0, len(t.chunks)} }

// Split cuts the transaction into runs of about size bytes, each starting with a row's first change.
func (t *Txn) Split(size int) []Range {
	var ranges []Range
	from, length := 0, 0
	for i := range t.chunks {
		if c := &t.chunks[i]; length >= size && c.opensRow {
			ranges = append(ranges, Range{from, i})
			from, length = i, 0
		}
		length += int(t.chunks[i].size)
	}
	return append(ranges, Range{from, len(t.chunks)})
}
