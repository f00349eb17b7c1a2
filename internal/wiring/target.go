package wiring

import (
	"context"
	"log/slog"
	"runtime"

	"redoflow/internal/change"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/memory"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
	"redoflow/internal/sink/discard"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
)

// TargetSetup is what one of a configuration's targets is built from.
type TargetSetup struct {
	Config *config.Config
	Target *config.Target
	// FS holds the state folder, which must exist and be locked before the target is opened.
	FS vfs.FS
	// State is set when the target is built for a run.
	State   State
	Budget  memory.Budget
	Log     *slog.Logger
	Metrics *metrics.Run
}

// kind is what sets one kind of target apart.
type kind struct {
	// build returns the target, not yet open. ctx ends when the run is asked to stop.
	build func(ctx context.Context, s TargetSetup) (target.Target, error)
	// adjustView changes the view that the target's keys give, to suit what the kind can take.
	adjustView func(*config.Target, *view.Options)
	// review finds what about the tables would stop the target, and changes nothing. A fatal finding
	// refuses a first start. An error means that the receiver could not be asked.
	review func(ctx context.Context, s TargetSetup, tables []*change.Table) ([]dict.Finding, error)
	// gathers says that the target holds output beyond its batches, up to Budget.Gathered.
	gathers bool
}

func kindOf(t *config.Target) kind {
	switch t.Kind() {
	case config.KindFile:
		return messageKind(newFileTarget)
	case config.KindKafka:
		return messageKind(newKafkaTarget)
	case config.KindPostgres:
		return postgresKind
	case config.KindParquet:
		return kind{build: newParquetTarget, adjustView: adjustViewForParquet, review: reviewParquet, gathers: true}
	case config.KindNetwork, config.KindZeroMQ:
		return messageKind(newStreamTarget)
	}
	return messageKind(newDiscardTarget)
}

func newDiscardTarget(_ context.Context, s TargetSetup) (target.Target, error) {
	return s.Messages(discard.New(), ""), nil
}

// Build returns the target, not yet open. ctx ends when the run is asked to stop.
func (s TargetSetup) Build(ctx context.Context) (target.Target, error) {
	return kindOf(s.Target).build(ctx, s)
}

// Review finds what about the tables would stop the target. It changes nothing, and needs no FS, Budget
// or Metrics. An error means that the receiver could not be asked.
func (s TargetSetup) Review(ctx context.Context, tables []*change.Table) ([]dict.Finding, error) {
	return kindOf(s.Target).review(ctx, s, tables)
}

// handoverSCN returns that of the position which another program has left, or 0.
func (s TargetSetup) handoverSCN() oracle.SCN {
	handover, _ := Handover(s.Config) // its fault is reported where the start is worked out
	if handover == nil {
		return 0
	}
	return handover.SCN
}

// givenStartSCN returns start-scn, or 0 if the configuration has none.
func (s TargetSetup) givenStartSCN() oracle.SCN {
	if scn := s.Config.Source.StartSCN; scn != oracle.NoSCN {
		return max(scn, 1)
	}
	return 0
}

// Budget divides the configured memory among the stages and the targets.
func Budget(cfg *config.Config) memory.Budget {
	limits := memory.Limits{Max: cfg.Memory.Max.Bytes(), Swap: cfg.Memory.Swap.Bytes(), Targets: len(cfg.Targets)}
	for i := range cfg.Targets {
		if kindOf(&cfg.Targets[i]).gathers {
			limits.Gathering++
		}
	}
	if cfg.Workers == 0 {
		return limits.Divide(runtime.GOMAXPROCS(0))
	}
	return limits.Divide(cfg.Workers)
}
