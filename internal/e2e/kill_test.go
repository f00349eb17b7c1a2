//go:build unix

package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

var killCount = flag.Int("kills", 6, "how often to kill the real binary")

// process is a run of the real binary.
type process struct {
	*exec.Cmd
	t      *testing.T
	stderr bytes.Buffer // readable once ended is closed
	ended  chan struct{}
}

func startProcess(t *testing.T, stdout *os.File, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(args[0], args[1:]...), t: t, ended: make(chan struct{})}
	if p.Stderr = &p.stderr; stdout != nil {
		p.Stdout = stdout
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // ProcessState tells
		close(p.ended)
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill() // it may have ended
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// wantExit waits far longer than a stop takes, so that a busy machine fails no test.
func (p *process) wantExit(code int) string {
	p.t.Helper()
	began := time.Now()
	select {
	case <-p.ended:
	case <-time.After(time.Minute):
		p.kill()
	}
	if p.t.Logf("ended within %v", time.Since(began).Round(time.Millisecond)); p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%v, want exit status %d:\n%s", p.ProcessState, code, &p.stderr)
	}
	return p.stderr.String()
}

func (p *process) stop(signal os.Signal) {
	p.t.Helper()
	_ = p.Process.Signal(signal) // it may have ended
	p.wantExit(0)
}

func (p *process) await(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.kill()
			p.t.Fatalf("waited in vain for %s:\n%s", what, &p.stderr)
		}
	}
}

func TestRealBinary(t *testing.T) {
	testenv.SkipUnlessLong(t)
	binary := testenv.Program(t)
	for name, test := range map[string]func(*testing.T, string){
		"kill -9":                       testRandomKills,
		"kill -9 while compressing":     testKillsWhileCompressing,
		"locks, status and SIGINT":      testWhileRunning,
		"SIGTERM in a huge transaction": testStopInHugeTransaction,
		"SIGTERM with a blocked sink":   testStopWithBlockedSink,
		"a reader that dies":            testReaderOfPipeDies,
		"SIGTERM in a stalled start":    testStopInStalledStart,
		"SIGTERM as PID 1":              testStopAsProcessOne,
	} {
		t.Run(name, func(t *testing.T) { test(t, binary) })
	}
}

var leastMemory = synth.Edits{"memory.max-mb": 32, "memory.swap-mb": 4}

// Each process has a few transactions to deliver, so that the kills also fall on starts and checkpoints.
func testRandomKills(t *testing.T, binary string) {
	for kills, round := 0, uint64(0); kills < *killCount; round++ {
		load := []string{"mixed", "lob", "oltp"}[round%3]
		db := generateLoad(t, synth.Options{Seed: round, Threads: 1 + int(round%2), ShowDDL: true}, load, 6<<20)
		want, rng := newSite(t, db, nil).run(nil).output(), rand.New(rand.NewPCG(round, 9))
		s := newSite(t, db, leastMemory)
		s.configure(synth.Edits{"source.debug.stop-transactions": 1 + len(db.Answer().Transactions)/8})
		for life := 20 * time.Millisecond; len(s.output()) < len(want); {
			began, p := time.Now(), startProcess(t, nil, binary, "-f", s.Config)
			select {
			case <-p.ended:
				life = time.Since(began)
			case <-time.After(time.Duration(rng.Float64() * 1.5 * float64(life))):
				life += life / 8
			}
			if p.kill(); p.ProcessState.ExitCode() < 0 {
				kills++
			} else if !p.ProcessState.Success() {
				t.Fatalf("after %d kills: %v\n%s", kills, p.ProcessState, &p.stderr)
			}
			if !bytes.HasPrefix(want, s.output()) {
				t.Fatalf("after %d kills the output is no prefix of an undisturbed run's\n%s", kills, &p.stderr)
			}
		}
		s.run(nil).wantOutput(want)
		t.Logf("%s: %d kills so far", load, kills)
	}
}

func testKillsWhileCompressing(t *testing.T, binary string) {
	db := generateLoad(t, synth.Options{NoAnswer: true}, "lob", 16<<20)
	want, rng := newSite(t, db, nil).run(nil).output(), rand.New(rand.NewPCG(1, 9))
	zstdReader, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	s := newSite(t, db, synth.Edits{"target.writer.compression": "zstd"})
	for range *killCount {
		size, p := len(s.output()), startProcess(t, nil, binary, "-f", s.Config)
		p.await("more output", func() bool {
			info, err := os.Stat(s.Output)
			return err == nil && info.Size() > int64(size) || p.hasEnded()
		})
		time.Sleep(time.Duration(rng.IntN(3000)) * time.Microsecond)
		p.kill()
	}
	if got, err := zstdReader.DecodeAll(s.run(nil).output(), nil); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the file holds %d bytes and %v, want the %d of an undisturbed run", len(got), err, len(want))
	}
}

// follow starts the binary on a running database, and waits for a first transaction. That it arrives
// with nothing behind it shows that output is not held in a buffer (O2).
func follow(t *testing.T, command ...string) (*shop, *site, *process) {
	db := newShop(t, synth.Options{Online: &synth.Online{}, LogBytes: 1 << 20})
	s := newSite(t, db.DB, synth.Edits{"source.redo-verify-delay-us": 0})
	t.Cleanup(func() { s.must(db.Close()) })
	db.add(db.Session(), db.item, 1).Commit()
	db.Flush()
	p := startProcess(t, nil, append(command, "-f", s.Config)...)
	p.await("the first commit", func() bool { return bytes.Contains(s.output(), []byte(`"commit"`)) })
	return db, s, p
}

