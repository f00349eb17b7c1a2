// Package compare proves a PostgreSQL replica equal to its source while both go on changing, and mends it.
//
// A snapshot of the replica holds its position, which is an SCN, and the source is read as of that SCN.
// The source's rows go chunk by chunk into a temporary table, where PostgreSQL compares them with the
// replica's. So this process holds one row at a time, and the two sides need not sort alike.
package compare

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/catalog"
	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/target/postgres"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// Pair is the connections to a source and to its replica. One goroutine may use it, and any may ask for its Activity.
type Pair struct {
	Conn    *pgx.Conn
	Replica postgres.Options
	// Patience is how long the replica's position may stand still while it is waited for.
	Patience time.Duration

	cfg    *config.Config
	target int // the replica's index in cfg.Targets
	// sources has one for each container.
	sources  []*source
	activity atomic.Pointer[string]
}

// source is the connection to one container.
type source struct {
	cfg      *config.Config
	catalog  *catalog.Catalog
	database *catalog.Database
}

// Open connects to both sides. replica is one of cfg.Targets. It changes nothing in the state folder, so a
// capture may be running.
func Open(ctx context.Context, cfg *config.Config, replica *config.Target, patience time.Duration) (*Pair, error) {
	p := &Pair{Replica: wiring.TargetSetup{Config: cfg, Target: replica}.PostgresOptions(), Patience: patience, cfg: cfg}
	p.target = slices.IndexFunc(cfg.Targets, func(t config.Target) bool { return t.Name == replica.Name })
	if err := p.connect(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Pair) connect(ctx context.Context) (err error) {
	for _, cfg := range wiring.PerContainer(p.cfg) {
		s := &source{cfg: cfg}
		if s.catalog, err = wiring.Connect(ctx, cfg, wiring.Login{}, slog.New(slog.DiscardHandler)); err != nil {
			return err
		}
		p.sources = append(p.sources, s)
		database, err := s.catalog.Database(ctx)
		if err != nil {
			return err
		}
		s.database = &database
	}
	if p.Conn, err = postgres.Connect(ctx, p.Replica.URL); err != nil {
		return fmt.Errorf("%w\nCheck the PostgreSQL URL, and that the server runs", err)
	}
	if _, err := p.Conn.Exec(ctx, `SET timezone = 'UTC'`); err != nil {
		return err
	}
	_, err = p.Position(ctx)
	return err
}

// Close ends the connections, and with them any snapshot or hold.
func (p *Pair) Close() {
	for _, s := range p.sources {
		s.catalog.Close()
	}
	if p.Conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = p.Conn.Close(ctx) // the server rolls back either way
	}
}

// SetActivity says what is being done, for a line of progress.
func (p *Pair) SetActivity(format string, args ...any) {
	p.activity.Store(new(fmt.Sprintf(format, args...)))
}

// Activity returns what SetActivity said last.
func (p *Pair) Activity() string {
	if text := p.activity.Load(); text != nil {
		return Printable(*text)
	}
	return ""
}

// Position returns the replica's, or in a transaction that of its snapshot.
func (p *Pair) Position(ctx context.Context) (pgstate.Position, error) {
	position, found, err := pgstate.Read(ctx, p.Conn, p.Replica.Capture)
	if err == nil && !found {
		err = fmt.Errorf("the PostgreSQL database has no replica of the capture %q\nCheck the URL, or build it with 'redoflow run'",
			p.Replica.Capture)
	}
	return position, err
}

// SourceSCN returns an SCN at or above that of every commit so far.
func (p *Pair) SourceSCN(ctx context.Context) (oracle.SCN, error) {
	return p.sources[0].catalog.CurrentSCN(ctx)
}

// ErrStalled says that the replica has not moved for a Pair's Patience.
var ErrStalled = errors.New("the replica does not catch up")

// Await waits until the replica has every commit up to an SCN, and returns its position.
func (p *Pair) Await(ctx context.Context, scn oracle.SCN) (pgstate.Position, error) {
	var reached oracle.SCN
	moved := time.Now()
	for {
		position, err := p.Position(ctx)
		if err != nil || position.Complete >= scn {
			return position, err
		}
		if position.Complete != reached {
			reached, moved = position.Complete, time.Now()
		}
		if time.Since(moved) > p.Patience {
			return position, fmt.Errorf("%w: it has stood at SCN %v for %v, and the source is at %v\n"+
				"'redoflow run' must be running; 'redoflow status' shows what it waits for", ErrStalled, reached, p.Patience, scn)
		}
		p.SetActivity("waiting for the replica: it is at SCN %v of %v", reached, scn)
		if err := Pause(ctx, 50*time.Millisecond); err != nil {
			return position, err
		}
	}
}

