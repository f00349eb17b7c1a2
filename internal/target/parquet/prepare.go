package parquet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/reconcile"
)

// SetStart implements reconcile.Target.
func (t *Target) SetStart(start reconcile.Start) { t.start = start }

// Outcome implements reconcile.Target.
func (t *Target) Outcome() reconcile.Outcome { return t.outcome }

// Prepare implements target.Target. It gives each table a view with its definition, before the table has any rows.
func (t *Target) Prepare(ctx context.Context, _ []*change.Database, tables []*change.Table) error {
	if t.failed {
		return errors.New("the Parquet target cannot go on after its failure; start again")
	}
	if t.lost == nil {
		found, err := takeInventory(ctx, t.opts.Store, t.manifest)
		if err := errors.Join(err, found.refuseNewer(t.opts.Store, t.manifest)); err != nil {
			return t.fail(err)
		}
		t.lost = found.lost
	}
	return t.prepare(ctx, t.start, tables)
}

func (t *Target) prepare(ctx context.Context, start reconcile.Start, tables []*change.Table) error {
	if err := t.Drain(ctx); err != nil { // so that the catalog knows of every file
		return err
	}
	if _, err := t.reconcileCatalog(start, tables); err != nil {
		return t.fail(err)
	}
	return t.commit(ctx)
}

