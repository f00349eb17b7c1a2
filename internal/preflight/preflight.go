// Package preflight is the command check: it looks for all that would stop a run, and changes nothing.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"redoflow/internal/capture"
	"redoflow/internal/catalog"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/startpoint"
	"redoflow/internal/tabledef"
	"redoflow/internal/target"
	"redoflow/internal/tde"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
	"redoflow/internal/words"
)

// Step is one part of a check, with what it found.
type Step struct {
	Name string
	// Summary says what was looked at, or why it could not be if Skipped is set.
	Summary  string
	Skipped  bool
	Findings []dict.Finding
}

// Failed reports whether a finding would stop a run.
func (s *Step) Failed() bool {
	return slices.ContainsFunc(s.Findings, func(finding dict.Finding) bool { return finding.Fatal })
}

func (s *Step) add(fatal bool, message, remedy string) {
	s.Findings = append(s.Findings, dict.Finding{Kind: s.Name, Fatal: fatal, Message: message, Remedy: remedy})
}

// fail adds err as a fatal finding, and reports whether there was one. An error's lines after the
// first are its own remedy, and go before the one given.
func (s *Step) fail(err error, remedy string) bool {
	if err != nil {
		message, own, found := strings.Cut(err.Error(), "\n")
		if found {
			remedy = own
		}
		s.add(true, message, remedy)
	}
	return err != nil
}

func (s *Step) skip(why string) { s.Skipped, s.Summary = true, why }

// Check looks for everything that would stop a run, and passes each step to done as it ends. It
// changes nothing, so it is safe beside a running capture.
func Check(ctx context.Context, cfg *config.Config, done func(Step)) {
	c := newChecker(cfg)
	defer c.close()
	type part struct {
		name  string
		check func(context.Context, *Step)
	}
	parts := []part{
		{"database", c.database}, {"state", c.state}, {"dictionary", c.dictionary}, {"storage", c.storage}, {"wallet", c.wallet},
		{"snapshot", c.snapshot}, {"logs", c.logs}, {"folders", c.folders},
	}
	for i := range cfg.Targets {
		name := "sink"
		if len(cfg.Targets) > 1 {
			name = "target " + cfg.Targets[i].Name
		}
		parts = append(parts, part{name, func(ctx context.Context, s *Step) { c.target(ctx, s, i) }})
	}
	for _, part := range append(parts, part{"metrics", c.metrics}) {
		step := Step{Name: part.name}
		part.check(ctx, &step)
		if ctx.Err() != nil {
			return
		}
		done(step)
	}
}

// checker carries what one step finds to the next.
type checker struct {
	cfg *config.Config
	// readOnly is cfg without the copying of logs.
	readOnly *config.Config
	log      *slog.Logger

	// connections are those that can be used, by the container's name in the configuration, which may be "".
	connections map[string]*connection
	resumed     *checkpoint.Checkpoint // the newest; nil before the first run
	readFrom    *checkpoint.Checkpoint // an older one than resumed if a target must catch up
	saved       []target.Saved         // for each target; nil if the state is at fault
	containers  []*view.Container      // none in schemaless mode too
	loadTime    time.Duration          // of the dictionaries
	blocked     bool                   // no start can be worked out, for a reason that has been reported
}

func newChecker(cfg *config.Config) *checker {
	readOnly := *cfg
	readOnly.Source.RedoCopyPath = ""
	return &checker{cfg: cfg, readOnly: &readOnly, log: slog.New(slog.DiscardHandler), connections: map[string]*connection{}}
}

func (c *checker) close() {
	for _, connection := range c.connections {
		connection.catalog.Close()
	}
}

type connection struct {
	catalog *catalog.Catalog
	db      *catalog.Database
}

// connectionTo returns the connection for the container of a dictionary, or nil.
func (c *checker) connectionTo(db dict.Database) *connection {
	return cmp.Or(c.connections[db.ConName], c.connections[""])
}

