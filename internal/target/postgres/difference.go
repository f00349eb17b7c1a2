package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/change"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/reconcile"
)

// This file compares the tables that a replica has with those of a start. It only reads.

// difference is a table of the replica that must be brought in line with its definition.
type difference struct {
	table    *table
	old, now *pgschema.Table
	// existing is nil if the table has gone from PostgreSQL.
	existing *pgschema.Existing
	// copies says that the table is stale, and will be copied again.
	copies bool
}

// addKnownTables plans the tables that the replica has already.
func (p *Plan) addKnownTables(ctx context.Context, c *catalog, tables []*change.Table) error {
	present, err := c.presentTables(ctx)
	if err != nil {
		return err
	}
	if name := p.foreignTable(c, tables); name != "" {
		return p.addFault(c, reconcile.OtherCaptureError(name, "a name of its own"))
	}
	holders := p.matchTables(c, tables)
	var definitions []*pgschema.Table
	for _, source := range tables {
		t := holders[source.ID()]
		if t == nil {
			continue
		}
		now, err := c.opts.Mapping.Table(source)
		if err := p.addFault(c, err); err != nil {
			return err
		}
		if now != nil {
			definitions = append(definitions, now)
		}
		if now != nil && now.Name != t.Name {
			c.vacated[t.Name] = true
		}
	}
	for _, now := range definitions {
		t := holders[now.Source.ID()]
		if present[t.Name] && t.State == "" && t.ID == now.Source.ID() && t.Name == now.Name && t.Shape == now.Shape() {
			p.unchanged = append(p.unchanged, now)
		} else if err := p.addFault(c, p.addDifference(ctx, c, t, now)); err != nil {
			return err
		}
	}
	return nil
}

// presentTables returns the names of the relations in the schemas of the replica's tables.
func (c *catalog) presentTables(ctx context.Context) (map[pgschema.Name]bool, error) {
	schemas, present := map[string]bool{}, map[pgschema.Name]bool{}
	for name := range c.byName {
		schemas[name.Schema] = true
	}
	rows, _ := c.conn.Query(ctx, `SELECT nspname::text, relname::text FROM pg_catalog.pg_class c
		JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE nspname = ANY ($1::text[])`, slices.Collect(maps.Keys(schemas)))
	var name pgschema.Name
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Table}, func() error {
		present[name] = true
		return nil
	})
	return present, err
}

// foreignTable returns, at a first start, the name of a table that the replica keeps and the filter does not take, or "".
func (p *Plan) foreignTable(c *catalog, tables []*change.Table) (name string) {
	if !p.start.IsFirst {
		return ""
	}
	listed := map[change.TableID]bool{}
	for _, source := range tables {
		listed[source.ID()] = true
	}
	for _, t := range c.byID {
		if !t.Dropped && t.State != pgstate.Left && !listed[t.ID] && !p.isSelected(t) {
			name = max(name, t.Source)
		}
	}
	return name
}

// isAhead reports whether the replica has followed DDL on a table that the start's definitions lack.
func (p *Plan) isAhead(t *table) bool { return t.DefinedAt > p.start.DefinedAt(t.ID) }

// matchTables returns the replica's table for each source table that can be compared with one. It lists the others
// of the replica's as dropped or as leaving the filter.
func (p *Plan) matchTables(c *catalog, tables []*change.Table) map[change.TableID]*table {
	listed, unknown := map[change.TableID]bool{}, map[string]*change.Table{}
	for _, source := range tables {
		listed[source.ID()] = true
		if c.byID[source.ID()] == nil {
			unknown[source.FullName()] = source
		}
	}
	holders := map[change.TableID]*table{}
	for _, t := range slices.SortedFunc(maps.Values(c.byID), func(a, b *table) int { return strings.Compare(a.Source, b.Source) }) {
		successor := unknown[t.Source]
		switch {
		case p.isAhead(t):
			p.replayUntil = max(p.replayUntil, t.DefinedAt)
			p.known[t.ID] = true
			if t.State == pgstate.AwaitsCopy && !t.Dropped && p.start.CanCopy {
				p.outcome.Copies = append(p.outcome.Copies, t.ID)
			}
			if successor != nil && !t.Dropped { // it is an earlier table of that name
				p.known[successor.ID()] = true
			}
		case t.Dropped:
		case listed[t.ID]:
			holders[t.ID], p.known[t.ID] = t, true
		case successor != nil:
			holders[successor.ID()], p.known[successor.ID()] = t, true
		case p.isSelected(t):
			p.dropped = append(p.dropped, t)
			c.vacated[t.Name] = true
		case t.State != pgstate.Left:
			p.leaving = append(p.leaving, t)
		}
	}
	return holders
}

