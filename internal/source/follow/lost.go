package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"redoflow/internal/source"
	"redoflow/internal/source/logfile"
)

// This file tells a log that is lost from one that is only out of reach.

// ConfirmLoss looks again for a missing log, and returns the database's record of it. It returns an error
// if an outage, a path, a permission or a slow archiver could be why the log is not found.
func (f *Follower) ConfirmLoss(ctx context.Context, at source.Position) (source.LogRecord, error) {
	recorder, connected := f.lister.(source.Recorder)
	if !connected {
		return source.LogRecord{}, errors.New("there is no connection to the database")
	}
	record, err := recorder.RecordOf(ctx, at)
	if err != nil {
		return record, fmt.Errorf("the database cannot be asked about it: %s", logfile.FirstLine(err))
	}
	if record.Unarchived {
		return record, errors.New("the database has not archived it yet")
	}
	var recorded []string
	for _, name := range record.Names {
		recorded = append(recorded, mapPath(f.opts.PathMapping, name))
	}
	f.archives.distrustNames()
	_ = f.refresh(ctx, false) // the database has just answered, and the faults of the places are looked at below
	if err := f.checkPlaces(); err != nil {
		return record, err
	}
	for _, name := range slices.Concat(recorded, f.archives.names(at)) {
		if _, err := f.opts.FS.Stat(ctx, name); err == nil {
			return record, fmt.Errorf("its file %s is there, but could not be read", name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return record, fmt.Errorf("%s cannot be looked at", withFault(name, err))
		}
	}
	isLater := func(log *source.Log) bool { return log.Thread == at.Thread && log.Sequence > at.Sequence }
	// If the database has deleted the archives, no path can be what hides them.
	if record.Deleted && slices.ContainsFunc(f.onlineLogs(), isLater) || f.readsLaterArchive(ctx, at, recorded) {
		return record, ctx.Err()
	}
	return record, errors.New("no later archive of its thread can be read in the same place, so a mount or path-mapping may be wrong")
}

// checkPlaces returns a fault of the last look that may hide a log.
func (f *Follower) checkPlaces() error {
	_, _, faults := f.archives.places()
	for _, m := range f.online.known() {
		if m.listed && unreachable(m.err) {
			faults[m.name] = m.err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		// The database names folders that it has never used, and a file system's own is closed to users.
		isUnused := errors.Is(faults[name], fs.ErrNotExist) && !slices.Contains(f.opts.ArchiveFolders, name)
		if _, base := splitPath(name); !isUnused && base != "lost+found" {
			return fmt.Errorf("%s cannot be searched", withFault(name, faults[name]))
		}
	}
	return nil
}

// readsLaterArchive reports whether a later archive of a thread can be read now, where one of the recorded
// archives should be or in a folder that the user has named.
func (f *Follower) readsLaterArchive(ctx context.Context, at source.Position, recorded []string) bool {
	for _, name := range slices.Backward(f.archives.namesAfter(at)) {
		isBeside := func(other string) bool { return destinationOf(other) == destinationOf(name) }
		isWithin := func(folder string) bool { return strings.HasPrefix(path.Clean(name), path.Clean(folder)) }
		if len(recorded) > 0 && !slices.ContainsFunc(recorded, isBeside) && !slices.ContainsFunc(f.opts.ArchiveFolders, isWithin) {
			continue
		}
		candidate := logfile.Candidate{Name: name}
		candidate.Probe(ctx, f.opts.Options)
		if log := candidate.Log; log != nil && f.identity.owns(log) && log.Thread == at.Thread && log.Sequence > at.Sequence {
			return true
		}
	}
	return false
}

// dayFolder is the folder that a recovery area has for each day.
var dayFolder = regexp.MustCompile(`[/\\]\d{4}_\d\d_\d\d$`)

// destinationOf returns the archive destination in which a file lies.
func destinationOf(name string) string {
	dir, _ := splitPath(name)
	return dayFolder.ReplaceAllString(path.Clean(dir), "")
}

// namesAfter returns the files that may hold later logs of at's thread, in order.
func (a *archives) namesAfter(at source.Position) (names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	at.Sequence++
	for _, f := range a.from(at) {
		names = append(names, f.Name)
	}
	return names
}
