package proof

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"redoflow/dev/oraclesim"
	"redoflow/internal/cli"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

const scratchUser, scratchPassword = "scratch", "scr4tch-pw"

func TestMain(m *testing.M) {
	must(0, os.Setenv("REDOFLOW_SELFTEST_PASSWORD", scratchPassword))
	must(0, os.Setenv("REDOFLOW_LOGMINER_PASSWORD", oraclesim.Password))
	testenv.OverlapWaits()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a running database, with the configuration of an online reader.
type site struct {
	t     *testing.T
	model *synth.DB
	sim   *oraclesim.Database
	run   synth.Run
}

func newModel(t *testing.T, opts synth.Options) *synth.DB {
	opts.Dir, opts.Online = t.TempDir(), &synth.Online{}
	if opts.LogBytes == 0 {
		opts.LogBytes = 1 << 20
	}
	model := must(synth.New(opts))
	t.Cleanup(func() {
		if err := model.Close(); err != nil {
			t.Error(err)
		}
	})
	return model
}

func newSite(t *testing.T, model *synth.DB, edits synth.Edits) *site {
	s := &site{t: t, model: model, sim: oraclesim.StartTest(t, oraclesim.Options{Model: model})}
	s.configure(edits)
	return s
}

func (s *site) configure(edits synth.Edits) {
	all := synth.Edits{
		"source.reader.type": "online", "source.reader.server": s.sim.Server(), "source.reader.start-scn": nil,
		"source.reader.user": oraclesim.User, "source.reader.password": oraclesim.Password,
		"source.redo-verify-delay-us": 0, "source.redo-read-sleep-us": 2000,
	}
	for key, value := range edits {
		all[key] = value
	}
	s.sim.Do(func() { s.run = must(s.model.NewRun(s.t.TempDir(), all)) })
	must(0, os.RemoveAll(s.run.State))
}

// outcome is what a command left behind.
type outcome struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

// command runs redoflow with the site's configuration, which must write neither state nor output.
func (s *site) command(ctx context.Context, args ...string) outcome {
	s.t.Helper()
	o := redoflow(ctx, s.t, append(args, "-f", s.run.Config)...)
	if files := must(filepath.Glob(filepath.Join(s.run.Dir, "*"))); len(files) != 1 {
		s.t.Errorf("the command wrote beside its configuration: %v", files)
	}
	return o
}

func redoflow(ctx context.Context, t *testing.T, args ...string) outcome {
	var stdout, stderr strings.Builder
	code := cli.Run(ctx, args, strings.NewReader(""), &stdout, &stderr)
	return outcome{t, code, stdout.String(), stderr.String()}
}

// want requires an exit code, and some pieces of text in the output.
func (o outcome) want(code int, pieces ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("the exit code is %d, not %d\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	for _, piece := range pieces {
		if !strings.Contains(o.stdout+o.stderr, piece) {
			o.t.Errorf("the output lacks %q\n%s%s", piece, o.stdout, o.stderr)
		}
	}
	return o
}

func (o outcome) lacks(pieces ...string) {
	o.t.Helper()
	for _, piece := range pieces {
		if strings.Contains(o.stdout+o.stderr, piece) {
			o.t.Errorf("the output has %q\n%s%s", piece, o.stdout, o.stderr)
		}
	}
}
