package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/reconcile"
)

// prepare brings the replica's tables in line with those of a start. It checks all of them first.
func (s *session) prepare(ctx context.Context, start reconcile.Start, tables []*change.Table) error {
	p := &Plan{start: start}
	if err := p.addTables(ctx, s.catalog, tables); err != nil {
		return err
	}
	if len(p.Faults) > 0 {
		return errors.Join(p.Faults...)
	}
	for _, warning := range slices.Concat(p.Warnings, p.Changes) {
		s.opts.Log.Warn(warning)
	}
	s.leaving, s.replay = p.leaving, reconcile.NewReplay(start, tables, p.replayUntil)
	s.outcome, s.unmatched = p.outcome, p.unmatched
	return s.carryOut(ctx, p)
}

// carryOut frees names before it gives any out.
func (s *session) carryOut(ctx context.Context, p *Plan) error {
	err := inGroups(ctx, s, p.dropped, func(t *table) error {
		return s.moveDropped(ctx, t, p.start.SCN, p.start.DefinedAt(t.ID))
	})
	if err != nil {
		return err
	}
	wanted := map[pgschema.Name]bool{}
	for _, d := range p.differences {
		wanted[d.now.Name] = true
	}
	inTheWay := slices.DeleteFunc(slices.Clone(p.differences), func(d *difference) bool {
		return d.table.Name == d.now.Name || !wanted[d.table.Name]
	})
	if err := inGroups(ctx, s, inTheWay, func(d *difference) error { return s.moveToInterimName(ctx, d.table) }); err != nil {
		return err
	}
	err = inGroups(ctx, s, p.differences, func(d *difference) error {
		if err := s.bringInLine(ctx, d, p.start.DefinedAt(d.now.Source.ID())); err != nil {
			return fmt.Errorf("bringing %s in line with %s: %w", d.table.Name, d.now.Source.FullName(), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return inGroups(ctx, s, p.arrivals, func(definition *pgschema.Table) error {
		_, err := s.admit(ctx, definition, p.start.DefinedAt(definition.Source.ID()))
		return err
	})
}

// inGroups does something to each of some tables, and commits.
func inGroups[T any](ctx context.Context, s *session, tables []T, do func(T) error) error {
	// Each table holds some locks until the commit, and the server has room for a few thousand.
	const tablesPerCommit = 100
	for group := range slices.Chunk(tables, tablesPerCommit) {
		if _, err := s.begin(ctx); err != nil {
			return err
		}
		for _, t := range group {
			if err := do(t); err != nil {
				return err
			}
		}
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) bringInLine(ctx context.Context, d *difference, definedAt oracle.SCN) (err error) {
	t := d.table
	if d.existing == nil {
		if t, err = s.admit(ctx, d.now, definedAt); err != nil || !d.copies {
			return err
		}
		return s.setState(ctx, t, pgstate.AwaitsCopy)
	}
	t.State = ""
	if d.copies {
		t.State = pgstate.AwaitsCopy
	}
	return s.follow(ctx, t, d.old, d.now, definedAt)
}

func (s *session) setState(ctx context.Context, t *table, state pgstate.State) error {
	t.State = state
	return s.writer.PutTable(ctx, s.conn, t.Table)
}

// noteLeavers records the tables that have left the filter. It waits until the run moves on, so that a mistaken
// filter can be taken back before then.
func (s *session) noteLeavers(ctx context.Context) error {
	leaving := s.leaving
	s.leaving = nil
	return inGroups(ctx, s, leaving, func(t *table) error {
		if t.Dropped { // another table has been given its place
			return nil
		}
		s.opts.Log.Info("a table has left the filter, and stays in PostgreSQL as it is", "table", t.Source, "as", t.Name)
		return s.setState(ctx, t, pgstate.Left)
	})
}

// endReplay compares the tables that were ahead of the start, once all commits below an SCN have come.
func (s *session) endReplay(ctx context.Context, scn oracle.SCN) error {
	if s.inSource || !s.replay.IsOver(scn) {
		return nil
	}
	if err := s.drain(ctx); err != nil {
		return err
	}
	start, tables := s.replay.End()
	asked := s.outcome
	if err := s.prepare(ctx, start, tables); err != nil {
		return err
	}
	if slices.ContainsFunc(s.outcome.Copies, func(id change.TableID) bool { return !slices.Contains(asked.Copies, id) }) {
		return reconcile.RestartForCopy()
	}
	return s.noteLeavers(ctx)
}
