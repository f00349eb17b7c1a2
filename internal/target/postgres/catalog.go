package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
)

// catalog knows the tables of a replica. It only reads, so that it serves a dry run too.
type catalog struct {
	opts *Options
	conn *pgx.Conn
	// silenced says that triggers and foreign keys do not act on this connection.
	silenced bool
	// hasState says that redoflow's own tables exist.
	hasState bool
	// byID has all tables that the replica has ever had, and byName those that are not dropped.
	byID   map[change.TableID]*table
	byName map[pgschema.Name]*table
	// vacated is set while a plan is made. It has the names that tables are about to give up.
	vacated map[pgschema.Name]bool
}

// table is a table of the replica.
type table struct {
	pgstate.Table

	// definition is the one that the last rows had. It is nil until existing and fits have been worked out.
	definition *pgschema.Table
	existing   *pgschema.Existing
	fits       []pgschema.Fit
	// isIndexed says that a table without a key has been given the index that finds its rows, if it can be.
	isIndexed bool

	// changes is nil if none wait.
	changes *netChanges
	// hasParked says that some rows are in the table's parking; see parking.go.
	hasParked bool
	// isBusy says that it is listed in session.busy.
	isBusy bool
}

func openCatalog(ctx context.Context, opts *Options) (*catalog, error) {
	conn, err := Connect(ctx, opts.URL)
	if err != nil {
		return nil, err
	}
	c := &catalog{opts: opts, conn: conn, byID: map[change.TableID]*table{}, byName: map[pgschema.Name]*table{}}
	if c.silenced, err = SilenceTriggers(ctx, conn); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *catalog) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.conn.Close(ctx) // the server rolls back either way
}

func (c *catalog) readTables(ctx context.Context) error {
	entries, err := pgstate.Tables(ctx, c.conn, c.opts.Capture)
	for _, entry := range entries {
		c.note(entry)
	}
	c.hasState = true
	return err
}

// note takes in a new or changed entry, and forgets what was known of the table's shape.
func (c *catalog) note(entry pgstate.Table) *table {
	t := c.byID[entry.ID]
	if t == nil {
		t = new(table)
		c.byID[entry.ID] = t
	}
	if c.byName[t.Name] == t {
		delete(c.byName, t.Name)
	}
	t.Table, t.definition = entry, nil
	if !entry.Dropped {
		c.byName[entry.Name] = t
	}
	return t
}

// live returns the table that holds the rows of a source table, or nil.
func (c *catalog) live(source *change.Table) *table {
	if source == nil {
		return nil
	}
	if t := c.byID[source.ID()]; t != nil && !t.Dropped {
		return t
	}
	return nil
}

func entryOf(definition *pgschema.Table, definedAt oracle.SCN) pgstate.Table {
	source := definition.Source
	return pgstate.Table{
		ID: source.ID(), Source: source.FullName(), Name: definition.Name, Shape: definition.Shape(), DefinedAt: definedAt,
	}
}

// checkName returns an error if another table has the name that a definition is mapped to. One that had the
// same name in Oracle too is no obstacle: it has been dropped there, or imported again, unseen.
func (c *catalog) checkName(ctx context.Context, definition *pgschema.Table) error {
	source := definition.Source
	other := c.byName[definition.Name]
	if other != nil && !c.vacated[definition.Name] && other.ID != source.ID() && other.Source != source.FullName() {
		return pgschema.CollisionError(other.Source, source.FullName(), definition.Name)
	}
	if !c.hasState {
		return nil
	}
	capture, err := pgstate.OtherCapture(ctx, c.conn, c.opts.Capture, definition.Name)
	if err == nil && capture != "" {
		err = fmt.Errorf("%s in PostgreSQL belongs to the capture %q, and this one is %q\n"+
			"Run under that name, map %s to another table in the setting names, or delete that capture's rows from redoflow.tables",
			definition.Name, capture, c.opts.Capture, source.FullName())
	}
	return err
}

// creation returns the statements that create a table which is new to the replica, and its schema. It
// returns none if a table that can take the rows exists.
func (c *catalog) creation(ctx context.Context, definition *pgschema.Table) (statements []string, err error) {
	if err := c.checkName(ctx, definition); err != nil {
		return nil, err
	}
	existing, err := pgschema.Describe(ctx, c.conn, definition.Name)
	if err != nil {
		return nil, err
	}
	if existing != nil && !c.vacated[definition.Name] {
		if _, err := definition.Fit(existing); err != nil {
			return nil, err
		}
		return nil, c.checkTriggers(ctx, []uint32{existing.OID})
	}
	statements, err = c.schemaCreation(ctx, definition.Name.Schema)
	return append(statements, definition.CreateStatement()), err
}

// schemaCreation returns the statement that creates a schema, if it is missing. It checks that the user may
// create tables in it.
func (c *catalog) schemaCreation(ctx context.Context, schema string) (statements []string, err error) {
	var exists, allowed bool
	var user, database string
	err = c.conn.QueryRow(ctx, `
		SELECT n.oid IS NOT NULL, current_user, current_database(), CASE WHEN n.oid IS NULL
			THEN has_database_privilege(current_database(), 'CREATE')
			ELSE has_schema_privilege(n.oid, 'CREATE') AND has_schema_privilege(n.oid, 'USAGE') END
		FROM (SELECT) one LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = $1`, schema).Scan(&exists, &user, &database, &allowed)
	switch {
	case err != nil:
		return nil, err
	case !allowed && exists:
		return nil, fmt.Errorf("the user may not create tables in the schema %s\n"+
			"In PostgreSQL run GRANT USAGE, CREATE ON SCHEMA %s TO %s;", schema, pgschema.Quote(schema), pgschema.Quote(user))
	case !allowed:
		return nil, fmt.Errorf("the user may not create the schema %s\nIn PostgreSQL run GRANT CREATE ON DATABASE %s TO %s;",
			schema, pgschema.Quote(database), pgschema.Quote(user))
	case exists:
		return nil, nil
	}
	return []string{"CREATE SCHEMA " + pgschema.Quote(schema)}, nil
}

// checkTriggers returns an error if a trigger, a rule or a foreign key would act on changes to the tables.
func (c *catalog) checkTriggers(ctx context.Context, oids []uint32) error {
	if c.silenced || len(oids) == 0 {
		return nil
	}
	var name, user string
	err := c.conn.QueryRow(ctx, `
		SELECT relid::regclass::text, current_user
		FROM (SELECT unnest($1::oid[]) UNION SELECT (pg_partition_tree(unnest($1::oid[]))).relid) tables (relid)
		WHERE EXISTS (SELECT FROM pg_catalog.pg_trigger
				WHERE tgrelid = relid AND tgenabled = 'O' AND tgfoid <> 'pg_catalog.unique_key_recheck'::regproc)
			OR EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = relid AND ev_enabled = 'O')
		LIMIT 1`, oids).Scan(&name, &user)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%s in PostgreSQL has a trigger or a foreign key, which would repeat what Oracle's have done, "+
		"and the user may not switch them off\nIn PostgreSQL run GRANT SET ON PARAMETER session_replication_role TO %s;",
		name, pgschema.Quote(user))
}

// describe reads the definition of a table that the replica must have.
func (c *catalog) describe(ctx context.Context, t *table) (*pgschema.Existing, error) {
	existing, err := pgschema.Describe(ctx, c.conn, t.Name)
	if err == nil && existing == nil {
		err = fmt.Errorf("%s in PostgreSQL held the rows of %s, and is gone\n"+
			"Bring it back, or run 'redoflow snapshot --truncate %[2]s'. Then start again", t.Name, t.Source)
	}
	return existing, err
}