func testWhileRunning(t *testing.T, binary string) {
	db, s, p := follow(t, binary)
	pid := fmt.Sprint("process ", p.Process.Pid)
	s.says(startProcess(t, nil, binary, "-f", s.Config).wantExit(1), s.Config, "is locked by")
	other := filepath.Join(s.Dir, "other.json")
	text, err := os.ReadFile(s.Config)
	s.must(err)
	s.must(os.WriteFile(other, text, 0o600))
	s.says(startProcess(t, nil, binary, "-f", other).wantExit(1), s.State, pid)

	open := db.add(db.Session(), db.item, 2)
	db.Flush()
	p.await("status to show a transaction that no checkpoint has", func() bool {
		time.Sleep(50 * time.Millisecond)
		return len(s.status().Open) == 1
	})
	if status := s.status(); !status.Running || !strings.Contains(status.Process, pid) || status.Open[0].XID != open.XID() {
		t.Errorf("%+v", status)
	}
	p.stop(syscall.SIGINT)
	if status := s.status(); status.Running || len(status.Open) != 1 {
		t.Errorf("after a clean stop: %+v", status)
	}
}

func testStopInHugeTransaction(t *testing.T, binary string) {
	db := generateLoad(t, synth.Options{NoAnswer: true}, "huge", 24<<20)
	want := newSite(t, db, nil).run(nil).output()
	s := newSite(t, db, leastMemory)
	p := startProcess(t, nil, binary, "-f", s.Config)
	p.await("it to spill", func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "swap"))
		return err == nil
	})
	p.stop(syscall.SIGTERM)
	p = startProcess(t, nil, binary, "-f", s.Config)
	p.await("its first rows", func() bool {
		info, err := os.Stat(s.Output)
		return err == nil && info.Size() > 0
	})
	p.stop(syscall.SIGTERM)
	s.run(nil).wantOutput(want)
}

func testStopWithBlockedSink(t *testing.T, binary string) {
	s := newSite(t, generateLoad(t, synth.Options{}, "oltp", 2<<20), synth.Edits{"target.writer.output": nil, "state.stop-timeout-s": 1})
	r, w, err := os.Pipe()
	s.must(err)
	defer r.Close()
	p := startProcess(t, w, binary, "-f", s.Config)
	s.must(w.Close())
	_, err = r.Read(make([]byte, 1))
	s.must(err)
	s.must(p.Process.Signal(syscall.SIGTERM))
	s.says(p.wantExit(1), "stopped without a last checkpoint", "stop-timeout-s")
	if saved := s.checkpoints(); saved[len(saved)-1].Targets[0].Position.SCN != 0 {
		t.Errorf("the position %v was saved, but the receiver has taken one byte", saved[len(saved)-1].Targets[0].Position)
	}
}

// The whole output fits into the pipe, so no write fails.
func testReaderOfPipeDies(t *testing.T, binary string) {
	db := spanningShop(t)
	want := db.site(t).run(nil).output()
	s := db.site(t)
	s.configure(synth.Edits{"target.writer.output": nil})
	pipeTo := func(read func(*os.File), code int) string {
		r, w, err := os.Pipe()
		s.must(err)
		p := startProcess(t, w, binary, "-f", s.Config)
		s.must(w.Close())
		read(r)
		s.must(r.Close())
		return p.wantExit(code)
	}
	readOneByte := func(r *os.File) {
		_, err := r.Read(make([]byte, 1))
		s.must(err)
	}
	s.says(pipeTo(readOneByte, 1), "the reader of the output pipe has gone")
	for _, want := range [][]byte{want, nil} {
		pipeTo(func(r *os.File) {
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
				t.Errorf("the next reader got %d bytes and %v, want %d bytes", len(got), err, len(want))
			}
		}, 0)
	}
}

// A named pipe in the dictionary's place stands for a mount that does not answer.
func testStopInStalledStart(t *testing.T, binary string) {
	s := spanningShop(t).site(t)
	s.must(os.Remove(s.Checkpoint))
	if log, err := exec.Command("mkfifo", s.Checkpoint).CombinedOutput(); err != nil {
		t.Skipf("needs mkfifo: %v %s", err, log)
	}
	p := startProcess(t, nil, binary, "-f", s.Config)
	p.await("the output to be opened", func() bool {
		_, err := os.Stat(s.Output)
		return err == nil
	})
	p.stop(syscall.SIGTERM)
	s.says(p.stderr.String(), "stopping without waiting")
}

// O1: the kernel drops a signal to PID 1 unless there is a handler for it.
func testStopAsProcessOne(t *testing.T, binary string) {
	unshare := []string{"unshare", "--map-root-user", "--pid", "--fork", "--kill-child"}
	if log, err := exec.Command(unshare[0], append(unshare[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("needs a PID namespace: %v %s", err, log)
	}
	_, s, p := follow(t, append(unshare, binary)...)
	s.says(s.status().Process, "process 1 on")
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", p.Process.Pid))
	if err != nil {
		t.Skipf("cannot find the child: %v", err)
	}
	child, err := strconv.Atoi(strings.TrimSpace(string(children)))
	s.must(err)
	s.must(syscall.Kill(child, syscall.SIGTERM))
	s.says(p.wantExit(0), "stopped")
}
