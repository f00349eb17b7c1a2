package wiring

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"redoflow/internal/catalog"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/filter"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
	"redoflow/internal/target"
)

// ConnectPatiently reaches the online reader's database, and waits for it while it is down.
func ConnectPatiently(ctx context.Context, cfg *config.Config, log *slog.Logger) (*catalog.Catalog, error) {
	return openCatalog(ctx, cfg, log, true)
}

// Login replaces parts of the reader's connection. An empty Server or User keeps the reader's.
type Login struct {
	Server, User string
	Password     config.Secret
}

// Connect reaches the online reader's database. It does not wait for one that is down.
func Connect(ctx context.Context, cfg *config.Config, as Login, log *slog.Logger) (*catalog.Catalog, error) {
	changed := *cfg
	settings := &changed.Source
	if as.Server != "" {
		settings.Server = as.Server
	}
	if as.User != "" {
		settings.User, settings.Password = as.User, as.Password
	}
	return openCatalog(ctx, &changed, log, false)
}

// catalogOptions say how to reach the online reader's database.
func catalogOptions(cfg *config.Config, log *slog.Logger) catalog.Options {
	options := loginOptions(&cfg.Source)
	options.Logger = log
	return options
}

func loginOptions(settings *config.Source) catalog.Options {
	return catalog.Options{Server: settings.Server, User: settings.User, Password: settings.Password.Reveal()}
}

func openCatalog(ctx context.Context, cfg *config.Config, log *slog.Logger, retry bool) (*catalog.Catalog, error) {
	settings := &cfg.Source
	if settings.Reader != config.ReaderOnline {
		return nil, fmt.Errorf("the %s reader has no database connection: give the source a server, user and password", settings.Reader)
	}
	options := catalogOptions(cfg, log)
	options.Retry = retry
	return catalog.Open(ctx, options)
}

