package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/postgres/pgvalue"
	"redoflow/internal/target/reconcile"
)

// followDDL takes the definitions that a transaction makes, unless the replica would then lack a column or miss a setting.
func (s *session) followDDL(ctx context.Context, tx *transaction, isPast bool) (err error) {
	if err := reconcile.RefuseUndecodedAfterDDL(tx.redefined); err != nil {
		return err
	}
	if s.unmatched, err = s.unmatched.Follow(tx.redefined); err != nil {
		return err
	}
	s.replay.Follow(tx.position.SCN, tx.redefined)
	if isPast {
		return s.redefinePast(ctx, tx)
	}
	return s.redefine(ctx, tx)
}

// redefinePast follows the DDL that lies between a checkpoint and the place where the replica goes on, for the tables
// that have been given that checkpoint's definitions.
func (s *session) redefinePast(ctx context.Context, past *transaction) error {
	tx := *past
	tx.redefined = slices.DeleteFunc(slices.Clone(tx.redefined), func(r change.Redefinition) bool {
		if r.Old == nil {
			return s.isKnown(r.New) && s.left(r.New) == nil
		}
		t := s.live(r.Old)
		return t == nil || t.DefinedAt >= tx.position.SCN
	})
	if len(tx.redefined) == 0 {
		return nil
	}
	if _, err := s.begin(ctx); err != nil {
		return err
	}
	if err := s.redefine(ctx, &tx); err != nil {
		return err
	}
	return s.commit(ctx)
}

// isKnown reports whether the replica has had a table, or has another under its name.
func (s *session) isKnown(source *change.Table) bool {
	definition, err := s.opts.Mapping.Table(source)
	return err != nil || s.byID[source.ID()] != nil || s.byName[definition.Name] != nil // its first row reports the error
}

// left returns the table that has held a source table's rows until it left the filter, or nil.
func (s *session) left(source *change.Table) *table {
	if t := s.live(source); t != nil && t.State == pgstate.Left {
		return t
	}
	return nil
}

