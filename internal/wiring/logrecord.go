package wiring

import (
	"context"

	"redoflow/internal/source"
)

// RecordOf implements source.Recorder.
func (l *catalogLister) RecordOf(ctx context.Context, at source.Position) (record source.LogRecord, err error) {
	copies, err := l.ArchiveRecords(ctx, l.resetlogs, at.Thread, at.Sequence)
	if err != nil || len(copies) == 0 {
		return record, err
	}
	if copies[0].Sequence != at.Sequence {
		return source.LogRecord{Unarchived: true}, nil
	}
	db, err := l.Outline(ctx)
	if err != nil {
		return record, err
	}
	restorable := db.Standby // its primary may have the log, or a backup of it
	record.Deleted = true
	for _, each := range copies {
		restorable = restorable || each.AtStandby || each.Backups > 0
		if each.AtStandby || each.Deleted {
			continue
		}
		record.Deleted = false
		if each.Name != "" {
			record.Names = append(record.Names, each.Name)
		}
	}
	record.Destroyed = record.Deleted && !restorable
	return record, nil
}
