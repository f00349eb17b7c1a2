package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"redoflow/internal/catalog"
	"redoflow/internal/change"
	"redoflow/internal/compare"
	"redoflow/internal/target/postgres"
	"redoflow/internal/target/postgres/pgschema"
)

// owner is a user of the source that has some of the replica's tables.
type owner struct {
	*catalog.Schema
	name     string
	database *change.Database
	catalog  *catalog.Catalog
	// tables has those that are replicated, by their names in Oracle. One that is unusable is nil.
	tables map[string]*table
	// sequences has their counterparts in the replica. A column there may have one of its own.
	sequences map[string][]pgschema.Name
}

// qualify returns the full name of one of the owner's objects.
func (o *owner) qualify(name string) string { return o.database.Qualify(o.name + "." + name) }

// table is one that both sides have.
type table struct {
	*pgschema.Table
	existing      *pgschema.Existing
	isPartitioned bool
	// indexes and constraints are those that the replica has, or in a dry run would have by now.
	indexes     []index
	constraints []constraint
}

// leftOut is the reason why something cannot be carried over. It is no obstacle to a cutover.
type leftOut string

func (l leftOut) Error() string { return string(l) }

const errHiddenColumn leftOut = "it uses a column that is masked, dropped or virtual"

// column returns the counterpart of a column whose values the replica has.
func (t *table) column(name string) (*pgschema.Column, error) {
	i := slices.IndexFunc(t.Columns, func(c pgschema.Column) bool { return c.Source.Name == name })
	if i < 0 || t.Columns[i].Source.Masked {
		return nil, errHiddenColumn
	}
	return &t.Columns[i], nil
}

func (t *table) columnNames(names []string) ([]string, error) {
	mapped := make([]string, len(names))
	for i, name := range names {
		c, err := t.column(name)
		if err != nil {
			return nil, err
		}
		mapped[i] = c.Name
	}
	return mapped, nil
}

func (t *table) alter(format string, args ...any) string {
	return "ALTER TABLE " + t.Name.SQL() + " " + fmt.Sprintf(format, args...)
}

// build carries over all that can be. Each step has been taken for all owners before the next one needs it.
func (c *cutover) build(ctx context.Context) (err error) {
	if c.silencesTriggers, err = postgres.SilenceTriggers(ctx, c.Conn); err != nil {
		return err
	}
	if c.silencesTriggers {
		// That was only a question. Event triggers are to see the DDL as they see any other.
		if _, err := c.Conn.Exec(ctx, "RESET session_replication_role"); err != nil {
			return err
		}
	}
	if err := c.describe(ctx); err != nil {
		return err
	}
	steps := []func(context.Context, *owner) error{
		c.carrySequences, c.carryDefaults, c.carryNotNull, c.carryKeys, c.carryIndexes, c.carryChecks, c.carryForeignKeys,
	}
	for _, step := range steps {
		for _, o := range c.owners {
			if err := step(ctx, o); err != nil {
				return err
			}
		}
	}
	for _, o := range c.owners {
		c.listObjects(o)
	}
	for _, name := range c.opts.LeaveOut {
		if !slices.ContainsFunc(c.report.Items, func(item Item) bool { return item.Name == name }) {
			return fmt.Errorf("--leave-out: nothing is called %s\nWrite the name as the report has it", compare.Printable(name))
		}
	}
	return nil
}

func (c *cutover) findOwner(database *change.Database, name string) *owner {
	for _, o := range c.owners {
		if o.database == database && o.name == name {
			return o
		}
	}
	return nil
}

// describe reads what both sides have.
func (c *cutover) describe(ctx context.Context) error {
	for _, each := range c.sources {
		source := each.Source
		o := c.findOwner(source.Database, source.Owner)
		if o == nil {
			c.SetActivity("reading the objects of %s", source.Owner)
			schema, err := each.Catalog.Schema(ctx, source.Owner)
			if err != nil {
				return err
			}
			o = &owner{schema, source.Owner, source.Database, each.Catalog, map[string]*table{}, map[string][]pgschema.Name{}}
			c.owners = append(c.owners, o)
		}
		t, err := c.describeTable(ctx, each)
		if c.isLost(ctx) {
			return cmp.Or(ctx.Err(), err)
		}
		o.tables[source.Name] = t
		if err != nil {
			c.report.add(Item{Kind: "table", Name: source.FullName()}, err)
		}
	}
	return nil
}

