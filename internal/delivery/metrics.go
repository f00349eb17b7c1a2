package delivery

import (
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/metrics"
	"redoflow/internal/tabledef"
)

// notedRow is a row that was left out, or whose table may have counters of its own.
type notedRow struct {
	table   *tabledef.Table
	op      change.Op
	skipped bool
}

var opNames = [...]string{change.Insert: "insert", change.Update: "update", change.Delete: "delete"}

func (n notedRow) key(names metrics.Names) metrics.Row {
	row := metrics.Row{Op: opNames[n.op], Skipped: n.skipped}
	if t := n.table; t != nil && (t.System && names.System || !t.System && names.Captured) {
		row.Owner, row.Table = strings.TrimSuffix(t.FullName(), "."+t.Name), t.Name
	}
	return row
}

// count adds a job's part to the metrics.
func (w *writer) count(j *job) {
	m, t := w.opts.Metrics, &j.totals
	m.Inserts.Add(t.rows[change.Insert])
	m.Updates.Add(t.rows[change.Update])
	m.Deletes.Add(t.rows[change.Delete])
	m.RowsCopied.Add(t.copied)
	m.Commits.Add(t.commits)
	m.SkippedCommits.Add(t.skipped)
	m.Truncates.Add(t.truncates)
	for _, command := range t.ddls {
		m.DDLs.Add(command, 1)
	}
	rest := t.rows
	for noted := t.noted; len(noted) > 0; {
		n := 1
		for n < len(noted) && noted[n] == noted[0] {
			n++
		}
		m.Rows.Add(noted[0].key(m.Names), uint64(n))
		if !noted[0].skipped {
			rest[noted[0].op] -= uint64(n)
		}
		noted = noted[n:]
	}
	for kind, n := range rest {
		m.Rows.Add(metrics.Row{Op: opNames[kind]}, n)
	}
}