// redefine does to the replica's tables what a transaction has done to Oracle's. Tables leave before others
// are renamed, and those before new ones come, since a name can change hands.
func (s *session) redefine(ctx context.Context, tx *transaction) error {
	if err := s.applyAll(ctx, true); err != nil {
		return err
	}
	redefined := joinSuccessors(tx.redefined)
	for _, r := range redefined {
		t := s.live(r.Old)
		var err error
		switch {
		case t == nil && s.left(r.New) != nil: // it is renamed into the filter, and its rows here are outdated
			err = s.moveDropped(ctx, s.left(r.New), tx.position.SCN, tx.position.SCN)
		case t == nil:
		case r.New == nil:
			err = s.moveDropped(ctx, t, tx.position.SCN, tx.position.SCN)
		case len(redefined) > 1 && r.Old.FullName() != r.New.FullName():
			err = s.moveToInterimName(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", cmp.Or(r.Old, r.New).FullName(), err)
		}
	}
	for _, r := range redefined {
		if r.New == nil {
			continue
		}
		if err := s.redefineTable(ctx, r, tx.position.SCN); err != nil {
			return fmt.Errorf("following DDL on %s at SCN %v: %w", r.New.FullName(), tx.position.SCN, err)
		}
	}
	return nil
}

// joinSuccessors makes one Redefinition of a table that leaves and one that comes with its name and its
// columns. That is the end of an online redefinition, in which Oracle has kept the rows of the two equal.
func joinSuccessors(redefined []change.Redefinition) []change.Redefinition {
	joined := slices.Clone(redefined)
	for i := range joined {
		arrival := &joined[i]
		leaving := slices.IndexFunc(joined, func(r change.Redefinition) bool {
			return arrival.Old == nil && arrival.New != nil && r.Old != nil && r.New == nil &&
				r.Old.FullName() == arrival.New.FullName() && slices.Equal(usersColumns(r.Old), usersColumns(arrival.New))
		})
		if leaving >= 0 {
			arrival.Old, joined[leaving].Old = joined[leaving].Old, nil
		}
	}
	return joined
}

func usersColumns(t *change.Table) (names []string) {
	for i := range t.Columns {
		if t.Columns[i].IsUsers() {
			names = append(names, t.Columns[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

// moveDropped gives a dropped table a schema of its own, in which its indexes and sequences can keep their names too.
func (s *session) moveDropped(ctx context.Context, t *table, scn, definedAt oracle.SCN) error {
	entry := t.Table
	entry.Name.Schema = fmt.Sprintf("%s_dropped_%d_%d", pgschema.OwnSchema, scn, t.ID.Obj)
	entry.Dropped, entry.DefinedAt = true, definedAt
	return s.moveAside(ctx, t, entry)
}

func (s *session) moveToInterimName(ctx context.Context, t *table) error {
	entry := t.Table
	entry.Name.Table = fmt.Sprintf("redoflow_renaming_%d", t.ID.Obj)
	return s.moveAside(ctx, t, entry)
}

// moveAside frees a table's name, and gives it another entry.
func (s *session) moveAside(ctx context.Context, t *table, entry pgstate.Table) error {
	existing, err := pgschema.Describe(ctx, s.conn, t.Name)
	if err == nil && existing != nil {
		err = s.rename(ctx, t, entry.Name)
	}
	if err == nil {
		_, err = s.record(ctx, entry)
	}
	return err
}

func (s *session) redefineTable(ctx context.Context, r change.Redefinition, scn oracle.SCN) error {
	now, err := s.opts.Mapping.Table(r.New)
	if err != nil {
		return err
	}
	t := s.live(r.Old)
	if t == nil {
		if s.live(r.New) == nil {
			_, err = s.admit(ctx, now, scn)
		}
		return err
	}
	old, err := s.opts.Mapping.Table(r.Old)
	if err != nil {
		return err
	}
	return s.follow(ctx, t, old, now, scn)
}

// follow gives a table the name, the columns and the key of a new definition, which may be of another object.
func (s *session) follow(ctx context.Context, t *table, old, now *pgschema.Table, definedAt oracle.SCN) (err error) {
	entry := entryOf(now, definedAt)
	entry.HadRows, entry.State = t.HadRows, t.State
	if t.ID == entry.ID {
		err = s.move(ctx, t, now)
	} else {
		entry.Name = t.Name
	}
	if err != nil {
		return err
	}
	if t, err = s.record(ctx, entry); err != nil {
		return err
	}
	if t.existing, err = s.describe(ctx, t); err != nil {
		return err
	}
	return s.alter(ctx, t, old, now)
}

func (s *session) alter(ctx context.Context, t *table, old, now *pgschema.Table) error {
	a := pgschema.Alter(old, now, t.existing)
	if len(a.Drops)+len(a.Retyped)+len(a.Added)+len(a.Constraints) == 0 {
		return nil
	}
	s.opts.Log.Info("altering a table in PostgreSQL", "table", t.Source, "as", t.Name)
	if t.State == pgstate.AwaitsCopy { // its rows may not fit, and are to go anyway
		if err := s.empty(ctx, t); err != nil {
			return err
		}
	}
	if err := s.dropParking(ctx, t); err != nil {
		return err
	}
	if err := s.dropRowIndex(ctx, t, old); err != nil {
		return err
	}
	if err := s.ddl(ctx, a.Drops...); err != nil {
		return err
	}
	for _, c := range a.Retyped {
		if err := s.retype(ctx, t, c); err != nil {
			return err
		}
	}
	for _, c := range a.Added {
		if err := s.addColumn(ctx, t, now.Source, c); err != nil {
			return err
		}
	}
	return s.ddl(ctx, a.Constraints...)
}

// hasRows reports whether any row of a table meets a condition.
func (c *catalog) hasRows(ctx context.Context, table pgschema.Name, condition string) (bool, error) {
	results, err := c.conn.PgConn().Exec(ctx, "SELECT FROM "+table.SQL()+" WHERE "+condition+" LIMIT 1").ReadAll()
	return err == nil && results[0].CommandTag.RowsAffected() > 0, err
}

func (s *session) retype(ctx context.Context, t *table, c pgschema.Retyped) error {
	name := pgschema.Quote(c.Name)
	was, now := t.Source+"."+c.Was.Source.Name, t.Source+"."+c.Source.Name
	if chosen := s.opts.Mapping.Types; chosen[was] != "" && chosen[now] == "" {
		return fmt.Errorf("column %s has been renamed to %s, and the setting types has only its old name\n"+
			"Add %q: %s there, keep the old entry, and start again", c.Was.Source.Name, c.Source.Name, now, chosen[was])
	}
	if c.Using == "" {
		if err := s.checkNoValues(ctx, t.Name, c.Name, c.Column); err != nil {
			return err
		}
		c.Using = "NULL"
	}
	return s.ddl(ctx, fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s", t.Name.SQL(), name, c.Type, c.Using))
}

// addColumn gives the existing rows the default that Oracle shows in them. The column then keeps no default,
// since Oracle's may be an expression whose value this was.
func (s *session) addColumn(ctx context.Context, t *table, source *change.Table, c *pgschema.Column) error {
	add := fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", t.Name.SQL(), pgschema.Quote(c.Name), c.Type)
	if c.Source.Added == nil {
		return s.ddl(ctx, add)
	}
	if hasRows, err := s.hasRows(ctx, t.Name, "true"); err != nil || !hasRows {
		return errors.Join(err, s.ddl(ctx, add))
	}
	text, err := s.defaultText(ctx, source, c)
	if errors.Is(err, pgvalue.ErrNull) {
		return s.ddl(ctx, add)
	}
	if err != nil {
		return valueError(source, c, false, err)
	}
	return s.ddl(ctx, add+" DEFAULT "+pgschema.QuoteText(text),
		fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT", t.Name.SQL(), pgschema.Quote(c.Name)))
}

// defaultText has the server spell the default of an added column, since DDL takes no parameters.
func (s *session) defaultText(ctx context.Context, source *change.Table, c *pgschema.Column) (string, error) {
	stored := c.Source.Added.Default
	if stored == nil {
		return "", errors.New("it was added with a default that the dictionary lacks\n" +
			"Add the column in PostgreSQL, with that default, and start again")
	}
	if c.Source.Masked {
		return source.Mask, nil
	}
	content := lob.Value{Size: int64(len(stored)), Inline: stored}
	value, err := new(pgvalue.Encoder).Append([]byte{}, source.Database, c, &content, s.opts.Values)
	if err != nil {
		return "", err
	}
	oid, _ := c.Type.Kind.Wire().OIDs()
	textFormat := []int16{pgtype.TextFormatCode}
	result := s.conn.PgConn().ExecParams(ctx, "SELECT $1", [][]byte{value}, []uint32{oid}, binaryFormat, textFormat).Read()
	if result.Err != nil {
		return "", result.Err
	}
	return string(result.Rows[0][0]), nil
}
