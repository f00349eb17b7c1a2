package snapshot_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"redoflow/dev/oraclesim"
	"redoflow/internal/capture"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/config/configtest"
	"redoflow/internal/metrics"
	"redoflow/internal/pipeline"
	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
	"redoflow/internal/vfs"
)

// site is a simulated database, and a capture of it that can be started, stopped and killed.
type site struct {
	*testing.T
	db  *synth.DB
	sim *oraclesim.Database
	dir string
	// settings are the lines of the configuration after its source.
	settings string
	// source has further keys of the source.
	source string
	log    lockedBuffer

	metrics *metrics.Run
	fs      *mortalFS
	stop    context.CancelFunc
	ended   chan error // nil while no capture runs
}

const oneTarget = "tables: [APP.*]\ntargets:\n  - file: DIR/out.jsonl\n"

// blind names a target that, like PostgreSQL, cannot remove the rows of a partition. Its file has that name too.
const (
	blind       = "blind"
	blindTarget = "  - {name: blind, file: DIR/blind.jsonl}\n"
)

func newSite(t *testing.T, opts synth.Options) *site {
	t.Parallel()
	opts.Dir, opts.Online, opts.Flashback, opts.NoAnswer = t.TempDir(), &synth.Online{}, true, true
	opts.LogBytes = 1 << 20
	s := &site{T: t, dir: t.TempDir(), settings: oneTarget}
	var err error
	s.db, err = synth.New(opts)
	s.must(err)
	t.Cleanup(func() { s.must(s.db.Close()) })
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v\n%s", err, s.log.tail())
	}
}

// serve starts the database. What was done before is in no log.
func (s *site) serve() {
	s.sim = oraclesim.StartTest(s, oraclesim.Options{Model: s.db})
	s.Cleanup(func() { _ = s.halt() })
}

// do changes the database, and writes the redo.
func (s *site) do(change func()) {
	s.Helper()
	var err error
	s.sim.Do(func() {
		change()
		s.db.Flush()
		err = s.db.Err()
	})
	s.must(err)
}

func (s *site) config() *config.Config {
	text := fmt.Sprintf("name: test\nstate: DIR/state\nmemory: {max: 128MB, swap-path: DIR}\nworkers: 2\n"+
		"source: {server: %q, user: %s, password: %s, direct-io: false, verify-delay: 0s, online-poll: 5ms, archive-poll: 20ms%s}\n%s",
		s.sim.Server(), oraclesim.User, oraclesim.Password, s.source, s.settings)
	return configtest.Parse(s, "%s", strings.ReplaceAll(text, "DIR", s.dir))
}

// start returns once the capture has chosen its start point, or has failed.
func (s *site) start() { <-s.startWithoutWaiting() }

// startWithoutWaiting returns a channel that is closed when start would return.
func (s *site) startWithoutWaiting() <-chan struct{} {
	cfg := s.config()
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.ended, s.metrics, s.fs = stop, make(chan error, 1), new(metrics.Run), &mortalFS{FS: vfs.OS}
	started := make(chan struct{})
	noteStart := sync.OnceFunc(func() { close(started) })
	env := capture.Env{Log: slog.New(slog.NewTextHandler(&s.log, nil)), Metrics: s.metrics, FS: s.fs}
	env.Starting = func(opts *pipeline.Options) {
		opts.Interval.Least = min(opts.Interval.Least, 200*time.Millisecond)
		for i := range opts.Targets {
			if events := &opts.Containers[0].Views[i].Events; opts.Targets[i].From.Name == blind {
				events.NoPartitionEvent, events.FillsDefaults = true, true
			}
		}
		noteStart()
	}
	ended := s.ended
	go func() {
		ended <- capture.Run(ctx, cfg, env)
		noteStart()
	}()
	return started
}

// halt stops the capture cleanly, and returns its result.
func (s *site) halt() error {
	if s.ended == nil {
		return nil
	}
	s.stop()
	return s.result()
}

// haltCleanly stops again if a stop has come while the run was starting over from a checkpoint.
func (s *site) haltCleanly() {
	err := s.halt()
	for errors.Is(err, capture.ErrUncleanStop) || isInjected(err) {
		s.start()
		time.Sleep(200 * time.Millisecond)
		err = s.halt()
	}
	s.must(err)
}

func (s *site) result() error {
	s.Helper()
	defer func() { s.ended = nil }()
	select {
	case err := <-s.ended:
		return err
	case <-time.After(patience):
		s.Fatalf("the capture does not end\n%s", s.log.tail())
		return nil
	}
}

