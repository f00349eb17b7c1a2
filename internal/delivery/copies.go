package delivery

import (
	"math"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/snapshot"
	"redoflow/internal/tabledef"
	"redoflow/internal/view"
)

// This file delivers the rows that package snapshot has read from tables.

// IsNewAt reports whether an event that is added at an SCN lies past all that the targets have.
func (d *Dispatcher) IsNewAt(scn oracle.SCN) (bool, error) {
	for i := range d.opts.Targets {
		skip := d.opts.Targets[i].skip()
		if skip.SCN < scn || skip.Index == 0 && skip.SCN == scn {
			continue
		}
		if skip.SCN > scn || skip.Index == math.MaxUint64 {
			return false, nil
		}
		if err := d.Drain(); err != nil || d.jobs.numbered[i].Compare(skip) < 0 {
			return false, err
		}
	}
	return true, nil
}

// AddChunk passes copied rows on to the workers.
func (d *Dispatcher) AddChunk(chunk *snapshot.Chunk) error {
	u := unit{chunk: chunk, streamSCN: chunk.At, validated: true, shares: make([]share, len(d.opts.Targets))}
	if chunk.Collected != nil { // it has no event, so no place
		err := d.ensureJob()
		if err == nil {
			d.job.units = append(d.job.units, u)
		}
		return err
	}
	for t := range u.shares {
		u.shares[t].keys.scanned = true // a table's rows share no key
		if d.announced[t] != nil && chunk.Targets[t].Wanted && chunk.Rows > 0 {
			u.shares[t].tables = d.announced[t].add(chunk.Container, []*tabledef.Table{chunk.Definition})
		}
	}
	err := d.add(&u)
	d.Flush()
	return err
}

// addChunk adds a chunk's rows as one transaction, after one that truncates the table if that is due.
func (w *worker) addChunk(u *unit) error {
	chunk := u.chunk
	for _, row := range chunk.Collected {
		w.job.stale = append(w.job.stale, snapshot.StaleNote{StaleRow: row, Collected: true})
	}
	if chunk.Collected != nil {
		return nil
	}
	w.unit = u
	defer func() { w.unit = nil }()
	var takers []*lane
	for i, lane := range w.lanes {
		if !chunk.Targets[i].Wanted {
			continue
		}
		takers = append(takers, lane)
		lane.enter(chunk.Container)
		lane.share = u.shares[i]
		if chunk.Targets[i].Empty {
			if err := w.addTruncation(u, lane); err != nil {
				return err
			}
		}
		lane.begin(u)
	}
	w.tx = chunk.Tx
	row := assemble.Change{Definition: chunk.Definition}
	err := chunk.Each(&row.Event, func() error { return w.addCopiedRow(chunk, takers, &row) })
	for i := 0; i < len(takers) && err == nil; i++ {
		_, err = takers[i].addCommit()
	}
	return err
}

func (w *worker) addTruncation(u *unit, l *lane) error {
	var statement *change.Event
	statement, w.tx = u.chunk.Truncation()
	statement.Tx = &w.tx
	l.begin(u)
	if _, err := l.addSchema(u.chunk.Definition, statement); err != nil {
		return err
	}
	_, err := l.addCommit()
	return err
}

func (w *worker) addCopiedRow(chunk *snapshot.Chunk, takers []*lane, row *assemble.Change) error {
	row.Tx = &w.tx
	var outcome rowOutcome
	for _, lane := range takers {
		if !chunk.Targets[lane.index].Takes(&row.Event) {
			continue
		}
		ofLane, err := lane.addRow(row)
		if err != nil {
			return err
		}
		outcome = max(outcome, ofLane)
	}
	if outcome == rowAdded {
		w.job.totals.copied++
	}
	return nil
}

// enter prepares the lane for events of the container with an index.
func (l *lane) enter(container int) {
	l.container = container
	l.view = l.worker.opts.Containers[container].Views[l.index]
	l.projector = l.projectors[container]
}

// healRow has a row that lacks some value read again, or with a zero ROWID its table. It reports whether that can be done.
func (w *worker) healRow(container int, definition *tabledef.Table, row oracle.RowID) bool {
	if w.opts.Policy.Heal == nil || !w.opts.Copier.HealsRows(container, definition) {
		return false
	}
	database := w.opts.Containers[container].Database
	id := change.TableID{Container: database.Container, Obj: definition.Obj}
	w.job.stale = snapshot.AppendStale(w.job.stale, id, definition.FullName(), row)
	return true
}

// healsUntold reports whether the serial stage has begun a copy for a gap in a target's view. See snapshot.Copier.HealDDL.
func (w *worker) healsUntold(untold view.Untold, gap change.Gap) bool {
	return untold.Copy != nil && w.opts.Policy.Heal != nil && !w.opts.Policy.Accepts(gap)
}