func (c *cutover) describeTable(ctx context.Context, source *compare.Table) (*table, error) {
	existing, err := source.Describe(ctx, c.Conn)
	if err != nil {
		return nil, err
	}
	t := &table{Table: source.Definition, existing: existing}
	if _, err := t.Fit(existing); err != nil {
		return nil, err
	}
	err = c.Conn.QueryRow(ctx, "SELECT relkind = 'p' FROM pg_catalog.pg_class WHERE oid = $1", existing.OID).Scan(&t.isPartitioned)
	if err != nil {
		return nil, err
	}
	if t.indexes, err = c.readIndexes(ctx, existing.OID); err != nil {
		return nil, err
	}
	if t.constraints, err = c.readConstraints(ctx, existing.OID); err != nil {
		return nil, err
	}
	return t, nil
}

func (c *cutover) isLost(ctx context.Context) bool { return ctx.Err() != nil || c.Conn.IsClosed() }

// work is what an item still needs. It has no statements if the replica has the item.
type work struct {
	statements []string
	// undo removes what a failed statement leaves behind.
	undo string
	// done notes the item among what the replica has.
	done func()
}

// carry takes one item over, and reports the outcome. Its own error means that the work cannot go on.
func (c *cutover) carry(ctx context.Context, kind, name string, plan func() (work, error)) error {
	item := Item{Kind: kind, Name: name, Outcome: Present}
	if slices.Contains(c.opts.LeaveOut, name) {
		c.report.add(item, leftOut("--leave-out names it"))
		return nil
	}
	c.SetActivity("carrying over %s %s", kind, name)
	w, err := plan()
	if err == nil && len(w.statements) > 0 {
		item.Outcome, item.Statements = Built, w.statements
		err = c.perform(ctx, w)
	}
	if err != nil && c.isLost(ctx) {
		return cmp.Or(ctx.Err(), err)
	}
	if err == nil && w.done != nil {
		w.done()
	}
	c.report.add(item, explain(kind, name, err))
	return nil
}

// perform runs each statement in a transaction of its own, so that the capture never waits for long.
func (c *cutover) perform(ctx context.Context, w work) error {
	if c.opts.DryRun {
		return nil
	}
	for _, statement := range w.statements {
		_, err := c.Conn.Exec(ctx, statement)
		// A foreign key locks two tables, which the capture may be locking in the other order.
		for attempt := 1; codeOf(err) == codeDeadlock && w.undo == "" && attempt < 5; attempt++ {
			_, err = c.Conn.Exec(ctx, statement)
		}
		if err == nil {
			continue
		}
		if w.undo != "" {
			_, _ = c.Conn.Exec(ctx, w.undo) // if it fails, the next run removes it
		}
		return err
	}
	return nil
}

// The SQLSTATEs that are acted on.
const (
	codeDeadlock      = "40P01"
	codeTypesMismatch = "42804"
	codeNoOperator    = "42883"
	codeBadLiteral    = "22P02"
)

func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// explain gives PostgreSQL's refusal of an item its remedy.
func explain(kind, name string, err error) error {
	code := codeOf(err)
	switch {
	case code == "":
		return err
	case kind == kindCheck && slices.Contains([]string{codeTypesMismatch, codeNoOperator, codeBadLiteral}, code):
		return leftOut("its condition relies on Oracle's conversion between types")
	case kind == kindForeignKey && code == codeTypesMismatch:
		return fmt.Errorf("%w\nIn PostgreSQL, give its columns the types of those to which they refer; or give --leave-out %s",
			err, name)
	}
	return fmt.Errorf("%s\nRemove the cause and run this again, or give --leave-out %s", compare.Explain(err), name)
}

// claim is a name in a scope: a schema, or a table's constraints.
type claim struct {
	scope pgschema.Name
	name  string
}

// numbered returns a name as it is for the first number, and after that with the number at its end.
func numbered(name string, number int) string {
	if number == 1 {
		return name
	}
	const maxNameBytes = 63
	suffix := fmt.Sprint("_", number)
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes-len(suffix))], "") + suffix
}

// claimName returns the first of a name's numbered forms that this run has not used, and that isFree.
func (c *cutover) claimName(scope pgschema.Name, name string, isFree func(string) (bool, error)) (string, error) {
	for number := 1; ; number++ {
		candidate := claim{scope, numbered(name, number)}
		if c.claimed[candidate] {
			continue
		}
		if free, err := isFree(candidate.name); free || err != nil {
			c.claimed[candidate] = true
			return candidate.name, err
		}
	}
}

func (c *cutover) relationExists(ctx context.Context, name pgschema.Name) (exists bool, err error) {
	err = c.Conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", name.SQL()).Scan(&exists)
	return exists, err
}

// listObjects names what is never carried over.
func (c *cutover) listObjects(o *owner) {
	for _, object := range o.Objects {
		var reason leftOut
		if object.Kind == "TABLE" {
			if _, isReplicated := o.tables[object.Name]; isReplicated {
				continue
			}
			reason = "it is not replicated"
		}
		c.report.add(Item{Kind: strings.ToLower(object.Kind), Name: o.qualify(object.Name)}, reason)
	}
}
