package wiring

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"redoflow/internal/catalog"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/metrics"
	"redoflow/internal/source"
	"redoflow/internal/source/fileset"
	"redoflow/internal/source/follow"
)

// OpenLogs opens the logs that the reader's keys name. db is zero when there is no dictionary.
func OpenLogs(ctx context.Context, cfg *config.Config, db dict.Database, log *slog.Logger) (source.Source, error) {
	// Each attempt waits for a database that is down, but not for one that drops the connection afterwards.
	const attempts = 5
	for attempt := 1; ; attempt++ {
		logs, err := openLogs(ctx, cfg, db, log)
		if failure, ok := errors.AsType[*catalog.Error](err); !ok || !failure.Transient() || attempt == attempts {
			return logs, err
		}
	}
}

func openLogs(ctx context.Context, cfg *config.Config, db dict.Database, log *slog.Logger) (source.Source, error) {
	settings := &cfg.Source
	fsys, err := newLogFS(ctx, &cfg.Source)
	if err != nil {
		return nil, err
	}
	opts := source.Options{
		FS:            fsys,
		SkipChecksums: !settings.Checks.Checksums,
		Resetlogs:     db.Resetlogs,
		CopyDir:       settings.RedoCopyPath,
		CopyName:      cfg.Name,
		Log:           log,
	}
	if settings.Reader == config.ReaderBatch {
		files, err := fileset.Open(ctx, settings.Logs, opts)
		if err != nil {
			return nil, err
		}
		return files, nil
	}
	var lister source.Lister = savedLayout(db)
	if settings.Reader == config.ReaderOnline {
		live, err := newDatabaseLister(ctx, cfg, db, log)
		if err != nil {
			return nil, errors.Join(err, fsys.Close())
		}
		lister, opts.Resetlogs = live, live.resetlogs
	}
	follower, err := follow.Start(ctx, lister, followOptions(&cfg.Source, db, opts))
	if err != nil {
		return nil, err
	}
	return follower, nil
}

// OpenPresentLogs opens the logs that the source has now, archived or online, as a set that does not grow.
func OpenPresentLogs(ctx context.Context, cfg *config.Config, db dict.Database, log *slog.Logger) (*fileset.Set, error) {
	reading := *cfg
	reading.Source.RedoCopyPath = ""
	logs, err := OpenLogs(ctx, &reading, db, log)
	if files, isFixed := logs.(*fileset.Set); isFixed || err != nil {
		return files, err
	}
	defer logs.Close()
	oldest, err := logs.Threads(ctx)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, at := range oldest {
		for found := logs.OldestFrom(ctx, at); found != nil; found = logs.OldestFrom(ctx, at) {
			paths = append(paths, found.Name)
			at.Sequence = found.Sequence + 1
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%w: the source has none that can be read\n'redoflow check' says where it looks", source.ErrNoLog)
	}
	fsys, err := newLogFS(ctx, &cfg.Source)
	if err != nil {
		return nil, err
	}
	options := source.Options{FS: fsys, SkipChecksums: !cfg.Source.Checks.Checksums, Resetlogs: db.Resetlogs, Log: log}
	return fileset.Open(ctx, paths, options)
}

// minPatience keeps a short archive-poll, chosen for latency, from turning every pause of a
// copy job into a failure.
const minPatience = 10 * time.Second

func followOptions(cfg *config.Source, db dict.Database, opts source.Options) follow.Options {
	const forever = 100 * 365 * 24 * time.Hour
	patience := time.Duration(min(float64(cfg.ArchivePoll)*float64(cfg.ArchiveTries), float64(forever)))
	format := cfg.LogArchiveFormat
	if format == "" {
		format = db.ArchiveFormat
	}
	var pathMapping []string
	for _, mapping := range cfg.PathMapping {
		pathMapping = append(pathMapping, mapping.From, mapping.To)
	}
	return follow.Options{
		Options:        opts,
		ArchiveOnly:    cfg.ArchiveOnly,
		PathMapping:    pathMapping,
		OnlineLogs:     cfg.OnlinePaths,
		ArchiveFolders: cfg.ArchivePaths,
		ArchiveFormat:  format,
		ReadSleep:      max(cfg.OnlinePoll, 100*time.Microsecond),
		VerifyDelay:    cfg.VerifyDelay,
		ArchiveSleep:   max(cfg.ArchivePoll, time.Millisecond),
		Patience:       max(patience, minPatience),
		Refresh:        max(cfg.Refresh, 100*time.Millisecond),
	}
}

// savedLayout is where the logs were when the dictionary was saved.
func savedLayout(db dict.Database) source.Layout {
	layout := source.Layout{Saved: true, Folders: archiveFolders(db)}
	for _, group := range db.OnlineRedo {
		layout.Online = append(layout.Online, group.Paths...)
	}
	return layout
}

// locationAttribute finds the folder in a destination written as for LOG_ARCHIVE_DEST_n.
var locationAttribute = regexp.MustCompile(`(?i)\bLOCATION\s*=\s*(?:"([^"]*)"|([^\s,]+))`)

func archiveFolders(db dict.Database) []string {
	var folders []string
	if db.RecoveryFileDest != "" {
		// Oracle spells the folder in capitals, however the name is spelled in the database.
		area := strings.TrimRight(db.RecoveryFileDest, `/\`)
		folders = append(folders, area+"/"+db.Context+"/archivelog")
		if upper := strings.ToUpper(db.Context); upper != db.Context {
			folders = append(folders, area+"/"+upper+"/archivelog")
		}
	}
	dest := db.ArchiveDest
	if match := locationAttribute.FindStringSubmatch(dest); match != nil {
		dest = match[1] + match[2]
	}
	if dest != "" && !strings.EqualFold(dest, "USE_DB_RECOVERY_FILE_DEST") {
		folders = append(folders, dest)
	}
	return folders
}

// WaitsOf returns the function that says what a source waits for, or nil if it never waits.
func WaitsOf(logs source.Source) func() []metrics.Wait {
	follower, ok := logs.(*follow.Follower)
	if !ok {
		return nil
	}
	return func() (waits []metrics.Wait) {
		for _, w := range follower.Waits() {
			waits = append(waits, metrics.Wait{
				Thread: w.At.Thread, Since: w.Since, Stalled: w.Stalled, Unarchived: w.Unarchived, Text: w.String(),
			})
		}
		return waits
	}
}
