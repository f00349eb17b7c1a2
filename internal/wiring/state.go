package wiring

import (
	"context"
	"log/slog"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/sink/kafka"
	"redoflow/internal/vfs"
)

// State is a run's state, which this process alone may change until it closes the Store.
type State struct {
	*checkpoint.Store
	// inKafka is nil for state on disk. Otherwise one Kafka target shares its transactional ID.
	inKafka *kafka.StateStore
}

// OpenState locks the state folder and reads the checkpoints. For state in Kafka it first takes
// over from any other process.
func OpenState(ctx context.Context, cfg *config.Config, fsys vfs.FS, log *slog.Logger) (State, error) {
	folder := checkpoint.Folder{FS: fsys, Dir: cfg.State.Path, Name: cfg.Name}
	keep := int(cfg.State.KeepCheckpoints)
	if cfg.State.Type != config.StateKafka {
		store, err := checkpoint.Open(folder, keep, log)
		return State{Store: store}, err
	}
	setup := TargetSetup{Config: cfg, Target: firstKafkaTarget(cfg), FS: fsys, Log: log}
	files, err := kafka.OpenStateStore(ctx, setup.KafkaOptions(), folder.Local())
	if err != nil {
		return State{}, err
	}
	store, err := checkpoint.OpenIn(files, folder, keep, log)
	return State{Store: store, inKafka: files}, err
}
