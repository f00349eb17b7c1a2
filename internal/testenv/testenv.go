// Package testenv finds what tests use from outside the repository, and skips them without it.
package testenv

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Root returns the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir := startDir
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatalf("no go.mod above %s", startDir)
		}
		dir = parent
	}
}

// startDir is taken before any test can change the working directory.
var startDir, _ = os.Getwd()

// Long reports whether simulations are to run at their full length, as they do in CI.
func Long() bool { return os.Getenv("REDOFLOW_LONG_TESTS") != "" && !testing.Short() }

// SkipUnlessLong skips a simulation that has no short form.
func SkipUnlessLong(t testing.TB) {
	t.Helper()
	if !Long() {
		t.Skip("a long simulation; set REDOFLOW_LONG_TESTS=1")
	}
}

// SkipIfShort skips a test that takes long under the race detector, where a shorter one runs the same goroutines.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
}

// Shared returns a path inside the reference data that lies beside the repository.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path := filepath.Join(append([]string{Root(t), "..", "shared"}, elem...)...)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("needs the reference data in ../shared: %v", err)
	}
	return path
}

// Program returns the path of redoflow, which the tests of all packages share: $REDOFLOW_PROGRAM, or else
// a build in the folder build/test.
func Program(t testing.TB) string {
	t.Helper()
	if program := os.Getenv("REDOFLOW_PROGRAM"); program != "" {
		return program
	}
	root := Root(t)
	program := filepath.Join(root, "build", "test", "redoflow")
	buildOnce.Do(func() { errBuild = build(root, program) })
	if errBuild != nil {
		t.Fatal(errBuild)
	}
	return program
}

var (
	buildOnce sync.Once
	errBuild  error
)

// build links the program unless it is up to date. Without the profile, it shares the packages that were
// compiled for the tests.
func build(root, program string) error {
	if err := os.MkdirAll(filepath.Dir(program), 0o777); err != nil {
		return err
	}
	lock := flock.New(program + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-pgo=off", "-o", program, "./cmd/redoflow")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// OLR returns the path of the OpenLogReplicator binary. Run it under a timeout.
func OLR(t testing.TB) string {
	t.Helper()
	path := os.Getenv("OLR")
	if path == "" {
		t.Skip("needs OpenLogReplicator as a peer: set OLR to the path of its binary")
	}
	return path
}

// ParquetPython returns the path of a Python that has DuckDB and PyArrow.
func ParquetPython(t testing.TB) string {
	t.Helper()
	path := os.Getenv("PARQUET_PYTHON")
	if path == "" {
		t.Skip("needs DuckDB and PyArrow: run scripts/parquet/test.sh")
	}
	return path
}

// S3Endpoint returns the URL of an S3 server on loopback, which takes the credentials in the environment.
func S3Endpoint(t testing.TB) string {
	t.Helper()
	endpoint := os.Getenv("TEST_S3_ENDPOINT")
	if endpoint == "" {
		t.Skip("needs an S3 server: run scripts/parquet/test.sh")
	}
	return endpoint
}

// OverlapWaits is for the TestMain of a package whose tests mostly wait, so that more run at once than there are
// cores. It leaves a short run alone, which the race detector slows.
func OverlapWaits() {
	const tests = 6
	flag.Parse()
	cores := runtime.GOMAXPROCS(0)
	parallel := flag.Lookup("test.parallel").Value
	if !testing.Short() && parallel.String() == strconv.Itoa(cores) {
		_ = parallel.Set(strconv.Itoa(max(tests, cores))) // it takes any number
	}
}
