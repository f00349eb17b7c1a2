package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"redoflow/internal/cli"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink/stream"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

// served is a synthetic database, and a configuration that serves its logs to a client.
type served struct {
	t      *testing.T
	ctx    context.Context
	db     *synth.DB
	edits  synth.Edits
	run    synth.Run
	from   stream.Request
	writer string
	scheme string // before the address, for ZeroMQ
	// These belong to the latest start.
	address    string
	stop, wait func() error
}

func newServed(t *testing.T, writer, format, load string, size int64) *served {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	s := &served{t: t, ctx: ctx, scheme: map[string]string{"zeromq": "tcp://"}[writer]}
	var err error
	s.db, err = synth.Generate(synth.Options{Dir: t.TempDir(), Seed: 8, LogBytes: size / 8, NoAnswer: true}, load, size)
	s.must(err)
	s.from = stream.Request{SCN: new(s.db.StartSCN())}
	settings := map[string]any{"type": writer, "uri": s.scheme + "127.0.0.1:0"}
	s.writer, s.edits = writer, synth.Edits{"target.writer": settings, "source.reader.start-scn": nil, "log-level": 3}
	switch format {
	case "protobuf":
		s.edits["source.format.type"] = format
	case "debezium":
		s.edits["source.format"], settings["client"] = map[string]any{"type": "json"}, format
	}
	s.reset()
	return s
}

func (s *served) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// reset gives the next start a fresh state.
func (s *served) reset() {
	var err error
	s.run, err = s.db.NewRun(s.t.TempDir(), s.edits)
	s.must(err)
}

// serverLog keeps a run's log, and tells the address that it listens on.
type serverLog struct {
	mu      sync.Mutex
	text    bytes.Buffer
	address chan string
}

var loggedAddress = regexp.MustCompile(`waiting for a client.*?(127\.0\.0\.1:\d+)`)

func (l *serverLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found := loggedAddress.FindSubmatch(line); found != nil && len(l.address) == 0 {
		l.address <- string(found[1])
	}
	return l.text.Write(line)
}

func (s *served) start() {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.ctx)
	log, ended := &serverLog{address: make(chan string, 1)}, make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		if code := cli.Run(ctx, []string{"run", "-f", s.run.Config}, nil, io.Discard, log); code != 0 || s.ctx.Err() != nil {
			failure = fmt.Errorf("the server ended with %d (timed out: %t):\n%s", code, s.ctx.Err() != nil, &log.text)
		}
	}()
	wait := func() error { <-ended; return failure }
	stop := func() error { cancel(); return wait() }
	s.wait, s.stop = wait, stop
	s.t.Cleanup(func() { s.must(stop()) })
	select {
	case s.address = <-log.address:
	case <-ended:
		s.t.Fatalf("the server never listened: %v", failure)
	}
}

// follow reads up to limit messages after a position, or to the end if limit is negative.
func (s *served) follow(after message.Position, limit int, confirm func() bool) (bodies []string) {
	s.t.Helper()
	endpoint, err := stream.ParseEndpoint(s.scheme + s.address)
	s.must(err)
	client, err := stream.Dial(s.ctx, endpoint, nil, synth.DatabaseName)
	s.must(err)
	defer client.Close()
	s.must(client.Subscribe(s.from, after))
	for len(bodies) != limit {
		body, err := client.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		s.must(err)
		if bodies = append(bodies, string(body)); confirm() {
			_ = client.Confirm(s.position(string(body))) // Next reports a lost connection
		}
	}
	return bodies
}

func (s *served) position(body string) message.Position {
	s.t.Helper()
	at, err := stream.PositionOf([]byte(body))
	s.must(err)
	return at
}

func confirmAll() bool { return true }

// undisturbed returns the whole stream, and leaves a server waiting with a fresh state.
func (s *served) undisturbed() []string {
	s.t.Helper()
	s.start()
	all := s.follow(message.Position{}, -1, confirmAll)
	s.must(s.wait())
	if len(all) < 100 {
		s.t.Fatalf("only %d messages", len(all))
	}
	s.reset()
	s.start()
	return all
}

func (s *served) expect(got, want []string) {
	s.t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			s.t.Fatalf("message %d is\n%.300q, want\n%.300q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		s.t.Fatalf("got %d messages, want %d", len(got), len(want))
	}
}

func TestStreamCarriesWhatTheFileHolds(t *testing.T) {
	s := newServed(t, "network", "json", "lob", 4<<20)
	if code := cli.Run(s.ctx, []string{"run", "-f", s.db.Run.Config}, nil, io.Discard, t.Output()); code != 0 {
		t.Fatalf("exit %d", code)
	}
	want, err := os.ReadFile(s.db.Run.Output)
	s.must(err)
	s.start()
	var got bytes.Buffer
	args := []string{"tail", "--name", synth.DatabaseName, "--start-scn", fmt.Sprint(s.db.StartSCN()), s.address}
	if code := cli.Run(s.ctx, args, nil, &got, t.Output()); code != 0 || len(want) == 0 {
		t.Fatalf("exit %d; the file has %d bytes", code, len(want))
	}
	s.must(s.wait())
	s.expect(strings.Split(got.String(), "\n"), strings.Split(string(want), "\n"))
}

