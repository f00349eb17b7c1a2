// Package follow is the source.Source that follows a running database through its online and archived logs.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"redoflow/internal/redo"
	"redoflow/internal/source"
	"redoflow/internal/source/locate"
	"redoflow/internal/source/logcopy"
	"redoflow/internal/source/logfs"
	"slices"
	"strings"
	"sync"
	"time"
)

// Options say how to follow a running database. Zero durations take the defaults given.
type Options struct {
	source.Options
	// ArchiveOnly never opens an online log.
	ArchiveOnly bool
	// PathMapping has pairs of prefixes: as the Lister gives them, then as FS knows them.
	PathMapping []string
	// OnlineLogs and ArchiveFolders are looked at besides what the Lister gives. They are not mapped.
	OnlineLogs, ArchiveFolders []string
	// ArchiveFormat is the database's LOG_ARCHIVE_FORMAT. Without it more headers are read at the start.
	ArchiveFormat string

	// ReadSleep is the longest pause at the end of an online log: 50 ms.
	ReadSleep time.Duration
	// VerifyDelay, if set, is how long blocks of an online log must stay the same to be believed.
	VerifyDelay time.Duration
	// ArchiveSleep is the longest pause between looks for an archive: 10 s.
	ArchiveSleep time.Duration
	// Patience is how long a faulty archive may stay unchanged before it is an error, and no longer
	// a copy in progress: 100 s.
	Patience time.Duration
	// Refresh is how often the Lister is asked again, and when a wait is first logged: 10 s.
	Refresh time.Duration
}

func (o Options) withDefaults() Options {
	o.Options = o.WithDefaults()
	o.ReadSleep = cmp.Or(o.ReadSleep, 50*time.Millisecond)
	o.ArchiveSleep = cmp.Or(o.ArchiveSleep, 10*time.Second)
	o.Patience = cmp.Or(o.Patience, 100*time.Second)
	o.Refresh = cmp.Or(o.Refresh, 10*time.Second)
	return o
}

func (o *Options) remote() bool {
	_, local := o.FS.(logfs.Local)
	return !local
}

// Follower is a Source that follows a running database through its online and archived logs.
// Nothing that can mend itself is an error: its streams wait, and Waits says for what.
type Follower struct {
	opts     Options
	lister   source.Lister
	identity identity
	online   onlineSet
	archives archives
	stop     context.CancelFunc
	stopped  sync.WaitGroup

	mu        sync.Mutex
	oldest    map[uint16]uint32 // sequence, by thread
	current   []source.Position // from the Layout
	listerErr error
	nextLook  time.Time        // for new threads
	waits     map[*stream]Wait // nil is the key of the wait for a first log
}

