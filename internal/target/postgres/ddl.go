package postgres

import (
	"context"
	"fmt"

	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
)

// ddl runs statements in the group's transaction.
func (s *session) ddl(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := s.exec(ctx, statement); err != nil {
			return fmt.Errorf("%.300s: %w", statement, err)
		}
	}
	return nil
}

// record stores where a table is.
func (s *session) record(ctx context.Context, entry pgstate.Table) (*table, error) {
	if other := s.byName[entry.Name]; other != nil && other.ID != entry.ID && !entry.Dropped {
		replaced := other.Table
		replaced.Dropped, replaced.DefinedAt = true, entry.DefinedAt
		if _, err := s.record(ctx, replaced); err != nil {
			return nil, err
		}
	}
	return s.note(entry), s.writer.PutTable(ctx, s.conn, entry)
}

// admit creates a table that is new to the replica, or takes an existing one into use.
func (s *session) admit(ctx context.Context, definition *pgschema.Table, definedAt oracle.SCN) (*table, error) {
	statements, err := s.creation(ctx, definition)
	if err == nil {
		err = s.ddl(ctx, statements...)
	}
	if err != nil {
		return nil, err
	}
	entry, created := entryOf(definition, definedAt), len(statements) > 0
	if entry.HadRows, err = s.hasRows(ctx, entry.Name, "true"); err != nil {
		return nil, err
	}
	name := entry.Source
	if created {
		s.opts.Log.Info("created a table in PostgreSQL", "table", name, "as", definition.Name)
	} else {
		s.opts.Log.Info("using an existing table in PostgreSQL", "table", name, "as", definition.Name, "has-rows", entry.HadRows)
	}
	return s.record(ctx, entry)
}

// bind makes a table ready for rows of a definition. That need not be its newest: a transaction can
// begin before a column is added, and commit afterwards.
func (s *session) bind(ctx context.Context, definition *pgschema.Table) (t *table, err error) {
	t = s.live(definition.Source)
	if err := s.apply(ctx, t, false); err != nil {
		return nil, err
	}
	if t == nil {
		if t, err = s.admit(ctx, definition, s.sourceSCN); err != nil {
			return nil, err
		}
	}
	if t.existing, err = s.describe(ctx, t); err != nil {
		return nil, err
	}
	if t.fits, err = definition.Fit(t.existing); err != nil {
		return nil, err
	}
	t.definition, t.isIndexed = definition, false
	return t, nil
}

// move gives a table the name that a definition is mapped to, unless the user has done that already.
func (s *session) move(ctx context.Context, t *table, definition *pgschema.Table) error {
	if t.Name == definition.Name {
		return nil
	}
	if err := s.checkName(ctx, definition); err != nil {
		return err
	}
	existing, err := pgschema.Describe(ctx, s.conn, t.Name)
	if err != nil || existing == nil {
		return err
	}
	return s.rename(ctx, t, definition.Name)
}

func (s *session) rename(ctx context.Context, t *table, to pgschema.Name) (err error) {
	from := t.Name
	if from == to {
		return nil
	}
	var statements []string
	if from.Schema != to.Schema {
		if statements, err = s.schemaCreation(ctx, to.Schema); err != nil {
			return err
		}
		statements = append(statements, "ALTER TABLE "+from.SQL()+" SET SCHEMA "+pgschema.Quote(to.Schema))
	}
	if from.Table != to.Table {
		moved := pgschema.Name{Schema: to.Schema, Table: from.Table}
		statements = append(statements, "ALTER TABLE "+moved.SQL()+" RENAME TO "+pgschema.Quote(to.Table))
	}
	s.opts.Log.Info("moving a table in PostgreSQL", "table", t.Source, "from", from, "to", to)
	return s.ddl(ctx, statements...)
}

func (s *session) truncate(ctx context.Context, definition *pgschema.Table, beginsCopy bool) (err error) {
	t := s.live(definition.Source)
	if t != nil {
		t.changes = nil
	}
	if t, err = s.bind(ctx, definition); err != nil {
		return err
	}
	if beginsCopy && t.State == pgstate.AwaitsCopy {
		if err := s.setState(ctx, t, ""); err != nil {
			return err
		}
	}
	return s.empty(ctx, t)
}

func (s *session) empty(ctx context.Context, t *table) error {
	if err := s.checkTriggers(ctx, []uint32{t.existing.OID}); err != nil {
		return err
	}
	if err := s.dropParking(ctx, t); err != nil {
		return err
	}
	if err := s.noteEmpty(ctx, t); err != nil {
		return err
	}
	var isReferenced bool
	err := s.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE confrelid = $1 AND conrelid <> $1)`,
		t.existing.OID).Scan(&isReferenced)
	if err != nil {
		return err
	}
	if isReferenced { // TRUNCATE would refuse, even while foreign keys do not act
		return s.ddl(ctx, "DELETE FROM "+t.Name.SQL())
	}
	return s.ddl(ctx, "TRUNCATE "+t.Name.SQL())
}

func (s *session) noteEmpty(ctx context.Context, t *table) error {
	if !t.HadRows {
		return nil
	}
	t.HadRows = false
	return s.writer.PutTable(ctx, s.conn, t.Table)
}

// checkEmpty is called before rows are copied into a table that has no key, by which they could replace
// those that it came with.
func (s *session) checkEmpty(ctx context.Context, t *table) error {
	hasRows, err := s.hasRows(ctx, t.Name, "true")
	if err != nil {
		return err
	}
	if hasRows {
		return fmt.Errorf("%s is being copied and has no key, and %s in PostgreSQL has rows already, "+
			"which would be there twice\n"+
			"Empty it there, and start again", t.Source, t.Name)
	}
	return s.noteEmpty(ctx, t)
}
