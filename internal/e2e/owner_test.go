package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"redoflow/internal/capture"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/oracle"
	"redoflow/internal/vfs"
)

// configIn returns a configuration that was loaded from a file, and writes the orders to an output.
func (s *cardShop) configIn(file string, logs int, output string) *config.Config {
	cfg := s.config(logs, "orders")
	cfg.Path = filepath.Join(s.run.Dir, file)
	cfg.Targets[0].File.Path = filepath.Join(s.run.Dir, output)
	s.must(os.WriteFile(cfg.Path, nil, 0o600))
	s.must(os.MkdirAll(filepath.Dir(cfg.Targets[0].File.Path), 0o700))
	return cfg
}

func (s *cardShop) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *cardShop) mustRun(cfg *config.Config) {
	s.t.Helper()
	s.must(s.foresee(cfg))
	s.must(capture.Run(s.t.Context(), cfg, capture.Env{}))
}

func TestASecondConfigurationIsRefusedTheState(t *testing.T) {
	s := newCardShop(t)
	s.mustRun(s.configIn("first.yaml", 2, "a"))
	second := s.configIn("second.yaml", 6, "b")
	s.expectForeseenRefusal(second, "first.yaml, which writes to")
	folder := checkpoint.Folder{FS: vfs.OS, Dir: s.run.State, Name: "SYNTH"}
	if capture.CheckNewConfiguration(second, folder) == nil || capture.CheckNewConfiguration(s.configIn("first.yaml", 6, "a"), folder) != nil {
		t.Error("init must refuse another output, and only that")
	}

	s.mustRun(s.configIn("copy.yaml", 4, "a"))
	s.must(os.Remove(filepath.Join(s.run.Dir, "copy.yaml")))
	s.mustRun(second)
	s.expect("a", rowsOf("ONp", 1, 4))
	s.expect("b", rowsOf("ONp", 5, 6))
}

func TestASecondConfigurationWithTheSameTargetIsRefused(t *testing.T) {
	s := newCardShop(t)
	s.mustRun(s.configIn("first.yaml", 2, "a"))
	for _, table := range []config.Table{
		{TableName: config.TableName{Name: "APP.CARDS"}},
		{TableName: config.TableName{Name: "APP.ORDERS"}, Mask: []config.Column{"ID"}},
	} {
		second := s.configIn("second.yaml", 6, "a")
		second.Targets[0].Tables = []config.Table{table}
		s.expectForeseenRefusal(second, "first.yaml, which takes other tables or columns")
		if capture.CheckNewConfiguration(second, checkpoint.Folder{FS: vfs.OS, Dir: s.run.State, Name: "SYNTH"}) == nil {
			t.Error("init would write the second file")
		}
	}
	s.mustRun(s.configIn("first.yaml", 6, "a"))
	s.expect("a", rowsOf("ONp", 1, 6))
}

func TestImportedFilesMayFollowEachOtherButNotTakeTurns(t *testing.T) {
	s := newCardShop(t)
	imported := func(file string, logs int, output string, table config.SQLName) *config.Config {
		cfg := s.configIn(file, logs, output)
		cfg.Imported, cfg.Targets[0].Tables = true, []config.Table{{TableName: config.TableName{Name: table}}}
		return cfg
	}
	s.mustRun(imported("first.json", 2, "a", "APP.ORDERS"))
	s.expectForeseenRefusal(imported("second.json", 4, "b", "APP.CARDS"), "first.json, which takes other tables")
	for logs := 3; logs <= 4; logs++ {
		s.mustRun(imported("second.json", logs, "a", "APP.CARDS"))
	}
	s.expectForeseenRefusal(imported("first.json", 6, "a", "APP.ORDERS"), "second.json, which takes other tables")
}

func TestTwoConfigurationsDoNotShareStdout(t *testing.T) {
	s := newCardShop(t)
	toStdout := func(file string) *config.Config {
		cfg := s.configIn(file, 2, "a")
		cfg.Targets[0].File.Path = ""
		return cfg
	}
	discarded, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	s.must(err)
	defer discarded.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = discarded
	s.mustRun(toStdout("first.yaml"))
	s.expectForeseenRefusal(toStdout("second.yaml"), "first.yaml, which has a reader of its own")
}

func TestAnOutputIsNotContinuedAfterAHole(t *testing.T) {
	for _, c := range []struct{ first, between, file string }{{"a", "b", "a"}, {"x/o", "y/o", "x/o"}, {"a%i", "b%i", "a0"}} {
		s := newCardShop(t)
		edited := func(logs int, output string) *config.Config {
			cfg := s.configIn("one.yaml", logs, output)
			cfg.Targets[0].File.MaxFileSize = config.MB
			return cfg
		}
		s.mustRun(edited(3, c.first))
		s.mustRun(edited(4, c.between))
		s.expectForeseenRefusal(edited(6, c.first), "have gone elsewhere")
		s.must(os.Rename(filepath.Join(s.run.Dir, c.file), filepath.Join(s.run.Dir, "old")))
		s.mustRun(edited(6, c.first))
		s.expect("old", rowsOf("ONp", 1, 3))
		s.expect(c.file, rowsOf("ONp", 5, 6))
	}
}

func TestAnOutputCanBeMovedWithItsPath(t *testing.T) {
	s := newCardShop(t)
	s.mustRun(s.configIn("one.yaml", 3, "a"))
	s.must(os.Rename(filepath.Join(s.run.Dir, "a"), filepath.Join(s.run.Dir, "b")))
	s.mustRun(s.configIn("one.yaml", 6, "b"))
	s.expect("b", rowsOf("ONp", 1, 6))
}

func TestALakeDoesNotReplaceAnotherTargetWithoutACopy(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders")
	lake := s.config(6, "orders")
	lake.Targets[0].Name, lake.Targets[0].File = "lake", nil
	lake.Targets[0].Parquet = &config.Parquet{Path: filepath.Join(s.run.Dir, "lake")}
	s.expectForeseenRefusal(lake, "would get only the commits after")
}

func TestALostStateFolderBesideItsOutput(t *testing.T) {
	s := newCardShop(t)
	s.mustRun(s.configIn("one.yaml", 3, "a"))
	for _, pattern := range []string{"*-redoflow-*", "*-output.json"} {
		paths, _ := filepath.Glob(filepath.Join(s.run.State, pattern))
		for _, path := range paths {
			s.must(os.Remove(path))
		}
	}
	again := s.configIn("one.yaml", 6, "a")
	s.expectForeseenRefusal(again, "would repeat or leave out")
	advised, _ := strconv.ParseUint(regexp.MustCompile(`start-scn to (\d+)`).FindStringSubmatch(s.foresee(again).Error())[1], 10, 64)
	again.Source.StartSCN = oracle.SCN(advised) - 1
	s.expectForeseenRefusal(again, "would repeat or leave out")
	again.Source.StartSCN++
	s.mustRun(again)
	s.expect("a", rowsOf("ONp", 1, 3)+" "+rowsOf("ONp", 3, 6))
}