// Start starts following. It fails only if the Lister cannot say where the logs are. The
// Follower closes a Lister that can be closed.
func Start(ctx context.Context, lister source.Lister, opts Options) (*Follower, error) {
	f := &Follower{opts: opts.withDefaults(), lister: lister, oldest: map[uint16]uint32{}, waits: map[*stream]Wait{}}
	f.identity = identity{dbid: opts.DBID, resetlogs: opts.Resetlogs, newest: map[bool]*source.Log{}}
	f.online = onlineSet{opts: &f.opts}
	f.archives = archives{
		opts: &f.opts, lister: lister, identity: &f.identity, patterns: patternsFor(opts.ArchiveFormat),
		files: map[string]*archive{}, unread: map[string]*archive{}, problems: map[string]error{},
	}
	err := f.refresh(ctx, true)
	if roots, _, _ := f.archives.places(); err == nil && len(roots) == 0 && len(f.online.known()) == 0 {
		if _, fixed := lister.(source.Layout); fixed {
			err = fmt.Errorf("%w: no online log and no archive folder is known\n%s", source.ErrNoLog, noPlaceRemedy)
		}
	}
	if err != nil {
		_ = f.release()
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	f.stop = stop
	f.stopped.Go(func() { f.keepFresh(background) })
	return f, nil
}

const noPlaceRemedy = "Name the folder of the archived logs in source.archive-path, or correct source.path-mapping."

func (f *Follower) keepFresh(ctx context.Context) {
	failing := false
	for logfs.Sleep(ctx, f.opts.Refresh); ctx.Err() == nil; logfs.Sleep(ctx, f.opts.Refresh) {
		err := f.refresh(ctx, false)
		if err != nil && !failing && ctx.Err() == nil {
			f.opts.Log.Warn("cannot renew the list of logs; going on with the last one", "error", err)
		}
		failing = err != nil
	}
}

// refresh looks everywhere. Only with all does it ask the Lister for every archive.
func (f *Follower) refresh(ctx context.Context, all bool) error {
	err := f.updateLayout(ctx)
	f.online.findAdded(ctx)
	f.identity.seeOnline(f.online.probe(ctx, anyMember))
	f.identity.adoptNewest()
	if err == nil && (all || f.hasNewThread()) {
		err = f.archives.ask(ctx, source.Position{})
	}
	f.archives.scan(ctx)
	f.identity.adoptNewest()
	f.noteThreads(ctx)
	f.setListerErr(err)
	return cmp.Or(ctx.Err(), err)
}

func (f *Follower) setListerErr(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listerErr = err
}

func (f *Follower) updateLayout(ctx context.Context) error {
	layout, err := f.lister.Layout(ctx)
	if err != nil {
		return err
	}
	mapped := func(names, more []string) []string {
		all := slices.Clone(more)
		for _, name := range names {
			all = append(all, mapPath(f.opts.PathMapping, name))
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	f.identity.setPresent(layout.Resetlogs)
	if !f.opts.ArchiveOnly {
		f.online.setLayout(mapped(layout.Online, f.opts.OnlineLogs), layout.Saved)
	}
	f.archives.setRoots(mapped(layout.Folders, f.opts.ArchiveFolders))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current = layout.Current
	return nil
}

// onlineLogs returns our logs among the members, as last seen.
func (f *Follower) onlineLogs() []*source.Log {
	var logs []*source.Log
	for _, m := range f.online.known() {
		if m.log != nil && f.identity.owns(m.log) {
			logs = append(logs, m.log)
		}
	}
	return logs
}

// writing returns what the database says its threads are writing.
func (f *Follower) writing() []source.Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

func (f *Follower) hasNewThread() bool {
	seen := append(locate.Starts(f.onlineLogs()), f.writing()...)
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(seen, func(p source.Position) bool { return f.oldest[p.Thread] == 0 })
}

// noteThreads works out the oldest log of each thread. A thread once seen is never forgotten.
func (f *Follower) noteThreads(ctx context.Context) {
	oldest := map[uint16]uint32{}
	for _, p := range slices.Concat(locate.Starts(f.onlineLogs()), locate.Starts(f.archives.around(ctx, nil)), f.writing()) {
		oldest[p.Thread] = min(p.Sequence, cmp.Or(oldest[p.Thread], p.Sequence))
	}
	if ctx.Err() == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		maps.Copy(f.oldest, oldest)
	}
}

// Threads implements source.Source. Each call looks at the online logs that have never been used, so a
// thread that started before a batch was written is in the answer that follows the batch. Over a
// network it looks only as often as takes a tenth of the time.
func (f *Follower) Threads(ctx context.Context) ([]source.Position, error) {
	began := time.Now()
	f.mu.Lock()
	due := !began.Before(f.nextLook)
	f.mu.Unlock()
	if due {
		f.online.findAdded(ctx)
		f.online.probe(ctx, member.blank)
		if f.opts.remote() {
			f.mu.Lock()
			f.nextLook = time.Now().Add(min(9*time.Since(began), f.opts.Refresh))
			f.mu.Unlock()
		}
		if f.hasNewThread() {
			_ = f.refresh(ctx, true) // without the Lister, what the files show is still news
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var positions []source.Position
	for _, thread := range slices.Sorted(maps.Keys(f.oldest)) {
		positions = append(positions, source.Position{Thread: thread, Sequence: f.oldest[thread]})
	}
	return positions, ctx.Err()
}

// Open implements source.Source.
func (f *Follower) Open(ctx context.Context, from source.Position) (source.Stream, error) {
	from.Block = max(from.Block, redo.FirstBlock)
	err := f.refresh(ctx, true)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if oldest := f.OldestFrom(ctx, source.Position{Thread: from.Thread}); oldest == nil {
		if err := f.checkForeign(); err != nil && f.identity.successor() == nil {
			return nil, err
		}
	} else if err == nil && f.unavailable() == nil && oldest.Sequence > from.Sequence && len(f.archives.names(from)) == 0 {
		return nil, fmt.Errorf("thread %d, sequence %d, block %d: %w: the oldest log found is sequence %d, %s; looked in: %s\n%s %s",
			from.Thread, from.Sequence, from.Block, source.ErrNoLog, oldest.Sequence, oldest.Name,
			strings.Join(f.places(), "; "), redo.RestoreRemedy, "If it lies elsewhere, add its folder to source.archive-path.")
	}
	return f.OpenWaiting(ctx, from), nil
}

// OpenWaiting is for a log at which Open has failed with source.ErrNoLog. Its stream waits for that log.
func (f *Follower) OpenWaiting(ctx context.Context, from source.Position) source.Stream {
	from.Block = max(from.Block, redo.FirstBlock)
	return logcopy.Wrap(newStream(ctx, f, from), f.opts.Options)
}

// OldestFrom implements source.Source. It goes by what was last seen.
func (f *Follower) OldestFrom(ctx context.Context, at source.Position) *source.Log {
	oldest := f.archives.oldestFrom(ctx, at)
	for _, log := range f.onlineLogs() {
		if log.Thread == at.Thread && log.Sequence >= at.Sequence && (oldest == nil || log.Sequence < oldest.Sequence) {
			oldest = log
		}
	}
	return oldest
}

// Close implements source.Source. Streams are closed by their users.
func (f *Follower) Close() error {
	f.stop()
	f.stopped.Wait()
	return f.release()
}

func (f *Follower) release() error {
	err := f.opts.FS.Close()
	if closer, ok := f.lister.(io.Closer); ok {
		err = errors.Join(err, closer.Close())
	}
	return err
}
