package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"redoflow/internal/catalog"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/source"
	"redoflow/internal/source/asm"
	"redoflow/internal/source/follow"
	"redoflow/internal/source/logfs"
	"redoflow/internal/source/sftp"
)

// newLogFS returns the way to the files that the reader's keys describe.
func newLogFS(ctx context.Context, settings *config.Source) (logfs.FS, error) {
	var fsys logfs.FS = logfs.Local{Direct: settings.DirectIO}
	switch {
	case settings.SFTP != nil:
		var err error
		if fsys, err = connectSFTP(ctx, settings.SFTP, settings.Reader == config.ReaderBatch); err != nil {
			return nil, err
		}
	case readsBFiles(settings):
		db, err := catalog.OpenDB(impatient(loginOptions(settings)))
		if err != nil {
			return nil, err
		}
		fsys = asm.NewBFiles(db, settings.BFile.Sessions)
	}
	if settings.ASM == nil {
		return fsys, nil
	}
	db, err := catalog.OpenDB(impatient(asmOptions(settings.ASM)))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("ASM: %w", err), fsys.Close())
	}
	return asm.New(db, settings.ASM.Sessions, fsys), nil
}

func asmOptions(cfg *config.ASM) catalog.Options {
	user := cfg.User
	if !strings.Contains(strings.ToLower(user), " as ") {
		user += " as sysasm"
	}
	return catalog.Options{Server: cfg.Server, User: user, Password: cfg.Password.Reveal(), Section: "source.asm"}
}

// RefusalOfASM tries the login to ASM, if there is one, and returns its error only if that is final.
func RefusalOfASM(ctx context.Context, cfg *config.Config) error {
	if cfg.Source.ASM == nil {
		return nil
	}
	instance, err := catalog.Open(ctx, impatient(asmOptions(cfg.Source.ASM)))
	if err == nil {
		return instance.Close()
	}
	if failure, ok := errors.AsType[*catalog.Error](err); ok && failure.Final {
		return fmt.Errorf("ASM: %w", err)
	}
	return nil // other copies of the logs may do
}

// impatient is for the calls that a run makes all the time, each of which is quick.
func impatient(options catalog.Options) catalog.Options {
	options.Timeout = 30 * time.Second
	return options
}

func readsBFiles(settings *config.Source) bool {
	return settings.BFile != nil && settings.Reader == config.ReaderOnline
}

// connectSFTP fails at once on a wrong key. A host that is down is left to a following source, which
// waits for it and says so; a batch has only the reconnection inside each call.
func connectSFTP(ctx context.Context, cfg *config.SFTP, batch bool) (logfs.FS, error) {
	opts := sftp.Options{
		Address: cfg.Host, User: cfg.User, KeyFile: cfg.KeyFile, Passphrase: cfg.Passphrase.Reveal(), Password: cfg.Password.Reveal(),
		AgentSocket: os.Getenv("SSH_AUTH_SOCK"), HostKey: cfg.HostKey, KnownHosts: cfg.KnownHosts, Timeout: cfg.Timeout, Retry: time.Second,
	}
	opts.Refused = runStopper(ctx)
	if batch {
		opts.Retry = cfg.Timeout
	}
	fsys, err := sftp.New(opts)
	if err != nil {
		return nil, err
	}
	if err := fsys.Connect(ctx); err != nil && (batch || !errors.Is(err, logfs.ErrUnavailable)) {
		return nil, errors.Join(err, fsys.Close())
	}
	return fsys, nil
}

// databaseLister asks the database where its logs are, so it follows added groups and role changes.
// A database that is slow or silent does not hold up its callers, which have files to read.
type databaseLister struct {
	*follow.DetachedLister
	source.Recorder
	resetlogs uint32
}

// catalogLister is a source.Lister that waits for the database's answers.
type catalogLister struct {
	*catalog.Catalog
	cfg       *config.Source
	resetlogs uint32
}

// newDatabaseLister waits for the database. Later calls do not: the files can be read without it.
func newDatabaseLister(ctx context.Context, cfg *config.Config, saved dict.Database, log *slog.Logger) (*databaseLister, error) {
	patient, err := ConnectPatiently(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	defer patient.Close()
	db, err := patient.Outline(ctx)
	if err != nil {
		return nil, err
	}
	// Any container can list the logs, so only a server that stands for the captured one is held to it.
	if db.IsPluggable() && len(cfg.Source.Containers) == 0 && cfg.Source.ContainerID == nil {
		if err := checkSameContainer(&db, saved); err != nil {
			return nil, err
		}
	}
	resetlogs := cmp.Or(saved.Resetlogs, db.Resetlogs)
	// A start that has its dictionary already checks nothing else of the database.
	if cfg.Source.Checks.SupplementalLogging {
		if err := actOn(db.MinimalLoggingFindings(), log); err != nil {
			return nil, err
		}
	}
	c, err := catalog.Open(ctx, impatient(catalogOptions(cfg, log)))
	if err != nil {
		return nil, err
	}
	lister := &catalogLister{c, &cfg.Source, resetlogs}
	return &databaseLister{follow.Detach(lister), lister, resetlogs}, nil
}

func (l *catalogLister) byPath() bool {
	return l.cfg.FindArchives == config.FindInFolders && !readsBFiles(l.cfg)
}

// Layout implements source.Lister.
func (l *catalogLister) Layout(ctx context.Context) (source.Layout, error) {
	db, err := l.Outline(ctx)
	if err != nil {
		return source.Layout{}, err
	}
	layout := savedLayout(db.Database)
	layout.Saved, layout.Folders = false, append(layout.Folders, db.ArchiveFolders...)
	layout.Resetlogs = db.Resetlogs
	if !l.byPath() {
		// Folders still find logs that were restored by hand, where listing them is cheap.
		layout.Folders = slices.DeleteFunc(layout.Folders, func(name string) bool {
			return strings.HasPrefix(name, "+") || readsBFiles(l.cfg)
		})
	}
	if db.Standby || db.Resetlogs != l.resetlogs {
		return layout, nil
	}
	threads, err := l.Threads(ctx)
	for _, t := range threads {
		if t.Open {
			layout.Current = append(layout.Current, source.Position{Thread: t.Thread, Sequence: t.Sequence})
		}
	}
	return layout, err
}

// Archived implements source.Lister.
func (l *catalogLister) Archived(ctx context.Context, from source.Position) ([]source.Archive, error) {
	if l.byPath() {
		return nil, nil
	}
	logs, err := l.ArchivedLogs(ctx, l.resetlogs, from.Thread, from.Sequence)
	archives := make([]source.Archive, len(logs))
	for i, log := range logs {
		archives[i] = source.Archive{Name: log.Name, Thread: log.Thread, Sequence: log.Sequence}
	}
	return archives, err
}