func (c *checker) online() bool { return c.cfg.Source.Reader == config.ReaderOnline }

func (c *checker) database(ctx context.Context, s *Step) {
	if !c.online() {
		s.skip(fmt.Sprintf("the %s reader does not connect", c.cfg.Source.Reader))
		return
	}
	var reached []string
	for _, cfg := range wiring.PerContainer(c.cfg) {
		opened, err := wiring.Connect(ctx, cfg, wiring.Login{}, c.log)
		if s.fail(err, "Check the source's server, user and password.") {
			break // a wrong password must not be tried again
		}
		db, findings, err := wiring.ExamineDatabase(ctx, opened, cfg)
		s.Findings = append(s.Findings, findings...)
		s.fail(err, "")
		if db == nil {
			opened.Close()
			continue
		}
		c.connections[wiring.ContainerName(cfg)] = &connection{opened, db}
		s.Summary = db.Context
		if db.ConID > 0 {
			reached = append(reached, ", container "+db.ConName)
		}
	}
	s.Summary += strings.Join(reached, "")
	c.blocked = s.Failed()
}

func (c *checker) folder() checkpoint.Folder {
	return checkpoint.Folder{FS: vfs.OS, Dir: c.cfg.State.Path, Name: c.cfg.Name}
}

func (c *checker) state(_ context.Context, s *Step) {
	sound, damaged, err := c.folder().Load()
	if !errors.Is(err, os.ErrNotExist) && s.fail(err, checkpoint.NoneLeftRemedy) {
		c.blocked = true
		return
	}
	for _, err := range damaged {
		s.add(false, err.Error(), "A run passes over this checkpoint and starts from an older one.")
	}
	forecast, err := capture.Foresee(c.cfg, c.folder(), sound)
	s.Summary = "no checkpoint: this is a first start"
	if len(sound) > 0 && !sound[len(sound)-1].Provisional {
		c.resumed = sound[len(sound)-1]
		s.Summary = fmt.Sprintf("%s, the newest at SCN %s", words.Count(len(sound), "checkpoint"), max(c.resumed.HighSCN, c.resumed.FirstSCN))
	}
	if s.fail(err, "") {
		return
	}
	c.saved, c.readFrom = forecast.Saved, forecast.From
	if c.readFrom != c.resumed {
		s.Summary += fmt.Sprintf("; a target catches up from SCN %s", max(c.readFrom.HighSCN, c.readFrom.FirstSCN))
	}
}

func (c *checker) dictionary(ctx context.Context, s *Step) {
	if !c.cfg.Source.UsesDictionary() {
		s.skip("schemaless mode uses none")
		return
	}
	began := time.Now()
	files := c.load(ctx, s)
	c.loadTime = time.Since(began)
	if len(files) == 0 {
		c.blocked = c.blocked || s.Failed()
		return
	}
	for _, file := range files {
		if to := c.connectionTo(file.Database); to != nil && file.DBID != 0 && to.db.DBID != 0 && file.DBID != to.db.DBID {
			s.add(true, fmt.Sprintf("the state is that of container %s (id %d), but the connection leads to %s (id %d)",
				file.ConName, file.DBID, to.db.ConName, to.db.DBID),
				"Correct the source's server, or give this database a state folder of its own.")
		}
		container, err := wiring.NewQuietContainer(c.cfg, file)
		if s.fail(err, "") {
			return
		}
		c.containers = append(c.containers, container)
		s.Findings = append(s.Findings, container.Dictionary.Findings()...)
		if tables := container.Dictionary.PassedOver(); len(tables) > 0 {
			s.add(false, "wildcards pass over these tables, since Oracle made them for itself: "+strings.Join(tables, ", "),
				"To capture one, add a rule with exactly its name.")
		}
	}
	s.Summary = fmt.Sprintf("%s captured, as of SCN %s", words.Count(len(view.Definitions(c.containers)), "table"), files[0].SCN)
}