// The client leaves inside transactions (N1, P1), confirms seldom (N2), and forgets what it has
// confirmed (N5), while the server is restarted now and then.
func TestStreamSurvivesRandomDisconnects(t *testing.T) {
	t.Parallel()
	for format, writer := range map[string]string{"json": "network", "debezium": "network", "protobuf": "zeromq"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			s := newServed(t, writer, format, "oltp", 1<<20)
			want := s.undisturbed()
			rng := rand.New(rand.NewPCG(3, 4))
			step := len(want) / 20
			if testing.Short() {
				step *= 4
			}
			got := s.follow(message.Position{}, 1, confirmAll)
			for len(got)+step < len(want)*9/10 {
				got = append(got, s.follow(s.position(got[len(got)-1]), 1+rng.IntN(step), func() bool { return rng.IntN(20) == 0 })...)
				switch rng.IntN(6) {
				case 0:
					s.must(s.stop())
					s.start()
				case 1:
					got = got[:max(1, len(got)-rng.IntN(2*step))]
				}
			}
			s.expect(append(got, s.follow(s.position(got[len(got)-1]), -1, confirmAll)...), want)
			s.must(s.wait())
		})
	}
}

// The client holds OpenLogReplicator's position inside a transaction, of which it has confirmed more
// than it stored.
func TestStreamTakesOverAClientOfOpenLogReplicator(t *testing.T) {
	s := newServed(t, "network", "json", "oltp", 1<<20)
	all := s.undisturbed()
	s.must(s.stop())
	fifth := len(all) / 2
	for s.position(all[fifth]).Index != 5 {
		fifth++
	}
	want := all[fifth-4:]
	var begin struct{ SCN oracle.SCN }
	s.must(json.Unmarshal([]byte(want[0]), &begin))
	confirmed := fmt.Appendf(nil, `{"database":%q,"scn":%d,"idx":3,"resetlogs":0,"activation":0}`, synth.DatabaseName, begin.SCN)
	s.must(os.WriteFile(filepath.Join(s.run.State, synth.DatabaseName+"-chkpt.json"), confirmed, 0o600))
	s.start()
	got := s.follow(message.Position{SCN: begin.SCN, Index: 2}, -1, confirmAll)
	s.expect(got[max(0, len(got)-len(want)):], want)
}

// streamClient runs OpenLogReplicator's client, which never ends by itself, until it has logged
// that many messages.
func (s *served) streamClient(format, from string, count int) (logged []string) {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(testenv.OLR(s.t)), "StreamClient"),
		s.writer, s.scheme+s.address, synth.DatabaseName, format, from)
	stderr, err := cmd.StderrPipe()
	s.must(errors.Join(err, cmd.Start()))
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 1<<24)
	for len(logged) < count && lines.Scan() {
		if _, body, ok := strings.Cut(lines.Text(), " message: "); ok {
			logged = append(logged, body)
		} else if _, rest, ok := strings.Cut(lines.Text(), "code: 5, length: "); ok {
			length, _, _ := strings.Cut(rest, ",")
			logged = append(logged, length)
		} else if strings.Contains(lines.Text(), "ERROR") {
			s.t.Error(lines.Text())
		}
	}
	cancel()
	_ = cmd.Wait() // killed
	return logged
}

func TestStreamToOpenLogReplicatorsClient(t *testing.T) {
	if _, err := os.Stat(filepath.Join(filepath.Dir(testenv.OLR(t)), "StreamClient")); err != nil {
		t.Skipf("needs StreamClient beside $OLR: %v", err)
	}
	for _, writer := range []string{"network", "zeromq"} {
		for _, format := range []string{"json", "protobuf"} {
			t.Run(writer+" "+format, func(t *testing.T) {
				s := newServed(t, writer, format, "oltp", 2<<20)
				// It cannot spell an SCN of more than 32 bits, so it starts by time and goes on with "next".
				s.from = stream.Request{Time: new("2026-02-28 23:59:56")}
				want := s.undisturbed()
				middle := s.position(want[len(want)/2])
				if format == "protobuf" { // of which it logs only the length
					for i, body := range want {
						want[i] = strconv.Itoa(len(body))
					}
				}
				s.expect(s.streamClient(format, "time:"+*s.from.Time, len(want)), want)
				s.follow(middle, 0, nil) // moves the confirmed position there
				rest := want[len(want)/2+1:]
				s.expect(s.streamClient(format, "next", len(rest)), rest)
			})
		}
	}
}

func TestStreamToDebeziumsClient(t *testing.T) {
	jars := os.Getenv("DEBEZIUM_JARS")
	if jars == "" {
		t.Skip("needs Debezium's jars in $DEBEZIUM_JARS: scripts/kafka/test.sh fetches them")
	}
	operations := map[string]string{
		"begin": "BEGIN", "commit": "COMMIT", "c": "INSERT", "u": "UPDATE", "d": "DELETE", "ddl": "DDL", "chkpt": "CHECKPOINT",
	}
	operation := regexp.MustCompile(`"op":"(\w+)"`)
	for _, load := range []string{"types", "ddl"} {
		t.Run(load, func(t *testing.T) {
			s := newServed(t, "network", "debezium", load, 2<<20)
			want := s.undisturbed()
			for i, body := range want {
				at := s.position(body)
				want[i] = fmt.Sprint(at.SCN, at.Index, " ", operations[operation.FindStringSubmatch(body)[1]])
			}
			host, port, err := net.SplitHostPort(s.address)
			s.must(err)
			cmd := exec.CommandContext(s.ctx, "java", "-cp", filepath.Join(jars, "*"), filepath.Join("testdata", "debezium", "Driver.java"),
				host, port, synth.DatabaseName, fmt.Sprint(s.db.StartSCN()), fmt.Sprint(len(want)), fmt.Sprint(len(want)/7+1))
			cmd.Stderr = t.Output()
			out, err := cmd.Output()
			s.must(err)
			s.expect(strings.FieldsFunc(string(out), func(r rune) bool { return r == '\r' || r == '\n' }), want)
		})
	}
}
