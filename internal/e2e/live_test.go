package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"redoflow/internal/cli"
	"redoflow/internal/source/sftp/sftptest"
	"redoflow/internal/synth"
)

// liveCase is one way to follow a running database.
type liveCase struct {
	load              string
	threads           int
	sftp, archiveOnly bool
	verifyDelay       time.Duration
	edits             synth.Edits
	launch            launcher // default cli.Run
}

// launcher runs a command line until it ends or ctx does, and returns its exit code.
type launcher func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int

var liveCases = map[string]liveCase{
	"local":        {load: "oltp", threads: 1},
	"rac":          {load: "rollbacks", threads: 3},
	"sftp":         {load: "oltp", threads: 2, sftp: true},
	"archive-only": {load: "rollbacks", threads: 2, archiveOnly: true},
	"read-twice":   {load: "oltp", threads: 1, verifyDelay: 2 * time.Millisecond},
}

// liveRun is a running database with a capture beside it.
type liveRun struct {
	t      *testing.T
	random *rand.Rand
	load   *synth.Workload
	db     *synth.DB
	run    synth.Run
	server *sftptest.Server
	// stop ends the capture, and exited gets its exit code.
	stop   context.CancelFunc
	exited chan int
	stderr sharedLog
	launch launcher
	// faults counts what has been made to go wrong.
	faults map[string]int
}

func newLiveRun(t *testing.T, c liveCase, seed uint64) *liveRun {
	l := &liveRun{t: t, random: rand.New(rand.NewPCG(seed, 7)), launch: c.launch, faults: map[string]int{}}
	var err error
	l.load, err = synth.NewWorkload(synth.Options{
		Dir: t.TempDir(), Seed: seed, Threads: c.threads, LogBytes: 256 << 10, NoAnswer: true,
		BlockSize: []int{512, 1024, 4096}[seed%3], Online: &synth.Online{Groups: 2, Members: 2, LateArchiver: true},
	}, c.load)
	l.must(err)
	l.db = l.load.DB()
	edits := synth.Edits{
		"log-level": 2, "source.flags": 0, "source.redo-verify-delay-us": c.verifyDelay.Microseconds(),
		"source.arch-read-sleep-us": 20_000, "source.refresh-interval-us": 1_000_000,
	}
	maps.Copy(edits, c.edits)
	if c.archiveOnly {
		edits["source.flags"] = 1
	}
	if c.sftp {
		l.server = sftptest.New(t)
		login := l.server.Options
		edits["source.reader.sftp"] = map[string]any{"host": login.Address, "user": login.User, "key-file": login.KeyFile, "known-hosts": login.KnownHosts}
	}
	l.run, err = l.db.NewRun(t.TempDir(), edits)
	l.must(err)
	// A first start needs to see each thread's first log.
	l.db.SwitchLog()
	l.db.Archive()
	l.start()
	t.Cleanup(func() { l.halt() })
	return l
}

func (l *liveRun) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *liveRun) start() {
	if l.launch == nil {
		l.launch = cli.Run
	}
	ctx, stop := context.WithCancel(context.Background())
	exited := make(chan int, 1)
	l.stop, l.exited = stop, exited
	go func() { exited <- l.launch(ctx, []string{"-f", l.run.Config}, nil, io.Discard, &l.stderr) }()
}

func (l *liveRun) halt() {
	if l.exited == nil {
		return
	}
	l.stop()
	if code := <-l.exited; code != 0 || l.t.Failed() {
		l.t.Errorf("the capture ended with exit code %d:\n%s", code, &l.stderr)
	}
	l.exited = nil
}