// isSelected reports whether the filter takes the name that a table last had in Oracle.
func (p *Plan) isSelected(t *table) bool {
	old, err := pgschema.ParseShape(t.Shape)
	return err == nil && p.start.Selects(t.ID, old.Source.Owner, old.Source.Name)
}

func (p *Plan) addDifference(ctx context.Context, c *catalog, t *table, now *pgschema.Table) (err error) {
	d := &difference{table: t, now: now}
	if d.old, err = pgschema.ParseShape(t.Shape); err != nil {
		return fmt.Errorf("the definition of %s in redoflow.tables is damaged: %w\nRestore that row", t.Source, err)
	}
	d.old.AdoptTypes(now)
	if now.Name != t.Name {
		if err := c.checkName(ctx, now); err != nil {
			return err
		}
	}
	d.existing, err = pgschema.Describe(ctx, c.conn, t.Name)
	if err == nil && d.existing == nil && c.byName[now.Name] == nil { // the user may have renamed it already
		d.existing, err = pgschema.Describe(ctx, c.conn, now.Name)
	}
	if err != nil {
		return err
	}
	stale, err := p.staleness(ctx, c, d)
	if err == nil && stale != nil {
		d.copies, err = p.start.Decide(now.Source, stale, &p.outcome)
	}
	if err == nil && d.existing != nil {
		err = c.checkAlteration(ctx, d)
	}
	if err != nil {
		return err
	}
	p.differences = append(p.differences, d)
	p.Changes = append(p.Changes, d.describe(stale))
	return nil
}

// staleness says why altering a table does not make its rows right, or returns nil.
func (p *Plan) staleness(ctx context.Context, c *catalog, d *difference) (*reconcile.Stale, error) {
	t := d.table
	switch {
	case t.State == pgstate.AwaitsCopy:
		return reconcile.AwaitedCopy(), nil
	case t.State == pgstate.Left:
		return reconcile.ReturnedTable(), nil
	case d.existing == nil:
		return &reconcile.Stale{Cause: reconcile.Lost, Remedy: "Bring it back",
			Reason: fmt.Sprintf("%s in PostgreSQL held its rows, and is gone", t.Name)}, nil
	case t.ID != d.now.Source.ID():
		return reconcile.ReplacedTable(), nil
	}
	if stale := reconcile.LiftedCondition(d.old.Source.Condition, d.now.Source.Condition); stale != nil {
		return stale, nil
	}
	if hasRows, err := c.hasRows(ctx, d.existing.Name, "true"); err != nil || !hasRows {
		return nil, err
	}
	if shown := pgschema.Shown(d.old, d.now); shown != nil {
		return reconcile.ShownColumn(shown.Source.Name), nil
	}
	if lost, gained := pgschema.Doubtful(d.old, d.now, d.existing); lost != nil {
		remedy := fmt.Sprintf("Rename or drop the columns of %s in PostgreSQL as Oracle has, and start again", d.existing.Name)
		return reconcile.DoubtfulRename(lost.Source.Name, gained.Source.Name, remedy), nil
	}
	if p.start.Skipped && p.start.Heals { // the old rows need not fit the new types and key
		return &reconcile.Stale{Reason: "its definition has changed in redo that was not read"}, nil
	}
	return nil, nil
}

// describe words a difference for a user.
func (d *difference) describe(stale *reconcile.Stale) string {
	name := d.now.Source.FullName()
	switch {
	case d.copies:
		return fmt.Sprintf("%s is emptied and copied again: %s", name, stale.Reason)
	case stale != nil:
		return fmt.Sprintf("%s goes on with an accepted gap: %s", name, stale.Reason)
	}
	return fmt.Sprintf("%s is brought in line with the definition and the settings of %s", d.now.Name, name)
}