// reconcileCatalog brings the catalog in line with a start, in memory. It returns what is done about stale
// tables, and other warnings.
func (t *Target) reconcileCatalog(start reconcile.Start, tables []*change.Table) (notes []string, err error) {
	known := &t.manifest.Catalog
	t.outcome = reconcile.Outcome{}
	listed := map[change.TableID]bool{}
	for _, table := range tables {
		listed[table.ID()] = true
	}
	for _, table := range known.Tables {
		name := table.Name()
		if start.IsFirst && !table.Gone && !listed[table.ID()] && !start.Selects(table.ID(), name.Owner, name.Table) {
			return nil, reconcile.OtherCaptureError(name.Owner+"."+name.Table, "a place of its own")
		}
	}
	faults, warnings := t.reviewTables(tables)
	for _, table := range tables {
		note, err := t.reconcileTable(&start, table, listed)
		faults = append(faults, err)
		if note != "" {
			notes = append(notes, note)
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	notes = append(notes, warnings...)
	for _, note := range notes {
		t.opts.Log.Warn(note)
	}
	var replayUntil oracle.SCN
	t.leaving = nil
	for _, table := range known.Tables {
		switch name := table.Name(); {
		case table.DefinedAt > start.DefinedAt(table.ID()):
			replayUntil = max(replayUntil, table.DefinedAt)
			if table.State == catalog.AwaitsCopy && start.CanCopy {
				t.outcome.Copies = append(t.outcome.Copies, table.ID())
			}
		case table.Gone || listed[table.ID()]:
		case start.Selects(table.ID(), name.Owner, name.Table): // it was dropped or renamed in redo that was not read
			table.Remove(true)
			table.DefinedAt = start.DefinedAt(table.ID())
		default:
			t.leaving = append(t.leaving, table)
		}
	}
	t.replay = reconcile.NewReplay(start, tables, replayUntil)
	return notes, nil
}

// reviewTables finds the columns that the files would lack, and the slips in TextColumns.
func (t *Target) reviewTables(tables []*change.Table) (faults []error, warnings []string) {
	var entries reconcile.Unmatched
	for _, name := range t.opts.TextColumns {
		entries = append(entries, reconcile.Entry{Setting: "text-columns", Key: name, OfColumn: true})
	}
	t.unmatched = entries.Without(tables...)
	faults, warnings = t.unmatched.Review(tables, func(table *change.Table) bool {
		same, namesake := t.manifest.Catalog.Find(table.ID(), t.layouts.get(table).definition.Name)
		return same == nil && namesake == nil
	})
	return append(faults, reconcile.RefuseUndecoded(tables...)), warnings
}

func (t *Target) reconcileTable(
	start *reconcile.Start, source *change.Table, listed map[change.TableID]bool,
) (note string, err error) {
	known, id := &t.manifest.Catalog, source.ID()
	definition := &t.layouts.get(source).definition
	earlier, namesake := known.Find(id, definition.Name)
	if earlier == nil && namesake != nil && namesake.DefinedAt <= start.DefinedAt(id) && listed[namesake.ID()] {
		namesake.Gone = true // it has been renamed, and is defined under its new name in its turn
		namesake = nil
	}
	if earlier == nil {
		earlier = namesake
	}
	if earlier == nil {
		earlier = known.LeftUnder(definition.Name)
	}
	if earlier != nil && earlier.DefinedAt > start.DefinedAt(id) {
		return "", nil
	}
	var state catalog.State
	if stale, keepsRows := t.staleness(earlier, id, definition); stale != nil {
		copies, err := start.Decide(source, stale, &t.outcome)
		if err != nil {
			return "", err
		}
		note = fmt.Sprintf("%s goes on with an accepted gap: %s", source.FullName(), stale.Reason)
		if copies {
			state, note = catalog.AwaitsCopy, fmt.Sprintf("%s is copied again: %s", source.FullName(), stale.Reason)
		}
		if !keepsRows {
			earlier.Remove(true)
		}
		earlier.State = ""
		delete(t.lost, earlier.ID())
	}
	known.Adopt(id, definition, start.DefinedAt(id)).State = state
	return note, nil
}

// staleness says why the files of a table, which may be nil, do not give its rows under a definition; or it returns nil.
// keepsRows says that they are still of some use.
func (t *Target) staleness(
	table *catalog.Table, id change.TableID, now *catalog.Definition,
) (_ *reconcile.Stale, keepsRows bool) {
	if table == nil {
		return nil, true
	}
	lostFiles := t.lost[table.ID()]
	switch {
	case table.State == catalog.AwaitsCopy:
		return reconcile.AwaitedCopy(), lostFiles == "" && table.ID() == id
	case table.State == catalog.Left:
		return reconcile.ReturnedTable(), false
	case table.ID() != id:
		return reconcile.ReplacedTable(), false
	case lostFiles != "":
		return &reconcile.Stale{Cause: reconcile.Lost, Reason: lostFiles, Remedy: "Bring those files back"}, false
	}
	if stale := reconcile.LiftedCondition(table.Condition(), now.Condition); stale != nil {
		return stale, true
	}
	if name := table.Shown(now); name != "" {
		return reconcile.ShownColumn(name), true
	}
	if lost, gained := table.Doubtful(now); lost != "" {
		return reconcile.DoubtfulRename(lost, gained, ""), true
	}
	if table.ChangesAddress(now) {
		return &reconcile.Stale{Reason: "it is index-organized and has another key, which its older records may lack"}, true
	}
	return nil, true
}

// follow records what a transaction has done to the tables. That is news only if no record of it was written, as for DDL
// before the start point. It refuses a definition with which the files would lack a column or miss a setting.
func (t *Target) follow(scn oracle.SCN, redefined []change.Redefinition) (err error) {
	if err := reconcile.RefuseUndecodedAfterDDL(redefined); err != nil {
		return err
	}
	if t.unmatched, err = t.unmatched.Follow(redefined); err != nil {
		return err
	}
	t.replay.Follow(scn, redefined)
	known := &t.manifest.Catalog
	isAhead := func(table *catalog.Table) bool { return table != nil && table.DefinedAt >= scn }
	for _, r := range redefined {
		if r.New == nil {
			continue
		}
		definition := &t.layouts.get(r.New).definition
		if same, namesake := known.Find(r.New.ID(), definition.Name); !isAhead(same) && (same != nil || !isAhead(namesake)) {
			table, _ := known.Define(r.New.ID(), definition, scn)
			table.DefinedAt = scn
		}
	}
	for _, r := range redefined {
		if r.New != nil || r.Old == nil {
			continue
		}
		if table, _ := known.Find(r.Old.ID(), catalog.Name{}); table != nil && !isAhead(table) {
			table.Remove(true)
			table.DefinedAt, table.State = scn, ""
		}
	}
	return nil
}

// endReplay compares the tables that were ahead of the start, once all commits below an SCN have come.
func (t *Target) endReplay(ctx context.Context, scn oracle.SCN) error {
	if t.inTransaction || !t.replay.IsOver(scn) {
		return nil
	}
	asked := t.outcome
	start, tables := t.replay.End()
	if err := t.prepare(ctx, start, tables); err != nil {
		return err
	}
	t.forgetLeavers()
	t.noteUncommitted()
	if slices.ContainsFunc(t.outcome.Copies, func(id change.TableID) bool { return !slices.Contains(asked.Copies, id) }) {
		return reconcile.RestartForCopy()
	}
	return nil
}

// forgetLeavers ends the views of the tables that have left the filter, which would go on showing old rows.
// It waits until the run moves on, so that a mistaken filter can be taken back before then.
func (t *Target) forgetLeavers() {
	for _, table := range t.leaving {
		table.Remove(true)
		table.State = catalog.Left
	}
	t.leaving = nil
}

// Renumber implements target.Renumberer. The stored position keeps the digest under which it was given.
func (t *Target) Renumber(numbering target.Numbering, _ uint64, _ message.Position) error {
	err := t.drainBriefly()
	t.numbering = numbering.Digest
	return err
}

// LastChunk implements target.ChunkKeeper.
func (t *Target) LastChunk() uint32 { return t.manifest.LastChunk }