// load finds the dictionaries that a run would start with.
func (c *checker) load(ctx context.Context, s *Step) (files []*dict.File) {
	var err error
	switch {
	case c.resumed != nil && len(c.resumed.Containers) == 0:
		s.add(!c.cfg.Source.Schemaless, "the saved state is of a run without a dictionary",
			"Turn source.schemaless on again, or point state.path at a new folder.")
	case c.resumed != nil:
		files, err = c.loadSaved(ctx)
	case c.blocked && len(c.connections) > 0:
		files, err = c.loadFromDatabase(ctx)
	case c.blocked:
		s.skip("it cannot be found until the errors above are mended")
	default:
		files, err = startpoint.Dictionaries(ctx, c.readOnly, c.log)
		if len(files) == 0 && err == nil {
			s.skip("adaptive mode starts without one")
		}
	}
	s.fail(err, "")
	return files
}

func (c *checker) loadSaved(ctx context.Context) ([]*dict.File, error) {
	files, err := c.folder().LoadDictionaries(c.resumed)
	if err != nil || c.blocked {
		return files, err
	}
	configs, err := wiring.MatchContainers(c.readOnly, files)
	if err != nil {
		return nil, err
	}
	for i := range files {
		if files[i], err = startpoint.DictionaryForResume(ctx, configs[i], files[i], c.resumed, c.log); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// loadFromDatabase reads the tables of a database that lacks something else for a run.
func (c *checker) loadFromDatabase(ctx context.Context) (files []*dict.File, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.connections)) {
		to := c.connections[name]
		file, err := wiring.ReadDictionary(ctx, to.catalog, to.db, c.cfg, target.StartPoint{})
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (c *checker) storage(ctx context.Context, s *Step) {
	s.skip("compression, encryption and NOLOGGING of segments are known only to the database")
	for _, container := range c.containers {
		to := c.connectionTo(container.Dictionary.Database())
		if to == nil {
			continue
		}
		s.Skipped, s.Summary = false, "compression, encryption and logging of the captured tables"
		tables := slices.Collect(container.Dictionary.Tables())
		findings, err := to.catalog.CheckStorage(ctx, to.db, tables)
		s.Findings = append(s.Findings, findings...)
		if s.fail(err, "") {
			return
		}
		findings, err = wiring.ExamineTableLogging(ctx, to.catalog, to.db, c.cfg, tables)
		s.Findings = append(s.Findings, findings...)
		s.fail(err, "")
	}
}

func (c *checker) wallet(_ context.Context, s *Step) {
	encrypted := slices.DeleteFunc(view.Definitions(c.containers), func(t *tabledef.Table) bool {
		return !slices.ContainsFunc(t.Columns, func(c tabledef.Column) bool { return c.Encrypted && !c.Withheld })
	})
	const orDrop = "Or drop the encrypted columns in the table's rule."
	settings := c.cfg.Source.Wallet
	if settings.Path == "" {
		for _, t := range encrypted {
			s.add(true, t.FullName()+" has encrypted columns, and no wallet is configured", "Give the source a wallet. "+orDrop)
		}
		if len(encrypted) == 0 {
			s.skip("none is configured, and no captured column is encrypted")
		}
		return
	}
	wallet, err := tde.OpenWallet(settings.Path, settings.Password.Reveal())
	if s.fail(err, "Check the wallet's path and password.") {
		return
	}
	s.Summary = words.Count(len(wallet.MasterKeyIDs()), "master key")
	for _, t := range encrypted {
		if e := t.Encryption; e != nil {
			row := tde.EncRow{Cipher: tde.Cipher(e.Algorithm), Integrity: tde.Integrity(e.Integrity), MasterKeyID: e.MasterKeyID, WrappedKey: e.WrappedKey}
			if _, err := wallet.TableKey(row); err != nil {
				s.fail(fmt.Errorf("%s: %w", t.FullName(), err), "Copy the database's current wallet. "+orDrop)
			}
		}
	}
}
