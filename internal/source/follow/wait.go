package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"redoflow/internal/source"
	"redoflow/internal/source/logfile"
	"redoflow/internal/source/logfs"
	"slices"
	"strings"
	"time"
)

// minSleep is the shortest pause between polls.
const minSleep = time.Millisecond

// Wait says what a thread's stream is waiting for.
type Wait struct {
	At     source.Position `json:"at"`
	Since  time.Time       `json:"since"`
	Reason string          `json:"reason"`
	// Stalled says that redo exists which cannot be read. Otherwise the database is only quiet, or
	// has not yet archived its current log.
	Stalled bool `json:"stalled"`
	// Missing says that the log is in none of the places, and that all of them could be searched.
	Missing bool `json:"missing,omitempty"`
	// Unarchived says that no online log shows whether the thread has written more.
	Unarchived bool `json:"unarchived"`
	// Looked has the places searched, each with its fault if it has one.
	Looked []string `json:"looked"`
}

func (w Wait) String() string {
	return fmt.Sprintf("thread %d, sequence %d, block %d: waiting for %v: %s; looked in: %s", w.At.Thread, w.At.Sequence,
		w.At.Block, time.Since(w.Since).Round(time.Second), w.Reason, strings.Join(w.Looked, "; "))
}

// Waits returns, by thread, the streams that are waiting now. It does no input or output.
func (f *Follower) Waits() []Wait {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Values(f.waits), func(a, b Wait) int { return cmp.Compare(a.At.Thread, b.At.Thread) })
}

func (f *Follower) setWait(s *stream, wait *Wait) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if wait == nil {
		delete(f.waits, s)
	} else {
		f.waits[s] = *wait
	}
}

// places describes where logs are looked for.
func (f *Follower) places() []string {
	var places []string
	for _, m := range f.online.known() {
		switch {
		case m.log != nil && f.identity.owns(m.log):
			places = append(places, fmt.Sprintf("%s (thread %d, sequence %d)", m.name, m.log.Thread, m.log.Sequence))
		case m.log != nil && m.listed:
			places = append(places, fmt.Sprintf("%s (of DBID %d, resetlogs id %d)", m.name, m.log.DBID, m.log.Resetlogs))
		case m.listed:
			places = append(places, withFault(m.name, m.err))
		}
	}
	roots, _, problems := f.archives.places()
	for _, root := range roots {
		places = append(places, withFault(root, problems[root]))
		delete(problems, root)
	}
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		places = append(places, withFault(name, problems[name]))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, fixed := f.lister.(source.Layout); !fixed {
		places = append(places, withFault("the database's list of archived logs", f.listerErr))
	} else if len(roots) == 0 {
		places = append(places, "no archive folder, as none is known")
	}
	return places
}

func withFault(place string, err error) string {
	if strings.HasPrefix(place, "+") && errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf(`%s (%s; logs in ASM need source.asm)`, place, logfile.FirstLine(err))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, logfs.ErrUnavailable) {
		err = pathErr.Err
	}
	if err == nil {
		return place
	}
	return fmt.Sprintf("%s (%s)", place, logfile.FirstLine(err))
}

// pause says why a stream cannot go on now.
type pause struct {
	reason   string
	stalled  bool
	missing  bool
	badBlock bool // the online log in use has a bad block, which may be half-written
}

// waiting is what a stream keeps about its present wait.
type waiting struct {
	pause
	since   time.Time
	looked  []string  // nil until the archives have been searched
	nextLog time.Time // when the wait is next logged
	warned  bool
}

// publish tells health checks of the wait, and the log too at growing intervals.
func (s *stream) publish(ctx context.Context) {
	w, f, now := &s.waiting, s.follower, time.Now()
	wait := Wait{At: s.at, Since: w.since, Reason: w.reason, Stalled: w.stalled, Missing: w.missing, Looked: w.looked}
	wait.Unarchived = s.file == nil && w.pause != pauseClosed
	if wait.Looked == nil && s.file != nil {
		wait.Looked = []string{s.file.Log.Name}
	}
	f.setWait(s, &wait)
	if now.Before(w.nextLog) {
		return
	}
	waited := now.Sub(w.since)
	w.nextLog = now.Add(min(waited, 30*f.opts.Refresh))
	level := slog.LevelInfo
	if w.stalled {
		level, w.warned = slog.LevelWarn, true
	} else if waited < 6*f.opts.Refresh {
		level = slog.LevelDebug
	}
	attrs := []any{"thread", s.at.Thread, "sequence", s.at.Sequence, "block", s.at.Block,
		"for", waited.Round(time.Second), "reason", w.reason, "looked", strings.Join(wait.Looked, "; ")}
	if w.stalled && s.file == nil {
		remedy := "Mend the permission, path or outage that keeps this process from reading the log, or restore it. "
		if w.missing {
			remedy = "Restore the log. "
		}
		attrs = append(attrs, "remedy", remedy+source.SkipRemedy)
	}
	f.opts.Log.Log(ctx, level, "waiting for redo", attrs...)
}

func (s *stream) endWait() {
	if s.waiting.since.IsZero() {
		return
	}
	if s.waiting.warned {
		s.follower.opts.Log.Info("redo is being read again", "thread", s.at.Thread, "sequence", s.at.Sequence,
			"waited", time.Since(s.waiting.since).Round(time.Second))
	}
	s.waiting = waiting{}
	s.follower.setWait(s, nil)
}

// sleep waits for an event or the next poll. Polls grow rarer the longer nothing has come, and are
// only a safety net while events have been seen to announce the writes.
func (s *stream) sleep(ctx context.Context) {
	opts, waited := &s.follower.opts, time.Since(s.waiting.since)
	timeout := time.Until(s.nextSearch)
	switch {
	case s.file != nil && s.announced:
		timeout = min(timeout, opts.ReadSleep)
	case opts.remote() && !opts.ArchiveOnly:
		timeout = min(timeout, opts.ReadSleep, 4*minSleep+waited/40) // each poll costs the other host too
	case s.file != nil:
		timeout = min(timeout, opts.ReadSleep, minSleep+waited/250)
	case !opts.ArchiveOnly:
		timeout = min(timeout, opts.ReadSleep, minSleep+waited/10)
	}
	s.woken = s.watcher.Wait(ctx, max(timeout, min(minSleep, opts.ReadSleep)))
	if s.woken && s.file == nil {
		s.nextSearch = time.Time{}
	}
}

// watch points the watcher at the online log being read, or else at the archive folders. It reports
// whether that is new, in which case a change may have slipped by before the watch began.
func (s *stream) watch() bool {
	var files, folders []string
	if s.file != nil {
		files = []string{s.file.Log.Name}
	} else {
		_, folders, _ = s.follower.archives.places()
	}
	names := append(files, folders...)
	slices.Sort(names)
	if slices.Equal(names, s.watched) {
		return false
	}
	s.watcher.Watch(files, folders)
	s.watched = names
	return true
}
