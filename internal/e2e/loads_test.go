package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"redoflow/internal/cli"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

var (
	loadSeed   = flag.Uint64("load-seed", 0, "first seed of the generated loads")
	loadRounds = flag.Uint64("load-rounds", 1, "seeds to try for each generated load")
	loadKiB    = flag.Int64("load-kib", 1024, "size of each generated load")
)

// showAllColumns brings in the columns that OpenLogReplicator leaves out, and no further events.
var showAllColumns = synth.Edits{
	"source.format.show":             []string{"invisible-columns", "all-types", "old-lobs"},
	"source.format.json-number-type": 1,
}

// captureSynthetic runs redoflow on a database's logs with a fresh state.
func captureSynthetic(t *testing.T, db *synth.DB, edits synth.Edits) (run synth.Run, code int, stderr string) {
	t.Helper()
	run, err := db.NewRun(t.TempDir(), edits)
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	code = cli.Run(t.Context(), []string{"run", "-f", run.Config}, strings.NewReader(""), &log, &log)
	return run, code, log.String()
}

// expectAnswer captures a database's logs, and wants the model's answer at rising positions.
func expectAnswer(t *testing.T, db *synth.DB, edits synth.Edits, mode synth.Mode) (output []byte) {
	t.Helper()
	run, code, stderr := captureSynthetic(t, db, edits)
	if code != 0 {
		t.Fatalf("exit %d:\n%s", code, stderr[max(0, len(stderr)-1500):])
	}
	if err := db.Answer().CheckFile(run.Output, mode); err != nil {
		t.Fatal(err)
	}
	output, err := os.ReadFile(run.Output)
	if err != nil {
		t.Fatal(err)
	}
	var previous, next struct {
		SCN   uint64 `json:"c_scn"`
		Index uint64 `json:"c_idx"`
	}
	for line := range bytes.Lines(output) {
		if err := json.Unmarshal(line, &next); err != nil {
			t.Fatal(err)
		}
		if next.SCN < previous.SCN || next.SCN == previous.SCN && next.Index != previous.Index+1 || next.SCN > previous.SCN && next.Index != 1 {
			t.Fatalf("position %v follows %v", next, previous)
		}
		previous = next
	}
	return output
}

// forSeeds generates a load for each seed, on a layout that the seed chooses, and hands it to check.
func forSeeds(t *testing.T, load string, adjust func(*synth.Options), check func(*testing.T, *synth.DB)) {
	for seed := *loadSeed; seed < *loadSeed+*loadRounds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, uint64(len(load))<<8|uint64(load[0])))
			opt := synth.Options{
				Dir: t.TempDir(), Seed: seed, ShowDDL: r.IntN(2) == 0,
				Release:   synth.Releases()[r.IntN(len(synth.Releases()))],
				BigEndian: r.IntN(3) == 0, NonCDB: r.IntN(4) == 0, BlockSize: []int{512, 1024, 4096}[r.IntN(3)],
				Charset: []string{"AL32UTF8", "AL32UTF8", "WE8MSWIN1252", "WE8ISO8859P1", "ZHS16GBK", "JA16SJIS"}[r.IntN(6)],
			}
			adjust(&opt)
			t.Logf("%+v", opt)
			size := *loadKiB << 10
			if testing.Short() {
				size /= 2
			}
			db, err := synth.Generate(opt, load, size)
			if err != nil {
				t.Fatal(err)
			}
			check(t, db)
		})
	}
}

func expectEverything(t *testing.T, db *synth.DB) {
	if db.Answer().Changes() == 0 {
		t.Fatal("the load changed nothing")
	}
	expectAnswer(t, db, showAllColumns, synth.Everything)
}

func TestEveryLoad(t *testing.T) {
	t.Parallel()
	for _, load := range synth.Loads() {
		t.Run(load, func(t *testing.T) {
			t.Parallel()
			forSeeds(t, load, func(*synth.Options) {}, expectEverything)
		})
	}
}

func TestEveryReleaseInBothByteOrders(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	for _, release := range synth.Releases() {
		for _, big := range []bool{false, true} {
			t.Run(fmt.Sprint(release, " big-endian ", big), func(t *testing.T) {
				t.Parallel()
				forSeeds(t, "mixed", func(o *synth.Options) {
					o.Release, o.BigEndian, o.Seed = release, big, o.Seed<<32|uint64(release)
				}, expectEverything)
			})
		}
	}
}

func TestThreadsAreMergedInCommitOrder(t *testing.T) {
	t.Parallel()
	for _, load := range []string{"oltp", "ddl", "mixed"} {
		t.Run(load, func(t *testing.T) {
			t.Parallel()
			forSeeds(t, load, func(o *synth.Options) { o.Threads = 3 }, expectEverything)
		})
	}
}

func TestOutputDoesNotDependOnWorkersOrSpilling(t *testing.T) {
	t.Parallel()
	for _, load := range []string{"mixed", "rollbacks", "lob", "storage"} {
		t.Run(load, func(t *testing.T) {
			t.Parallel()
			forSeeds(t, load, func(*synth.Options) {}, func(t *testing.T, db *synth.DB) {
				one := expectAnswer(t, db, synth.Edits{"source.workers": 1}, synth.Exact)
				many := expectAnswer(t, db, synth.Edits{"source.workers": 5, "memory.max-mb": 32, "memory.swap-mb": 1, "memory.swap-path": t.TempDir()}, synth.Exact)
				if !bytes.Equal(one, many) {
					t.Error("the outputs differ")
				}
			})
		})
	}
}