// CatchUp waits until the replica has all that is committed now.
func (p *Pair) CatchUp(ctx context.Context) (pgstate.Position, error) {
	scn, err := p.SourceSCN(ctx)
	if err != nil {
		return pgstate.Position{}, err
	}
	return p.Await(ctx, scn)
}

// Pause sleeps, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Table is a table that the replica is to have.
type Table struct {
	Source  *change.Table
	Catalog *catalog.Catalog
	// Definition has the name under which the replica keeps the table. It is nil if Fault says why there is none.
	Definition *pgschema.Table
	Fault      error
	// isFiltered says that a condition keeps some of its changes from the replica.
	isFiltered bool
}

// Tables returns the tables as they were defined at an SCN.
func (p *Pair) Tables(ctx context.Context, scn oracle.SCN) (tables []*Table, err error) {
	p.SetActivity("reading the dictionary")
	entries, err := pgstate.Tables(ctx, p.Conn, p.Replica.Capture)
	if err != nil {
		return nil, err
	}
	live := map[change.TableID]pgstate.Table{}
	for _, entry := range entries {
		if !entry.Dropped {
			live[entry.ID] = entry
		}
	}
	newest, err := p.newestCheckpoint()
	if err != nil {
		return nil, err
	}
	saved, err := p.folder().LoadDictionaries(newest)
	if err != nil {
		return nil, err
	}
	for _, s := range p.sources {
		container, err := p.containerAt(ctx, s, scn, saved)
		if err != nil {
			return nil, err
		}
		for _, each := range view.TablesOf([]*view.Container{container}, p.target) {
			t := p.mapTable(each, live)
			t.Catalog = s.catalog
			if selecting := container.Views[p.target].Filter; selecting != nil {
				rule := selecting.Match(each.Owner, each.Name)
				t.isFiltered = rule != nil && rule.Condition != ""
			}
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// containerAt reads a dictionary. The saved one adds the names that hidden columns had before they were renamed.
func (p *Pair) containerAt(ctx context.Context, s *source, scn oracle.SCN, saved []*dict.File) (*view.Container, error) {
	file, err := wiring.ReadDictionary(ctx, s.catalog, s.database, s.cfg, target.StartPoint{SCN: scn})
	if refusal, ok := errors.AsType[*catalog.Error](err); ok && slices.Contains([]int{1466, 1555, 8180, 8181}, refusal.Code) {
		refusal.Remedy = fmt.Sprintf("The source cannot be read as of SCN %v, where the replica stands. Let 'redoflow run' catch up.", scn)
	}
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(saved, func(old *dict.File) bool {
		return (len(saved) == 1 || old.ConName == file.ConName) && (old.DBID == file.DBID || old.DBID == 0 || file.DBID == 0)
	})
	if i < 0 {
		return nil, fmt.Errorf("the state in %s is not of the database to which the connection leads\nCheck source.server",
			p.cfg.State.Path)
	}
	earlier, err := wiring.NewQuietContainer(p.cfg, saved[i])
	if err != nil {
		return nil, err
	}
	earlier.Dictionary.HandOver(file)
	container, err := wiring.NewQuietContainer(p.cfg, file)
	if err != nil {
		return nil, err
	}
	// A rule that no longer finds its column would let that column be read.
	for _, finding := range container.Dictionary.Findings() {
		if finding.Fatal {
			return nil, fmt.Errorf("%s\n%s", finding.Message, finding.Remedy)
		}
	}
	return container, nil
}

func (p *Pair) mapTable(source *change.Table, live map[change.TableID]pgstate.Table) *Table {
	t := &Table{Source: source}
	entry, isKnown := live[source.ID()]
	if !isKnown {
		t.Fault = errors.New("the replica has no table for it yet\nStart 'redoflow run' with this configuration")
		return t
	}
	if entry.State != "" {
		t.Fault = fmt.Errorf("the replica's table takes no changes: it %s\n"+
			"Start 'redoflow run' with this configuration, and let it copy the table", entry.State)
		return t
	}
	if t.Fault = reconcile.RefuseUndecoded(source); t.Fault != nil {
		return t
	}
	if t.Definition, t.Fault = p.Replica.Mapping.Table(source); t.Fault == nil {
		t.Definition.Name = entry.Name
	}
	return t
}

// Describe returns the table as the replica has it.
func (t *Table) Describe(ctx context.Context, conn *pgx.Conn) (*pgschema.Existing, error) {
	if t.Fault != nil {
		return nil, t.Fault
	}
	existing, err := pgschema.Describe(ctx, conn, t.Definition.Name)
	if err == nil && existing == nil {
		err = fmt.Errorf("%s in PostgreSQL held its rows, and is gone", t.Definition.Name)
	}
	return existing, err
}

func (p *Pair) folder() checkpoint.Folder {
	return checkpoint.Folder{FS: vfs.OS, Dir: p.cfg.State.Path, Name: p.cfg.Name}
}
