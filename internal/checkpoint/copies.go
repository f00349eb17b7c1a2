package checkpoint

import (
	"cmp"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/statestore"
	"redoflow/internal/tableread"
)

// Step is a place in the merged redo that depends on no filter. Each commit, and each end of a log write
// or of a log, is one step.
type Step struct {
	// SCN is the highest of any step so far, and Count the number of steps since it was reached.
	SCN   oracle.SCN `json:"scn"`
	Count uint64     `json:"count"`
	// LastCommit is the SCN of the latest commit.
	LastCommit oracle.SCN `json:"last-commit-scn,omitempty"`
}

// Advance takes one step.
func (s *Step) Advance(scn oracle.SCN) {
	if scn > s.SCN {
		s.SCN, s.Count = scn, 0
	}
	s.Count++
}

// Before reports whether s comes before another step.
func (s Step) Before(other Step) bool {
	return cmp.Or(cmp.Compare(s.SCN, other.SCN), cmp.Compare(s.Count, other.Count)) < 0
}

// Copies is the state of package snapshot: which rows are yet to be read from their tables.
type Copies struct {
	// Initial says that the run is a first one, which is to copy every table.
	Initial bool `json:"initial,omitempty"`
	// NextEntry is the number of the first entry of the journal that follows the checkpoint.
	NextEntry uint64  `json:"next-entry,omitempty"`
	Tables    []*Copy `json:"tables,omitempty"`
	// Stale are the rows that have been sent without some value, and are in no Copy yet.
	Stale []StaleRow `json:"stale,omitempty"`
	// Taken has, by target, the tables that it takes, and Left those that a change of filter took from it.
	// Both are kept only while new tables are to be copied.
	Taken map[string][]change.TableID `json:"taken,omitempty"`
	Left  map[string][]change.TableID `json:"left,omitempty"`
	// Cancelled names the tables whose copies were given up since the checkpoint before.
	Cancelled []string `json:"-"`
}

// Values of Copy.Reason, from the weakest to the strongest.
const (
	CopyRequested = "request"
	CopyOfNew     = "initial"
	CopyOfGap     = "gap"
)

// Copy is what is left to read of one table. It never changes once it is shared: progress makes a new one.
type Copy struct {
	Table change.TableID `json:"table"`
	// Name is the one that the table had when the copy began.
	Name   string `json:"name"`
	Reason string `json:"reason"`
	// Segments are the data object ids of a heap table and its partitions, in order.
	Segments   []uint32    `json:"segments,omitempty"`
	Recipients []Recipient `json:"targets"`
	// WaitsFor is the SCN of a load that was not logged. Nothing is read until the transactions that
	// were open then have ended, since the load is one of them.
	WaitsFor oracle.SCN `json:"waits-for-scn,omitempty"`
	// Restarts counts the undecodable transactions that have made the copy begin again.
	Restarts int `json:"restarts,omitempty"`
	// Rows and Blocks count what has been sent.
	Rows   int64 `json:"rows"`
	Blocks int64 `json:"blocks"`
}

// Recipient is one target's part in a Copy.
type Recipient struct {
	Name string `json:"name"`
	// Keyless says that the target cannot tell the table's rows apart.
	Keyless bool `json:"keyless,omitempty"`
	// Empty says that the target's table is to be emptied before the first row.
	Empty bool `json:"empty,omitempty"`
	// FromEmpty says that the target had no row of the table when it began to be sent these. It then holds
	// rows only of the segments in Held, which is in order, and has 0 for a table without segments.
	FromEmpty bool     `json:"from-empty,omitempty"`
	Held      []uint32 `json:"held,omitempty"`
	// Ranges, in the order of their segments, and Rows are yet to be sent.
	Ranges []tableread.Range `json:"ranges,omitempty"`
	Rows   []oracle.RowID    `json:"rowids,omitempty"`
}

// StaleRow is a row that must be read again. Without a RowID it is any row of the table.
type StaleRow struct {
	Table change.TableID `json:"table"`
	Name  string         `json:"name"`
	RowID oracle.RowID   `json:"rowid,omitzero"`
}

// IsHealing reports whether rows are yet to be read for some table that a gap affects.
func (c *Copies) IsHealing(gap change.Gap) bool {
	isCopy := func(t *Copy) bool { return t.Reason == CopyOfGap && gap.Affects(t.Name) }
	isStale := func(row StaleRow) bool { return gap.Affects(row.Name) }
	return slices.ContainsFunc(c.Tables, isCopy) || slices.ContainsFunc(c.Stale, isStale)
}

// DropOldest deletes the oldest checkpoints for good, since what a run from them would need is to go.
func (s *Store) DropOldest(count int) error {
	var names []string
	for _, c := range s.saved[:count] {
		names = append(names, stateFile{c.ID, kindCheckpoint}.name())
	}
	s.saved = slices.Delete(s.saved, 0, count)
	return s.Files.Delete(names...)
}

// PutSealed stores a value as JSON, with a version and a checksum.
func (s *Store) PutSealed(name string, value any) error { return s.putSealed(name, value) }

// GetSealed reads what PutSealed has stored.
func (s *Store) GetSealed(name string, value any) error { return getSealed(s.Files, name, value) }

// GetSealed is that of Store for a folder that is only looked at.
func (f Folder) GetSealed(name string, value any) error { return getSealed(f.Local(), name, value) }

func getSealed(from statestore.Reader, name string, value any) error {
	text, err := statestore.ReadAll(from, name)
	if err != nil {
		return err
	}
	return unseal(text, value)
}
