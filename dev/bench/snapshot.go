package bench

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	_ "github.com/sijms/go-ora/v2" // for the bare loop

	"redoflow/dev/oraclesim"
	"redoflow/internal/checkpoint"
	"redoflow/internal/synth"
	"redoflow/internal/vfs"
)

// copiedTable is one table in the simulated database, which runs in this process.
type copiedTable struct {
	model *synth.DB
	sim   *oraclesim.Database
	rows  int
}

// snapshot copies a table to a JSON file, beside a loop that only fetches its rows with the driver.
func (s *session) snapshot(ctx context.Context) {
	const name, rowsPerMegabyte = "snapshot", 150
	if s.Prepare || !s.wants(name) {
		return
	}
	var report [][]string
	for _, rows := range []int{int(s.Megabytes) * rowsPerMegabyte, 10 * int(s.Megabytes) * rowsPerMegabyte} {
		lines, err := s.copyByTurns(ctx, rows)
		if err != nil {
			s.fail(name, err)
			return
		}
		report = append(report, lines...)
	}
	s.table("A table of the simulated database, copied to a JSON file",
		[]string{"Rows", "Reader", "Wall, s", "Rows/s", "Of the loop's rate", "Peak memory, MB"}, report)
}

func (s *session) copyByTurns(ctx context.Context, rows int) (report [][]string, err error) {
	table, err := newCopiedTable(filepath.Join(s.scratch, fmt.Sprint("logs-", rows)), rows)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, table.sim.Close(), table.model.Close()) }()
	sessions := []int{1, 4}
	var loops []usage
	copies := make([][]usage, len(sessions))
	for range s.Runs {
		runtime.GC() // of the simulator's heap, which would otherwise fall on one reader or the other
		took, err := table.fetch(ctx)
		if err != nil {
			return nil, err
		}
		loops = append(loops, usage{Wall: took})
		s.say("%-12s %d rows, bare loop: %6.2f s", "snapshot", table.rows, took.Seconds())
		for i, count := range sessions {
			runtime.GC()
			u, err := s.copyOnce(ctx, table, count)
			if err != nil {
				return nil, err
			}
			copies[i] = append(copies[i], u)
		}
	}
	line := func(reader string, runs []usage, memory string) []string {
		times := sampleOf(runs, wall)
		return []string{fmt.Sprint(rows), reader, times.spread(2), fmt.Sprintf("%.0f", float64(rows)/times.median()),
			fmt.Sprintf("%.0f %%", 100*ratio(loops, runs, wall)), memory}
	}
	report = append(report, line("A bare go-ora loop", loops, ""))
	for i, count := range sessions {
		report = append(report, line(fmt.Sprint("redoflow, `sessions: ", count, "`"), copies[i], sampleOf(copies[i], peak).spread(0)))
	}
	return report, nil
}

func newCopiedTable(dir string, rows int) (*copiedTable, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	model, err := synth.New(synth.Options{Dir: dir, Online: &synth.Online{}, LogBytes: 1 << 20, Flashback: true, NoAnswer: true})
	if err != nil {
		return nil, err
	}
	table := model.CreateTable(synth.TableSpec{Name: "ORDERS", Logging: synth.LogKey, Columns: []synth.Column{
		{Name: "ID", Type: synth.Number, Key: true}, {Name: "CUSTOMER", Type: synth.Number}, {Name: "TOTAL", Type: synth.Number},
		{Name: "PLACED", Type: synth.Date}, {Name: "STATUS", Type: synth.Varchar2}, {Name: "NOTE", Type: synth.Varchar2},
	}})
	session, note := model.Session(), strings.Repeat("Leave it at the door. ", 5)
	for id := range rows {
		session.Insert(table, id, id%9973, fmt.Sprintf("%d.%02d", id%5000, id%100), time.Unix(1.7e9+int64(id), 0).UTC(), "SHIPPED", note)
		if id%1000 == 0 {
			session.Commit()
		}
	}
	session.Commit()
	sim, err := oraclesim.Start(oraclesim.Options{Model: model})
	return &copiedTable{model, sim, rows}, err
}

// bareLoop is the mode of a process that runs fetchAll.
const bareLoop = "bare-loop"

// fetch times the bare loop in a process of its own, where it does not pay for the simulator's heap.
func (t *copiedTable) fetch(ctx context.Context) (time.Duration, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	var scn int64
	t.sim.Do(func() { scn = int64(t.model.SCN()) })
	cmd := exec.CommandContext(ctx, self, strings.TrimPrefix(t.sim.Server(), "//"), fmt.Sprint(scn))
	cmd.Env, cmd.Stderr = append(os.Environ(), meterVariable+"="+bareLoop, "GOGC=800"), os.Stderr // its heap is so small that it would collect all the time
	out, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("the bare loop: %w", err)
	}
	var count int
	var took time.Duration
	if _, err := fmt.Sscan(string(out), &count, &took); err != nil || count != t.rows {
		return 0, errors.Join(err, fmt.Errorf("the loop has fetched %d rows of %d", count, t.rows))
	}
	return took, nil
}

