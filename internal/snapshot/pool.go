package snapshot

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/tableread"
)

// pool is the sessions that read chunks, with what they share with the serial stage.
type pool struct {
	opts    *Options
	journal *journal
	running sync.WaitGroup
	ctx     context.Context
	alert   func()

	mu sync.Mutex
	// changed is closed and replaced when a session that waits may find work.
	changed chan struct{}
	tasks   []*task // in the order in which they are read
	byTable map[change.TableID]*task
	// waiting counts the tasks that wait for a load, or more.
	waiting int
	// readings are the chunks that have an SCN and have not been placed.
	readings []*reading

	// complete is the SCN up to which the stream has every commit, and idle says that it waits for redo.
	complete oracle.SCN
	idle     bool
	// started says that the sessions are running.
	started bool
	// notBefore keeps the sessions to their limit of rows.
	notBefore time.Time
	failed    error
	// ballast is never used. The driver leaves about a kilobyte of garbage for each row, and the collector runs
	// whenever the heap has doubled, which for a small one is all the time.
	ballast []byte
}

// reading is one chunk, from the choice of its SCN until it is placed.
type reading struct {
	task *task
	// ofStream says that its SCN is the stream's, and not the database's current one.
	ofStream bool
	cancel   context.CancelCauseFunc
	// done is closed when its session has finished with it. If it is then among the readings, it is ready.
	done  chan struct{}
	ready bool
	file  chunkFile
}

func newPool(opts *Options, j *journal) *pool {
	return &pool{opts: opts, journal: j, changed: make(chan struct{}), byTable: map[change.TableID]*task{}}
}

// start logs on for the first table while the stream catches up.
func (p *pool) start(ctx context.Context, alert func()) {
	p.ctx, p.alert = ctx, alert
	if len(p.tasks) > 0 && p.opts.LogOn != nil {
		container := p.tasks[0].container
		p.running.Go(func() { p.opts.LogOn(ctx, container) })
	}
}

func (p *pool) notify() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notifyLocked()
}

func (p *pool) notifyLocked() {
	close(p.changed)
	p.changed = make(chan struct{})
}

var (
	errReplanned = errors.New("the table's copy has been planned again")
	errTooSlow   = errors.New("a commit to the table has waited too long for a chunk")
)

// replace makes a task its table's own, in the place of any other.
func (p *pool) replace(k *task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.byTable[k.id]; old != nil {
		p.abandon(old)
		p.tasks[slices.Index(p.tasks, old)] = k
		k.lastChange = max(k.lastChange, old.lastChange)
	} else {
		p.tasks = append(p.tasks, k)
	}
	p.byTable[k.id] = k
	if k.waiting {
		p.waiting++
	}
	p.notifyLocked()
}

func (p *pool) remove(id change.TableID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.byTable[id]; old != nil {
		p.abandon(old)
		p.tasks = slices.DeleteFunc(p.tasks, func(k *task) bool { return k == old })
		delete(p.byTable, id)
	}
	if len(p.tasks) == 0 {
		p.ballast = nil
	}
}

// abandon drops the chunks of a task.
func (p *pool) abandon(k *task) {
	for _, r := range slices.Clone(p.readings) {
		if r.task == k {
			p.drop(r, errReplanned)
		}
	}
}

// drop takes a chunk out of the readings. If it is still being read, its session deletes the file.
func (p *pool) drop(r *reading, cause error) {
	p.readings = slices.DeleteFunc(p.readings, func(other *reading) bool { return other == r })
	r.cancel(cause)
	if r.ready {
		p.deleteFile(r)
	}
}

func (p *pool) deleteFile(r *reading) {
	if r.file.Name != "" {
		_ = p.opts.State.Files.Delete(r.file.Name) // the next run deletes what is left
	}
}

// discardAll deletes the chunks that were never placed, once the sessions have ended.
func (p *pool) discardAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.readings) > 0 {
		p.drop(p.readings[0], context.Canceled)
	}
}

func (p *pool) addRows(id change.TableID, rows []oracle.RowID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	k := p.byTable[id]
	k.rows = slices.Concat(withoutRows(k.rows, rows), rows)
	p.notifyLocked()
}

