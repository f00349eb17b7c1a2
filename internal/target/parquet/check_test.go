package parquet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"redoflow/internal/preflight"
)

// check returns the findings of the command check about the target.
func (l *lake) check() string {
	var report strings.Builder
	preflight.Check(l.Context(), l.config(), func(step preflight.Step) {
		for _, f := range step.Findings {
			if step.Name == "sink" {
				fmt.Fprintf(&report, "fatal=%t %s %s\n", f.Fatal, f.Message, f.Remedy)
			}
		}
	})
	return report.String()
}

func (l *lake) wantFindings(parts ...string) {
	l.Helper()
	report := l.check()
	for _, part := range parts {
		if !strings.Contains(report, part) {
			l.Errorf("check does not say %q:\n%s", part, report)
		}
	}
	if len(parts) == 0 && report != "" {
		l.Errorf("check finds:\n%s", report)
	}
}

func TestCheck(t *testing.T) {
	l := twoLogs(t)
	l.wantFindings()
	if _, err := os.Stat(l.path); err == nil {
		t.Error("check has made the folder")
	}
	l.run().wantFindings()
	must(0, os.RemoveAll(filepath.Join(l.path, "_redoflow")))
	l.wantFindings("fatal=true", "has no _redoflow/manifest.json")
	l.newState()
	l.wantFindings("fatal=true", `holds "APP.ITEM"`)
}

func TestS3Check(t *testing.T) {
	p := newPrefix(t)
	l := p.aim(twoLogs(t))
	l.wantFindings()
	if left := must(os.ReadDir(p.download().path)); len(left) > 0 {
		t.Errorf("check has left %v", left)
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
	l.wantFindings("fatal=true", "Check the credentials")
}