// fetchAll reads every row in one query, with as many in a round trip as redoflow, and does nothing with them.
// Its arguments are the server and the SCN. It prints the number of rows, and the nanoseconds taken.
func fetchAll(args []string) error {
	const query = "SELECT t.ID, t.CUSTOMER, t.TOTAL, t.PLACED, t.STATUS, t.NOTE FROM APP.ORDERS AS OF SCN :scn t"
	scn, err := strconv.ParseInt(args[1], 10, 64)
	if err != nil {
		return err
	}
	db, err := sql.Open("oracle", fmt.Sprintf("oracle://%s:%s@%s?PREFETCH_ROWS=1000", oraclesim.User, oraclesim.Password, args[0]))
	if err != nil {
		return err
	}
	defer db.Close()
	began := time.Now()
	rows, err := db.Query(query, sql.Named("scn", scn))
	if err != nil {
		return err
	}
	defer rows.Close()
	var v [6]any
	count := 0
	for ; err == nil && rows.Next(); count++ {
		err = rows.Scan(&v[0], &v[1], &v[2], &v[3], &v[4], &v[5])
	}
	fmt.Println(count, time.Since(began).Nanoseconds())
	return errors.Join(err, rows.Err())
}

const copyConfig = `name: bench
state: state
log: warning
source: {server: %q, user: %s, password: %s, direct-io: false}
snapshot: {sessions: %d}
tables: [APP.ORDERS]
targets:
  - file: out.jsonl
debug: {stop-log-switches: 1}
`

// copyOnce times a first run from its first checkpoint to the last write of its output.
func (s *session) copyOnce(ctx context.Context, table *copiedTable, sessions int) (u usage, err error) {
	dir, err := os.MkdirTemp(s.scratch, "copy-")
	if err != nil {
		return u, err
	}
	defer os.RemoveAll(dir)
	text := fmt.Appendf(nil, copyConfig, table.sim.Server(), oraclesim.User, oraclesim.Password, sessions)
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), text, 0o600); err != nil {
		return u, err
	}
	running, ended := context.WithTimeout(ctx, 10*time.Minute)
	started := make(chan time.Time)
	go func() {
		started <- table.endAfterCopy(running, checkpoint.Folder{FS: vfs.OS, Dir: filepath.Join(dir, "state"), Name: "bench"})
	}()
	u, err = measureCommand(running, s.ours, dir, false, "run", "-f", "config.yaml")
	ended()
	began := <-started
	if err != nil {
		return u, err
	}
	output, err := os.Stat(filepath.Join(dir, "out.jsonl"))
	if err != nil {
		return u, err
	}
	u.Wall = output.ModTime().Sub(began)
	s.say("%-12s %d rows, %d sessions: %6.2f s, %6.2f s of CPU, %4d MB", "snapshot", table.rows, sessions,
		u.Wall.Seconds(), u.CPU.Seconds(), u.PeakBytes/megabyte)
	return u, table.checkCopy(filepath.Join(dir, "out.jsonl"))
}

// endAfterCopy ends a run by a log switch once it has nothing left to copy. It returns the time of its first checkpoint.
func (t *copiedTable) endAfterCopy(ctx context.Context, state checkpoint.Folder) (began time.Time) {
	for pause := 5 * time.Millisecond; ctx.Err() == nil; time.Sleep(pause) {
		saved, _, err := state.Load()
		if err != nil || len(saved) == 0 {
			continue
		}
		if began.IsZero() {
			began, pause = time.Now(), 500*time.Millisecond // looking takes CPU from the copy
		}
		if left := &saved[len(saved)-1].Copies; !left.Initial && len(left.Tables) == 0 {
			t.sim.Do(t.model.SwitchLog)
			break
		}
	}
	return began
}

func (t *copiedTable) checkCopy(path string) error {
	output, err := os.Open(path)
	if err != nil {
		return err
	}
	defer output.Close()
	count, lines := 0, bufio.NewScanner(output)
	for lines.Scan() {
		count += bytes.Count(lines.Bytes(), []byte(`"snapshot":true`))
	}
	if count != t.rows {
		return errors.Join(lines.Err(), fmt.Errorf("%d rows of %d were copied", count, t.rows))
	}
	return nil
}
