package catalog

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"redoflow/internal/dict"
	"redoflow/internal/oracle"
)

// LogGroup is a group of online or standby logs, with the log that it holds now.
type LogGroup struct {
	dict.RedoGroup
	Sequence uint32 // 0 if the group holds no log
	FirstSCN oracle.SCN
	Current  bool // its thread writes to it, or did when it stopped
}

// LogGroups lists the online logs, or those of a standby.
func (c *Catalog) LogGroups(ctx context.Context, standby bool) ([]LogGroup, error) {
	query, current := sqlOnlineLogs, "CURRENT"
	if standby {
		query, current = sqlStandbyLogs, "ACTIVE"
	}
	type member struct {
		LogGroup
		status, path string
	}
	members, err := collect(ctx, c, query, func(m *member) []any {
		return []any{&m.Thread, &m.Group, &m.Sequence, &m.status, &m.FirstSCN, &m.path}
	})
	var groups []LogGroup
	for _, m := range members {
		if len(groups) == 0 || groups[len(groups)-1].Group != m.Group {
			m.Current = m.status == current
			groups = append(groups, m.LogGroup)
		}
		group := &groups[len(groups)-1]
		group.Paths = append(group.Paths, m.path)
	}
	return groups, err
}

// ArchivedLog is one copy of an archived log.
type ArchivedLog struct {
	Thread            uint16
	Sequence          uint32
	FirstSCN, NextSCN oracle.SCN
	Name              string
}

// ArchivedLogs lists the copies on disk of an incarnation's logs, from a sequence on, in order.
// Thread 0 asks for every thread.
func (c *Catalog) ArchivedLogs(ctx context.Context, resetlogs uint32, thread uint16, from uint32) ([]ArchivedLog, error) {
	return collect(ctx, c, sqlArchivedLogs, func(l *ArchivedLog) []any {
		return []any{&l.Thread, &l.Sequence, &l.FirstSCN, &l.NextSCN, &l.Name}
	}, int64(resetlogs), int64(thread), int64(cmp.Or(thread, math.MaxUint16)), int64(from))
}

// ArchiveRecord is what the control file has on one copy of an archived log.
type ArchiveRecord struct {
	Sequence uint32
	// Name is empty once the copy has been deleted, and for a log that was cleared.
	Name string
	// AtStandby says that the copy was sent to a standby, and Deleted that the database has deleted it.
	AtStandby, Deleted bool
	// Backups counts RMAN's backups of it.
	Backups int
}

// ArchiveRecords returns the records of a log, or if it has none, those of the last earlier log that has.
func (c *Catalog) ArchiveRecords(ctx context.Context, resetlogs uint32, thread uint16, sequence uint32) ([]ArchiveRecord, error) {
	return collect(ctx, c, sqlArchiveRecords, func(r *ArchiveRecord) []any {
		return []any{&r.Sequence, text{&r.Name}, yes{&r.AtStandby}, yes{&r.Deleted}, &r.Backups}
	}, int64(resetlogs), int64(thread), int64(resetlogs), int64(thread), int64(sequence))
}

// Thread is a redo thread: there is one for each instance of a RAC database.
type Thread struct {
	Thread        uint16
	Open, Enabled bool
	Sequence      uint32 // of its current log
}

// Threads lists the threads. It returns none if the user may not see them. On a standby the answer
// has no meaning.
func (c *Catalog) Threads(ctx context.Context) ([]Thread, error) {
	type row struct {
		Thread
		status, enabled string
	}
	rows, err := collect(ctx, c, sqlThreads, func(r *row) []any { return []any{&r.Thread.Thread, &r.status, &r.enabled, &r.Sequence} })
	var threads []Thread
	for _, r := range rows {
		r.Open, r.Enabled = r.status == "OPEN", r.enabled != "DISABLED"
		threads = append(threads, r.Thread)
	}
	return threads, c.tolerate(err)
}

// LogsAt returns, for each thread that has logs, the start of the one that holds an SCN. It returns
// nil if one of them is gone.
func (c *Catalog) LogsAt(ctx context.Context, db *Database, scn oracle.SCN) ([]dict.ReadPosition, error) {
	threads, err := c.logsByThread(ctx, db)
	if err != nil {
		return nil, err
	}
	var positions []dict.ReadPosition
	for _, thread := range slices.Sorted(maps.Keys(threads)) {
		var holder ArchivedLog
		for _, log := range threads[thread] {
			if log.FirstSCN <= scn {
				holder = log
			}
		}
		if holder.NextSCN <= scn {
			return nil, nil
		}
		positions = append(positions, dict.ReadPosition{Thread: thread, Sequence: holder.Sequence})
	}
	return positions, nil
}
