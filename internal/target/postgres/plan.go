package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/postgres/pgvalue"
	"redoflow/internal/target/reconcile"
)

// Plan is what a run would do to a replica before its first row.
type Plan struct {
	// Server is the release, and Position that of the capture, which is zero unless HasPosition.
	Server      string
	Position    pgstate.Position
	HasPosition bool
	// Statements create what is missing.
	Statements []string
	NewTables  int
	// Changes say what is done to the tables that the replica has already.
	Changes []string
	// Faults would stop the run. Warnings tell of what may stop it later.
	Faults   []error
	Warnings []string
	// Cautions are true of nearly every database, and so are only for a user who has asked for a check.
	Cautions []string

	start   reconcile.Start
	outcome reconcile.Outcome
	// unmatched are the keys of the mapping that name nothing.
	unmatched reconcile.Unmatched
	// known are the source tables that the replica has, and arrivals those that are new to it.
	known    map[change.TableID]bool
	arrivals []*pgschema.Table
	// Of the replica's tables, some are unchanged, and some have differences. Others were dropped in redo that was
	// not read, or are leaving the filter. The rest are ahead of the start, up to the SCN replayUntil.
	unchanged        []*pgschema.Table
	differences      []*difference
	dropped, leaving []*table
	replayUntil      oracle.SCN
}

// MakePlan looks at a replica, and changes nothing in it. Its error is a failure to connect or to read.
func MakePlan(ctx context.Context, opts Options, start reconcile.Start, tables []*change.Table) (*Plan, error) {
	c, err := openCatalog(ctx, &opts)
	if err != nil {
		return nil, Explain(err)
	}
	defer c.close()
	p := &Plan{start: start, Server: c.conn.PgConn().ParameterStatus("server_version")}
	err = p.addState(ctx, c)
	if err == nil {
		err = p.addTables(ctx, c, tables)
	}
	if err == nil {
		err = p.checkUnchangedTables(ctx, c)
	}
	if err != nil {
		return nil, Explain(err)
	}
	p.warnOfValues(&opts, tables)
	return p, nil
}

func (p *Plan) addState(ctx context.Context, c *catalog) (err error) {
	if p.Statements, err = pgstate.Missing(ctx, c.conn); err != nil {
		return err
	}
	if len(p.Statements) > 0 {
		_, err := c.schemaCreation(ctx, pgschema.OwnSchema)
		return p.addFault(c, err)
	}
	if p.Position, p.HasPosition, err = pgstate.Read(ctx, c.conn, c.opts.Capture); err != nil {
		return err
	}
	return c.readTables(ctx)
}

// addFault lists a fault of the replica, and returns a failure of the server or the connection.
func (p *Plan) addFault(c *catalog, err error) error {
	if err == nil || codeOf(err) != "" || c.conn.IsClosed() {
		return err
	}
	if !slices.ContainsFunc(p.Faults, func(known error) bool { return known.Error() == err.Error() }) {
		p.Faults = append(p.Faults, err)
	}
	return nil
}

// addTables plans what a start does to the replica's tables.
func (p *Plan) addTables(ctx context.Context, c *catalog, tables []*change.Table) error {
	p.known, c.vacated = map[change.TableID]bool{}, map[pgschema.Name]bool{}
	defer func() { c.vacated = nil }()
	if err := reconcile.RefuseUndecoded(tables...); err != nil {
		p.Faults = append(p.Faults, err)
	}
	if err := p.addKnownTables(ctx, c, tables); err != nil {
		return err
	}
	for _, t := range p.dropped {
		p.Changes = append(p.Changes, fmt.Sprintf("%s is moved to another schema: %s was dropped, or renamed out of the filter, "+
			"in redo that was not read", t.Name, t.Source))
	}
	p.unmatched = c.opts.Mapping.Entries().Without(tables...)
	slips, warnings := p.unmatched.Review(tables, func(source *change.Table) bool { return !p.known[source.ID()] })
	p.Faults, p.Warnings = append(p.Faults, slips...), append(p.Warnings, warnings...)
	return p.addArrivals(ctx, c, tables)
}

// addArrivals plans the tables that are new to the replica.
func (p *Plan) addArrivals(ctx context.Context, c *catalog, tables []*change.Table) error {
	sourceOf := map[pgschema.Name]string{}
	for _, d := range p.differences {
		sourceOf[d.now.Name] = d.now.Source.FullName()
	}
	planned := map[string]bool{}
	for _, source := range tables {
		if p.known[source.ID()] {
			continue
		}
		definition, err := c.opts.Mapping.Table(source)
		if err == nil && sourceOf[definition.Name] != "" {
			err = pgschema.CollisionError(sourceOf[definition.Name], source.FullName(), definition.Name)
		}
		var statements []string
		if err == nil {
			sourceOf[definition.Name] = source.FullName()
			statements, err = c.creation(ctx, definition)
		}
		if err == nil && len(statements) == 0 {
			err = p.checkOwnRows(ctx, c, definition)
		}
		if err != nil {
			if err := p.addFault(c, err); err != nil {
				return err
			}
			continue
		}
		p.arrivals = append(p.arrivals, definition)
		p.NewTables += min(len(statements), 1)
		for _, statement := range statements {
			if !planned[statement] {
				planned[statement] = true
				p.Statements = append(p.Statements, statement)
			}
		}
	}
	return nil
}

// checkUnchangedTables finds what would stop a run at a table's first row.
func (p *Plan) checkUnchangedTables(ctx context.Context, c *catalog) error {
	for _, definition := range p.unchanged {
		existing, err := c.describe(ctx, c.live(definition.Source))
		if err == nil {
			err = c.checkTriggers(ctx, []uint32{existing.OID})
		}
		if err == nil {
			_, err = definition.Fit(existing)
		}
		if err := p.addFault(c, err); err != nil {
			return err
		}
	}
	return nil
}

// warnOfValues names the columns that could stop the run with a value that PostgreSQL cannot hold.
func (p *Plan) warnOfValues(opts *Options, tables []*change.Table) {
	var texts, dates []string
	for _, source := range tables {
		definition, err := opts.Mapping.Table(source)
		if err != nil {
			continue // it is among the faults
		}
		for _, warning := range definition.Warnings(opts.Values.TruncateNanoseconds) {
			p.Warnings = append(p.Warnings, "table "+source.FullName()+": "+warning)
		}
		for _, c := range definition.Columns {
			name := source.FullName() + "." + c.Source.Name
			switch kind := c.Type.Kind; {
			case c.Source.Masked:
			case kind == pgschema.JSONB, kind.IsString() && pgvalue.IsStreamed(&c):
				texts = append(texts, name)
			case kind == pgschema.Timestamp, kind == pgschema.TimestampTZ:
				dates = append(dates, name)
			}
		}
	}
	if len(texts) > 0 && !opts.Values.RemoveNUL && !opts.Values.ReplaceNUL {
		p.Cautions = append(p.Cautions, "the run would stop at the character NUL in "+someOf(texts)+"\n"+
			"If any is there, set on-nul to remove or replace.")
	}
	if doubtful := append(dates, texts...); len(doubtful) > 0 && !opts.Values.ReplaceInvalid {
		p.Cautions = append(p.Cautions, "the run would stop at an invalid date or text in "+someOf(doubtful)+"\n"+
			"If any is there, set on-invalid to replace.")
	}
}

func someOf(columns []string) string {
	const listed = 3
	if len(columns) <= listed {
		return strings.Join(columns, ", ")
	}
	return fmt.Sprintf("%s and %d more columns", strings.Join(columns[:listed], ", "), len(columns)-listed)
}
