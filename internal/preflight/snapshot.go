package preflight

import (
	"context"
	"errors"
	"fmt"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/snapshot"
	"redoflow/internal/tableread"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
	"redoflow/internal/words"
)

// snapshot tries each table that a run may read.
func (c *checker) snapshot(ctx context.Context, s *Step) {
	underway := c.copiesUnderway()
	if !c.cfg.ReadsTables() && (len(underway) == 0 || !c.cfg.CanReadTables()) {
		s.skip("no table is read unless 'redoflow snapshot' asks for it")
		return
	}
	if len(c.connections) == 0 || len(c.containers) == 0 {
		s.skip("it needs the connection and the dictionary")
		return
	}
	readers := &wiring.TableReaders{Config: c.cfg, Containers: c.containers, Log: c.log}
	defer readers.Close()
	readable := 0
	for i, container := range c.containers {
		reader, err := readers.Open(ctx, i)
		if s.fail(err, "Check snapshot.server.") {
			return
		}
		for definition := range container.Dictionary.Tables() {
			table := &container.Views[0].Of(definition).Table
			if definition.System || !c.cfg.ReadsTables() && underway[table.ID()] == nil {
				continue
			}
			err := reader.Check(ctx, table)
			if err == nil && readable == 0 {
				_, err = reader.Layout(ctx, table) // its grants are the same for all tables
			}
			if err == nil {
				readable++
			} else if !c.noteUnreadable(s, table, underway[table.ID()], err) {
				return
			}
		}
	}
	s.Summary = words.Count(readable, "table") + " can be copied"
	if keyless := countKeyless(c.cfg, c.containers); keyless > 0 {
		s.Summary += fmt.Sprintf(", %d of them without a key", keyless)
	}
}

// copiesUnderway returns the copies that the next run goes on with, whatever the settings are now.
func (c *checker) copiesUnderway() map[change.TableID]*checkpoint.Copy {
	if c.resumed == nil || len(c.resumed.Copies.Tables) == 0 {
		return nil
	}
	var tables []*change.Table
	for i := range c.cfg.Targets {
		tables = append(tables, view.TablesOf(c.containers, i)...)
	}
	cancelled := snapshot.RequestedCancellations(c.folder(), tables)
	underway := map[change.TableID]*checkpoint.Copy{}
	for _, each := range c.resumed.Copies.Tables {
		if !cancelled[each.Table] {
			underway[each.Table] = each
		}
	}
	return underway
}

// noteUnreadable adds the finding about a table, and reports whether others are worth trying. It is fatal
// if a run would stop at once. underway is the table's copy, or nil.
func (c *checker) noteUnreadable(s *Step, table *change.Table, underway *checkpoint.Copy, err error) bool {
	failure, ok := errors.AsType[*tableread.Error](err)
	if !ok || failure.Kind == tableread.Unreachable {
		s.fail(err, "")
		return false
	}
	if failure.Kind == tableread.Changed {
		return true // the saved dictionary is older than the database's
	}
	message := fmt.Sprintf("%s cannot be copied: %s", table.FullName(), failure.Cause.Cause)
	remedy, orNever := failure.Cause.Remedy, ` Or set "snapshot: never".`
	switch {
	case underway != nil:
		remedy += " Or give up the copy that has begun: redoflow snapshot --cancel " + table.FullName()
		s.add(underway.Reason != checkpoint.CopyRequested, message, remedy)
	case c.resumed == nil && c.cfg.CopiesAtFirstStart(false), c.resumed != nil && c.resumed.Copies.Initial && c.cfg.CopiesNewTables():
		s.add(true, message, remedy+orNever)
	default:
		s.add(false, message+"; the run would stop at a gap in it", remedy)
	}
	return true
}

func countKeyless(cfg *config.Config, containers []*view.Container) int {
	keyless := map[change.TableID]bool{}
	for i := range cfg.Targets {
		for _, table := range view.TablesOf(containers, i) {
			if len(table.Key) == 0 && !table.System {
				keyless[table.ID()] = true
			}
		}
	}
	return len(keyless)
}