// steer notes how far the stream is, and reports whether some task waits for a load. The sessions start with the first task.
func (p *pool) steer(complete oracle.SCN, idle bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.complete, p.idle = complete, idle
	if !p.started && len(p.tasks) > 0 {
		p.started = true
		for range max(1, p.opts.Sessions) {
			p.running.Go(p.work)
		}
	}
	return p.waiting > 0
}

// release lets the tasks begin whose loads have ended.
func (p *pool) release(oldestOpen func(container int) oracle.SCN, lastCommit oracle.SCN) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = 0
	for _, k := range p.tasks {
		switch {
		case !k.waiting:
		case oldestOpen(k.container) <= k.waitsFor:
			p.waiting++
		default:
			k.waiting, k.lastChange = false, max(k.lastChange, k.waitsFor, lastCommit)
			p.notifyLocked()
		}
	}
}

// noteChange is told of a commit to some tables, and returns their chunks that must precede it.
func (p *pool) noteChange(tables []change.TableID, scn oracle.SCN) (earlier []*reading) {
	if len(tables) == 0 {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range tables {
		p.byTable[id].lastChange = max(p.byTable[id].lastChange, scn)
	}
	for _, r := range p.readings {
		if r.file.SCN < scn && slices.Contains(tables, r.task.id) {
			earlier = append(earlier, r)
		}
	}
	return earlier
}

// await waits until some chunks are ready or have failed. It drops those that take too long.
func (p *pool) await(ctx context.Context, readings []*reading) {
	began := time.Now()
	for _, r := range readings {
		p.mu.Lock()
		left := r.task.patience - time.Since(began)
		p.mu.Unlock()
		select {
		case <-r.done:
			continue
		case <-ctx.Done():
		case <-time.After(left):
		}
		p.mu.Lock()
		if !r.ready {
			p.drop(r, errTooSlow)
		}
		p.mu.Unlock()
	}
}

// takeReady returns entries for the chunks that have been read as of an SCN up to complete.
func (p *pool) takeReady(complete oracle.SCN) (entries []*entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.readings = slices.DeleteFunc(p.readings, func(r *reading) bool {
		if !r.ready || r.file.SCN > complete {
			return false
		}
		entries = append(entries, &entry{Table: r.task.id, Targets: r.task.targets, Chunk: &r.file})
		return true
	})
	return entries
}

func (p *pool) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

// reserve chooses the SCN of a chunk, and from then on has later commits to its table wait for it. It
// returns nil if the task has been replaced.
//
// An idle database may write no redo for a long time, so the stream would not come to its current SCN.
// The SCN that the stream has reached serves as well then, and its chunk need not wait.
func (p *pool) reserve(k *task, selection tableread.Selection, current oracle.SCN, cancel context.CancelCauseFunc) *reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byTable[k.id] != k {
		return nil
	}
	r := &reading{task: k, cancel: cancel, done: make(chan struct{})}
	r.file = chunkFile{Selection: selection, SCN: max(current, k.lastChange), WaitsFor: k.waitsFor, Columns: k.needs, Time: time.Now().Unix()}
	if p.idle && k.lastChange <= p.complete && k.refused < p.complete && p.complete < current {
		r.file.SCN, r.ofStream = p.complete, true
	}
	p.readings = append(p.readings, r)
	return r
}

// isSpoolFull reports whether the chunks on disk leave no room for another.
func (p *pool) isSpoolFull() bool {
	used := p.journal.usage()
	for _, r := range p.readings {
		if used.entries++; r.ready {
			used.bytes += r.file.Size
		}
	}
	return used.entries >= maxEntries || used.bytes > 0 && used.bytes >= p.opts.SpoolBytes
}

// claim waits for a task that has work, and marks it as being cut. It returns nil when the run ends.
func (p *pool) claim() *task {
	for p.ctx.Err() == nil {
		p.mu.Lock()
		now := time.Now()
		changed, next := p.changed, now.Add(time.Hour)
		if now.Before(p.notBefore) {
			next = p.notBefore
		} else if p.failed == nil && !p.isSpoolFull() {
			for _, k := range p.tasks {
				if k.waiting || k.cutting || len(k.ranges)+len(k.rows) == 0 {
					continue
				}
				if !now.Before(k.notBefore) {
					k.cutting = true
					p.mu.Unlock()
					return k
				}
				if k.notBefore.Before(next) {
					next = k.notBefore
				}
			}
		}
		p.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(next.Sub(now)):
		case <-p.ctx.Done():
		}
	}
	return nil
}