// step lets the database work a little, and perhaps makes something go wrong.
func (l *liveRun) step(restarts bool) {
	for range l.random.IntN(12) {
		l.load.Step()
	}
	switch n := l.random.IntN(100); {
	case n < 10:
		l.faults["torn writes"]++
		l.db.FlushTorn()
	case n < 14:
		l.db.Heartbeat()
	case n < 17:
		// The ring goes round with no archiver, so the log being read is lost for now.
		l.faults["overwrites"]++
		for range 3 {
			l.load.Step()
			l.db.SwitchThread(1)
		}
	case n < 20:
		l.db.SwitchLog()
	case n < 26:
		l.faults["late archives"]++
		l.db.Archive()
	case n < 29 && l.server != nil:
		l.faults["dropped connections"]++
		l.server.Drop()
	case n >= 97 && restarts:
		l.faults["restarts"]++
		l.halt()
		l.start()
	default:
		l.db.Flush()
	}
	l.must(l.db.Err())
	if len(l.exited) > 0 {
		l.t.Fatal("the capture has ended by itself")
	}
}

// finish stops the database, and compares the output with that of a batch run over its archives.
func (l *liveRun) finish() {
	l.db.Heartbeat()
	l.must(l.db.Close())
	batch, err := l.db.NewRun(l.t.TempDir(), l.db.BatchEdits())
	l.must(err)
	var stderr bytes.Buffer
	if code := cli.Run(l.t.Context(), []string{"-f", batch.Config}, nil, io.Discard, &stderr); code != 0 {
		l.t.Fatalf("the batch run ended with exit code %d:\n%s", code, &stderr)
	}
	want, err := os.ReadFile(batch.Output)
	l.must(err)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && len(l.exited) == 0; time.Sleep(5 * time.Millisecond) {
		if info, err := os.Stat(l.run.Output); err == nil && info.Size() >= int64(len(want)) {
			break
		}
	}
	l.halt()
	got, err := os.ReadFile(l.run.Output)
	l.must(err)
	if len(want) == 0 || !bytes.Equal(got, want) {
		l.t.Fatalf("following gave %d bytes, which are not the batch run's %d:\n%s", len(got), len(want), &l.stderr)
	}
}

// With torn writes (A3), overwritten logs (A4), late archives, quiet threads (X10), dropped
// connections and restarts, following gives the bytes of a batch run. A seed fixes what the database
// does; how the reader's steps fall between is up to the scheduler. REDOFLOW_LIVE_SEEDS asks for more.
func TestFollowingGivesTheBytesOfABatchRun(t *testing.T) {
	t.Parallel()
	seeds, steps := uint64(1), 200
	if testing.Short() {
		steps = 50
	}
	if text := os.Getenv("REDOFLOW_LIVE_SEEDS"); text != "" {
		if _, err := fmt.Sscan(text, &seeds); err != nil {
			t.Fatal("REDOFLOW_LIVE_SEEDS:", err)
		}
	}
	for name, c := range liveCases {
		for seed := range seeds {
			t.Run(fmt.Sprintf("%s/seed-%d", name, seed), func(t *testing.T) {
				t.Parallel()
				l := newLiveRun(t, c, seed*7+uint64(len(name)))
				kinds := 4
				if c.sftp {
					kinds++
				}
				for step := 0; step < steps || len(l.faults) < kinds; step++ { // every kind, whatever the seed
					l.step(true)
					time.Sleep(time.Duration(l.random.IntN(3000)) * time.Microsecond)
				}
				l.finish()
			})
		}
	}
}

func TestFollowingFromBeforeTheOldestLogStops(t *testing.T) {
	db, err := synth.New(synth.Options{Dir: t.TempDir(), LogBytes: 256 << 10, Online: &synth.Online{Groups: 2, LateArchiver: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for range 3 {
		db.Heartbeat()
		db.SwitchLog()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	if code := cli.Run(ctx, []string{"-f", db.Run.Config}, nil, io.Discard, &stderr); code != 1 || !bytes.Contains(stderr.Bytes(), []byte("Restore the earlier logs")) {
		t.Errorf("exit code %d:\n%s", code, &stderr)
	}
}
