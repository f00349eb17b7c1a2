package snapshot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
)

// inbox holds what other goroutines ask the serial stage to copy.
type inbox struct {
	mu    sync.Mutex
	alert func()
	// stale are the rows that were sent without some value. One is true once an entry has taken it, and
	// goes when the writer comes to that entry, so that each checkpoint has it here or in a copy.
	stale map[checkpoint.StaleRow]bool
	// requests are the paths of the users' requests.
	requests []string
	// recopies are the targets' requests.
	recopies []Recopy
}

func newInbox(stale []checkpoint.StaleRow) *inbox {
	in := &inbox{stale: map[checkpoint.StaleRow]bool{}, alert: func() {}}
	for _, row := range stale {
		in.stale[row] = false
	}
	return in
}

func (in *inbox) setAlert(alert func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.alert = alert
}

func (in *inbox) isEmpty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.stale)+len(in.requests)+len(in.recopies) == 0
}

// StaleNote says that a row has been sent without some value, or with Collected that a copy has taken it.
type StaleNote struct {
	checkpoint.StaleRow
	Collected bool
}

// AppendStale notes a row that has been sent without some value. Past a limit, it notes the whole table.
func AppendStale(notes []StaleNote, table change.TableID, name string, row oracle.RowID) []StaleNote {
	note := StaleNote{StaleRow: checkpoint.StaleRow{Table: table, Name: name, RowID: row}}
	if len(notes) >= maxStaleRows {
		note.RowID = oracle.RowID{}
	}
	if slices.Contains(notes[max(0, min(len(notes)-1, maxStaleRows)):], note) {
		return notes
	}
	return append(notes, note)
}

// NoteStale is called by the writer, in the order of the stream.
func (c *Copier) NoteStale(notes []StaleNote) {
	in := c.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, note := range notes {
		if note.Collected {
			delete(in.stale, note.StaleRow)
			continue
		}
		if len(in.stale) >= maxStaleRows {
			note.RowID = oracle.RowID{}
		}
		taken := in.stale[note.StaleRow]
		in.stale[note.StaleRow] = taken
	}
	in.alert()
}

func (in *inbox) staleRows() []checkpoint.StaleRow {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.SortedFunc(maps.Keys(in.stale), compareStale)
}

func compareStale(a, b checkpoint.StaleRow) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.RowID.DataObj, b.RowID.DataObj),
		cmp.Compare(a.RowID.DBA, b.RowID.DBA), cmp.Compare(a.RowID.Slot, b.RowID.Slot))
}

// takeInbox makes entries of the requests and the stale rows.
func (c *Copier) takeInbox() error {
	// Each entry waits for the disk, so stale rows are gathered for a moment.
	const gatherFor = 250 * time.Millisecond
	in := c.inbox
	in.mu.Lock()
	requests, recopies := in.requests, in.recopies
	in.requests, in.recopies = nil, nil
	byTable := map[change.TableID]*entry{}
	if len(in.stale) > 0 && time.Since(c.collected) >= gatherFor {
		c.collected = time.Now()
		for row, taken := range in.stale {
			// A table that begins again at each such row would never end.
			if taken || row.RowID == (oracle.RowID{}) && c.copies[row.Table] != nil {
				continue
			}
			in.stale[row] = true
			if byTable[row.Table] == nil {
				byTable[row.Table] = &entry{Table: row.Table}
			}
			byTable[row.Table].Stale = append(byTable[row.Table].Stale, row)
		}
	}
	in.mu.Unlock()
	recopies = append(recopies, c.takeRepeatedCopies()...)
	for _, path := range requests {
		if err := c.takeRequest(path); err != nil {
			return err
		}
	}
	return c.enter(c.complete(), slices.AppendSeq(c.recopyEntries(recopies), maps.Values(byTable))...)
}

// watch looks for requests until ctx ends.
func (in *inbox) watch(ctx context.Context, folder checkpoint.Folder) {
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			in.findRequests(folder)
		}
	}
}

func (in *inbox) findRequests(folder checkpoint.Folder) {
	paths := listRequests(folder)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.requests = paths
	if len(paths) > 0 {
		in.alert()
	}
}
