package wiring

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"redoflow/internal/assemble"
	"redoflow/internal/catalog"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/memory"
	"redoflow/internal/pipeline"
	"redoflow/internal/snapshot"
	"redoflow/internal/tableread"
	"redoflow/internal/view"
)

// TableReaders connects to each container when its first table is read. It is safe for concurrent use.
type TableReaders struct {
	Config     *config.Config
	Containers []*view.Container
	Log        *slog.Logger

	mu       sync.Mutex
	catalogs map[int]*catalog.Catalog
}

// Open returns the reader of the container with an index. It does not wait for a database that is down.
func (r *TableReaders) Open(ctx context.Context, container int) (*tableread.Reader, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.catalogs[container] == nil {
		opened, err := r.connect(ctx, r.Containers[container])
		if err != nil {
			return nil, err
		}
		if r.catalogs == nil {
			r.catalogs = map[int]*catalog.Catalog{}
		}
		r.catalogs[container] = opened
	}
	return tableread.New(r.catalogs[container]), nil
}

func (r *TableReaders) connect(ctx context.Context, container *view.Container) (*catalog.Catalog, error) {
	cfg, facts := r.Config, container.Dictionary.Database()
	for _, narrowed := range PerContainer(r.Config) {
		if ContainerName(narrowed) == facts.ConName {
			cfg = narrowed
		}
	}
	opened, err := Connect(ctx, cfg, Login{Server: cfg.Snapshot.Server}, r.Log)
	if err != nil {
		return nil, err
	}
	opened.KeepSessions(cfg.Snapshot.Sessions)
	if err := checkReadsSource(ctx, cfg, opened, facts); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

// checkReadsSource refuses a connection whose tables are not those of a dictionary.
func checkReadsSource(ctx context.Context, cfg *config.Config, opened *catalog.Catalog, source dict.Database) error {
	if cfg.Snapshot.Server != "" {
		return opened.CheckFollows(ctx, source)
	}
	connected, err := opened.Outline(ctx)
	if err != nil {
		return err
	}
	return checkSameContainer(&connected, source)
}

// Close ends the connections.
func (r *TableReaders) Close() {
	for _, opened := range r.catalogs {
		opened.Close()
	}
}

// LostLogPolicy says when a run goes past a lost log by itself.
func LostLogPolicy(cfg *config.Config) pipeline.LostLogPolicy {
	// This gives a DBA who has been paged the time to restore the log, or to stop the run.
	const defaultWait = 15 * time.Minute
	wait := cfg.Snapshot.LostLogWait
	if !cfg.CanReadTables() || !cfg.Snapshot.Heal || wait == config.Forever {
		return pipeline.LostLogPolicy{}
	}
	policy := pipeline.LostLogPolicy{Wait: cmp.Or(time.Duration(wait), defaultWait)}
	// A folder of the user's own may yet be given a copy, of which the database knows nothing.
	policy.OnlyIfRestorable = wait == 0 && len(cfg.Source.ArchivePaths) == 0
	for i := range cfg.Targets {
		policy.Targets = append(policy.Targets, cfg.Targets[i].Name)
	}
	return policy
}

// SnapshotSettings says what a run copies. keys is nil without a wallet.
func SnapshotSettings(readers *TableReaders, keys assemble.Keys) snapshot.Settings {
	cfg := readers.Config
	if !cfg.CanReadTables() {
		return snapshot.Settings{}
	}
	open := func(ctx context.Context, container int) (snapshot.Reader, error) { return readers.Open(ctx, container) }
	settings := snapshot.Settings{
		Open: open, NewTables: cfg.CopiesNewTables(), Heal: cfg.Snapshot.Heal, FillsTargets: cfg.CopiesAtFirstStart(false),
		Sessions: cfg.Snapshot.Sessions, RowsPerSecond: cfg.Snapshot.RowsPerSecond, SpoolBytes: cfg.Snapshot.Spool.Bytes(),
		GarbageBytes: min(cfg.Memory.Max.Bytes()/16, 16*memory.MB),
	}
	settings.LogOn = func(ctx context.Context, container int) { _, _ = readers.Open(ctx, container) }
	if wallet, ok := keys.(*walletKeys); ok {
		settings.SpoolKey = wallet.spoolKey
	}
	return settings
}