// DictionaryFromDatabase checks what a run needs of the database, and reads the dictionary as of the
// start point. The file's SCN is that point. For a start now, its Positions reach back to the oldest
// open transaction.
func DictionaryFromDatabase(ctx context.Context, cfg *config.Config, log *slog.Logger, at target.StartPoint) (*dict.File, error) {
	c, err := ConnectPatiently(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return checkedDictionary(ctx, c, cfg, log, at)
}

// ExportDictionary reads the dictionary as of an SCN, or now if that is 0. It does not wait for a
// database that is down.
func ExportDictionary(ctx context.Context, cfg *config.Config, log *slog.Logger, scn oracle.SCN) (*dict.File, error) {
	c, err := openCatalog(ctx, cfg, log, false)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return checkedDictionary(ctx, c, cfg, log, target.StartPoint{SCN: scn})
}

// ExportDictionaries is ExportDictionary for each container, as of one SCN.
func ExportDictionaries(ctx context.Context, cfg *config.Config, log *slog.Logger, scn oracle.SCN) (files []*dict.File, err error) {
	for _, container := range PerContainer(cfg) {
		file, err := ExportDictionary(ctx, container, log, scn)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
		scn = file.SCN
	}
	return files, nil
}

func checkedDictionary(ctx context.Context, c *catalog.Catalog, cfg *config.Config, log *slog.Logger, at target.StartPoint) (*dict.File, error) {
	db, findings, err := ExamineDatabase(ctx, c, cfg)
	if err != nil {
		return nil, err
	}
	if err := actOn(findings, log); err != nil {
		return nil, err
	}
	file, err := ReadDictionary(ctx, c, db, cfg, at)
	if err != nil {
		return nil, err
	}
	container, err := NewQuietContainer(cfg, file)
	if err != nil {
		return nil, err
	}
	findings, err = ExamineTableLogging(ctx, c, db, cfg, slices.Collect(container.Dictionary.Tables()))
	return file, errors.Join(err, actOn(findings, log))
}

// ExamineTableLogging finds the tables whose supplemental logging Oracle ignores.
func ExamineTableLogging(
	ctx context.Context, c *catalog.Catalog, db *catalog.Database, cfg *config.Config, tables []*tabledef.Table,
) ([]dict.Finding, error) {
	if !cfg.Source.Checks.SupplementalLogging {
		return nil, nil
	}
	return c.CheckTableLogging(ctx, db, tables)
}

// actOn logs the warnings among findings, and makes an error of those that are fatal.
func actOn(findings []dict.Finding, log *slog.Logger) error {
	var fatal []string
	for _, finding := range findings {
		if finding.Fatal {
			fatal = append(fatal, finding.Message+"\n    "+finding.Remedy)
		} else if finding.Kind != catalog.FindingGrant {
			log.Warn(finding.Message, "remedy", finding.Remedy)
		}
	}
	if fatal != nil {
		return fmt.Errorf("the database is not ready for capture:\n  %s", strings.Join(fatal, "\n  "))
	}
	return nil
}

// ExamineDatabase returns no Database if grants that it needs are missing.
func ExamineDatabase(ctx context.Context, c *catalog.Catalog, cfg *config.Config) (_ *catalog.Database, findings []dict.Finding, err error) {
	if cfg.Source.Checks.Grants {
		if findings, err = c.CheckGrants(ctx); err != nil || slices.ContainsFunc(findings, isFatal) {
			return nil, findings, err
		}
	}
	db, err := c.Database(ctx)
	if err != nil {
		return nil, findings, err
	}
	db.Name = DictionaryName(cfg)
	if name := ContainerName(cfg); name != "" && name != db.ConName {
		return nil, findings, fmt.Errorf("the connection for container %s leads to %s\n"+
			"Give that entry of source.containers a server with the container's service", name, db.ConName)
	}
	return &db, append(findings, db.Findings(cfg.Source.Checks.SupplementalLogging)...), nil
}

// checkSameContainer refuses a connection to another container than a dictionary's. Its tables may have the same
// names, and its redo is the same, so nothing else would show the mistake.
func checkSameContainer(connected *catalog.Database, saved dict.Database) error {
	if connected.ConID == 0 || saved.ConID == 0 || connected.ConID == saved.ConID {
		return nil
	}
	return &catalog.Error{
		Cause: fmt.Sprintf("the state is that of container %s (number %d), but the connection leads to %s (number %d)",
			saved.ConName, saved.ConID, connected.ConName, connected.ConID),
		Remedy: "Correct the source's server, or give this database a state folder of its own.",
	}
}

func isFatal(finding dict.Finding) bool { return finding.Fatal }

// ReadDictionary reads the dictionary as of a start point, for the owners that any target selects.
func ReadDictionary(ctx context.Context, c *catalog.Catalog, db *catalog.Database, cfg *config.Config, at target.StartPoint) (*dict.File, error) {
	filters, err := Filters(cfg, db.ConName)
	if err != nil {
		return nil, err
	}
	watched, err := stopTable(cfg)
	if err != nil {
		return nil, err
	}
	scn, positions, err := resolveStart(ctx, c, db, at)
	if err != nil {
		return nil, err
	}
	f, err := c.Dictionary(ctx, db.Database, scn, func(user string, isOracle bool) bool {
		selects := func(f *filter.Filter) bool { return f != nil && f.MatchesOwner(user) }
		return slices.ContainsFunc(filters, selects) || selects(watched) || cfg.Source.Adaptive && !isOracle
	})
	if err != nil {
		return nil, err
	}
	for _, selecting := range filters {
		for _, rule := range selecting.Rules() {
			if !rule.ProtectOnly {
				f.Owners = append(f.Owners, rule.Owner)
			}
		}
	}
	slices.Sort(f.Owners)
	f.Owners, f.Positions = slices.Compact(f.Owners), positions
	return f, nil
}

// resolveStart returns the SCN of a start point, and where to read from if that is earlier.
func resolveStart(ctx context.Context, c *catalog.Catalog, db *catalog.Database, at target.StartPoint) (scn oracle.SCN, from []dict.ReadPosition, err error) {
	switch {
	case at.SCN != 0 && at.SCN != oracle.NoSCN:
		return at.SCN, nil, nil
	case at.Time != "":
		scn, err = c.SCNAt(ctx, at.Time)
		return scn, nil, err
	case at.Ago != 0:
		scn, err = c.SCNAgo(ctx, at.Ago)
		return scn, nil, err
	}
	// In this order, whatever is open at scn began after the earlier of before and oldest.
	before, err := c.CurrentSCN(ctx)
	if err != nil {
		return 0, nil, err
	}
	oldest, err := c.OldestTransaction(ctx)
	if err != nil {
		return 0, nil, err
	}
	if oldest == 0 || oldest > before {
		oldest = before
	}
	if scn, err = c.CurrentSCN(ctx); err == nil && at.Sequence == 0 {
		from, err = c.LogsAt(ctx, db, oldest)
	}
	return scn, from, err
}