// kill ends the capture as a signal would: nothing more of it reaches the disk.
func (s *site) kill() {
	s.checkRunning()
	s.fs.dead.Store(true)
	_ = s.halt()
}

func (s *site) checkRunning() {
	s.Helper()
	for len(s.ended) > 0 {
		if err := s.result(); !isInjected(err) {
			s.Fatalf("the capture has ended: %v\n%s", err, s.log.tail())
		}
		s.start()
	}
}

// isInjected reports whether a run has stopped because random faults hit one chunk several times in a row.
func isInjected(err error) bool {
	return err != nil && strings.Contains(err.Error(), "ORA-01555: as the test asked")
}

const patience = 2 * time.Minute

// await waits for something, while the database writes a little redo now and then, as an idle one does.
func (s *site) await(what string, isSo func() bool) {
	s.Helper()
	for began := time.Now(); !isSo(); time.Sleep(30 * time.Millisecond) {
		s.checkRunning()
		if time.Since(began) > patience {
			s.Fatalf("waiting in vain for %s; copying: %+v\n%s", what, s.metrics.Copying.Load(), s.log.tail())
		}
		s.do(s.db.Heartbeat)
	}
}

func (s *site) folder() checkpoint.Folder {
	return checkpoint.Folder{FS: vfs.OS, Dir: filepath.Join(s.dir, "state"), Name: "test"}
}

func (s *site) newest() *checkpoint.Checkpoint {
	saved, _, err := s.folder().Load()
	s.must(err)
	return saved[len(saved)-1]
}

// settle waits until a checkpoint has passed all redo so far, with nothing left to copy.
func (s *site) settle() {
	s.Helper()
	var now uint64
	s.do(func() {
		now = uint64(s.db.CurrentSCN())
		s.db.SwitchLog()
	})
	s.await("all copies to end", func() bool {
		c := s.newest()
		return uint64(c.Step.SCN) > now && len(c.Copies.Tables)+len(c.Copies.Stale) == 0 && !s.hasRequests()
	})
}

func (s *site) hasRequests() bool {
	requests, _ := filepath.Glob(filepath.Join(s.dir, "state", "*.request"))
	return len(requests) > 0
}

func (s *site) request(request snapshot.Request) *snapshot.Answer {
	s.Helper()
	ticket, err := snapshot.Submit(s.folder(), request)
	s.must(err)
	var answer *snapshot.Answer
	s.await("the answer", func() bool {
		answer, err = ticket.Answer()
		return answer != nil
	})
	s.must(err)
	return answer
}

func (s *site) output(name string) []byte {
	text, err := os.ReadFile(filepath.Join(s.dir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		s.must(err)
	}
	return text
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *lockedBuffer) tail() string {
	text := b.String()
	return text[max(0, len(text)-3000):]
}

// mortalFS changes nothing once it is dead.
type mortalFS struct {
	vfs.FS
	dead atomic.Bool
}

var errKilled = errors.New("killed")

func (m *mortalFS) ifAlive(do func() error) error {
	if m.dead.Load() {
		return errKilled
	}
	return do()
}

func (m *mortalFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	if m.dead.Load() {
		return nil, errKilled
	}
	file, err := m.FS.OpenFile(name, flag, perm)
	return mortalFile{file, m}, err
}

func (m *mortalFS) Rename(from, to string) error {
	return m.ifAlive(func() error { return m.FS.Rename(from, to) })
}

func (m *mortalFS) Remove(name string) error {
	return m.ifAlive(func() error { return m.FS.Remove(name) })
}

// A killed process loses nothing that it has written, so the tests spare the disk.
func (m *mortalFS) SyncDir(string) error { return m.ifAlive(func() error { return nil }) }

type mortalFile struct {
	vfs.File
	fs *mortalFS
}

func (f mortalFile) Sync() error { return f.fs.SyncDir("") }

func (f mortalFile) Write(p []byte) (int, error) {
	if f.fs.dead.Load() {
		return 0, errKilled
	}
	return f.File.Write(p)
}

func (f mortalFile) WriteAt(p []byte, offset int64) (int, error) {
	if f.fs.dead.Load() {
		return 0, errKilled
	}
	return f.File.WriteAt(p, offset)
}

func (f mortalFile) Truncate(size int64) error {
	return f.fs.ifAlive(func() error { return f.File.Truncate(size) })
}
