package wiring

import (
	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/message"
	"redoflow/internal/snapshot"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
)

// AcceptedGaps returns the gaps that a configuration accepts.
func AcceptedGaps(cfg *config.Config) (accepted []change.Acceptance) {
	for _, each := range cfg.AcceptGaps {
		accepted = append(accepted, change.Acceptance{Kind: change.GapKind(each.Kind), Table: each.Table, Through: each.Through})
	}
	return accepted
}

// StartOf describes a start from a checkpoint to the target with an index.
func StartOf(
	cfg *config.Config, fsys vfs.FS, from *checkpoint.Checkpoint, containers []*view.Container, index int,
) reconcile.Start {
	name, tables := cfg.Targets[index].Name, view.TablesOf(containers, index)
	start := reconcile.Start{
		SCN: from.ReachedSCN(), Skipped: from.JustSkipped, Containers: map[uint16]reconcile.Container{},
		IsFirst:      len(from.Targets) == 0,
		Uncopied:     map[change.TableID]bool{},
		Requested:    snapshot.RequestedTruncations(checkpoint.Folder{FS: fsys, Dir: cfg.State.Path, Name: cfg.Name}, name, tables),
		AcceptedGaps: AcceptedGaps(cfg), ReportGaps: cfg.OnGap == config.OnGapReport,
	}
	if start.CanCopy = cfg.CanReadTables(); start.CanCopy {
		start.Heals, start.CopiesNewTables = cfg.Snapshot.Heal, cfg.Snapshot.Copy != config.CopyNever
	}
	for _, c := range containers {
		v := c.Views[index]
		start.Containers[c.Database.Container] = reconcile.Container{
			DefinedAt: c.Dictionary.SCN(),
			Selects:   func(owner, table string) bool { return v.Filter == nil || v.Filter.Selects(owner, table, v.Adaptive) },
		}
	}
	taken, isListed := from.Copies.Taken[name]
	part := from.Target(name)
	isAdded := part == nil && len(from.Targets) > 0 || part != nil && part.JoinedSCN != 0 && part.Position == (message.Position{})
	if start.CopiesNewTables && (isListed || isAdded || from.Copies.Initial) {
		for _, table := range tables {
			start.Uncopied[table.ID()] = true
		}
		for _, id := range taken {
			delete(start.Uncopied, id)
		}
	}
	return start
}