// checkAlteration foresees the usual causes for which PostgreSQL would refuse to alter a table.
func (c *catalog) checkAlteration(ctx context.Context, d *difference) error {
	name, a := d.existing.Name, pgschema.Alter(d.old, d.now, d.existing)
	var view string
	err := c.conn.QueryRow(ctx, `SELECT r.ev_class::regclass::text FROM pg_catalog.pg_depend d
		JOIN pg_catalog.pg_rewrite r ON d.classid = 'pg_catalog.pg_rewrite'::regclass AND r.oid = d.objid
		JOIN pg_catalog.pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
		WHERE d.refobjid = $1 AND a.attname = ANY ($2::text[]) LIMIT 1`, d.existing.OID, a.Replaced).Scan(&view)
	if err == nil {
		return fmt.Errorf("the columns %s of %s must be dropped or converted, and the view %s uses one of them\n"+
			"Drop the view in PostgreSQL, start again, and then create it anew", pgschema.QuoteList(a.Replaced), name, view)
	}
	if !errors.Is(err, pgx.ErrNoRows) {
		return err
	}
	if d.copies {
		return nil // the table is emptied first
	}
	for _, column := range a.Retyped {
		if column.Using == "" && d.existing.Column(column.Was.Name) != nil {
			if err := c.checkNoValues(ctx, name, column.Was.Name, column.Column); err != nil {
				return err
			}
		}
	}
	return c.checkNewKey(ctx, d)
}

// checkNoValues returns an error if a column, which has a name now and needs another type, has any value.
func (c *catalog) checkNoValues(ctx context.Context, table pgschema.Name, name string, needed *pgschema.Column) error {
	hasValues, err := c.hasRows(ctx, table, pgschema.Quote(name)+" IS NOT NULL")
	if err == nil && hasValues {
		err = fmt.Errorf("column %s now needs the type %s, and its values in %s cannot be converted\n"+
			"Give the column that type in PostgreSQL, and start again", needed.Source.Name, needed.Type, table)
	}
	return err
}

// checkNewKey returns an error if the rows of a table do not fit the key that it is to get.
func (c *catalog) checkNewKey(ctx context.Context, d *difference) error {
	key := pgschema.EarlierKey(d.old, d.now)
	isMissing := func(column string) bool { return d.existing.Column(column) == nil }
	if len(key) == 0 || d.existing.Key(key) != nil || slices.ContainsFunc(key, isMissing) {
		return nil
	}
	list := pgschema.QuoteList(key)
	var misfits bool
	err := c.conn.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s GROUP BY %s HAVING count(*) > 1 OR num_nulls(%[2]s) > 0)",
		d.existing.Name.SQL(), list)).Scan(&misfits)
	if err == nil && misfits {
		err = fmt.Errorf("%s now has the key (%s), which is NULL or not unique in the rows of %s\n"+
			"Choose another key, or mend those rows in PostgreSQL", d.now.Source.FullName(), list, d.existing.Name)
	}
	return err
}

// checkOwnRows returns an error if a table that is new to the replica has rows that would stay wrong.
func (p *Plan) checkOwnRows(ctx context.Context, c *catalog, definition *pgschema.Table) error {
	name, source := definition.Name, definition.Source
	if hasRows, err := c.hasRows(ctx, name, "true"); err != nil || !hasRows {
		return err
	}
	if p.start.Uncopied[source.ID()] {
		return fmt.Errorf("%s is to be copied, and %s in PostgreSQL has rows already, which Oracle may not have\n"+
			"In PostgreSQL run TRUNCATE %s; Or, if you have loaded it as of the start, set snapshot to never",
			source.FullName(), name, name.SQL())
	}
	existing, err := pgschema.Describe(ctx, c.conn, name)
	if err != nil {
		return err
	}
	for _, hidden := range c.opts.Mapping.HiddenColumns(definition, existing) {
		isClear, err := c.hasRows(ctx, name, hidden.IsClear)
		if err != nil {
			return err
		}
		if isClear {
			return fmt.Errorf("column %s of %s is masked or dropped, and %s in PostgreSQL has values in it\nIn PostgreSQL run %s;",
				hidden.Source, source.FullName(), name, hidden.Statement)
		}
	}
	return nil
}
