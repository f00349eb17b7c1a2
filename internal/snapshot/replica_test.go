package snapshot_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"redoflow/internal/oracle"
	"redoflow/internal/synth"
)

// message is a line of the JSON format.
type message struct {
	SCN     uint64 `json:"c_scn"`
	Index   uint64 `json:"c_idx"`
	Payload []struct {
		Op       string
		Snapshot bool
		Schema   struct{ Table string }
		SQL      string
		RowID    string `json:"rid"`
		Before   row
		After    row
	}
}

// row has the JSON text of each column.
type row map[string]json.RawMessage

// replica applies a stream as the plainest consumer would, which knows nothing of copies. In a table with
// an ID, an insert replaces the row with that ID, and a change to a missing row is ignored. In any other,
// rows are told apart by all their values, and a change that finds no row is an error.
type replica struct {
	tables map[string]map[string][]heldRow
	// copied counts the rows that came as a snapshot, by table.
	copied      map[string]int
	truncations int
	// ignoresDrops keeps the rows of a dropped partition.
	ignoresDrops bool
}

type heldRow struct {
	row
	segment uint32
}

func identityOf(r row) string {
	if id := r["ID"]; id != nil {
		return string(id)
	}
	return fmt.Sprintf("%s %s", r["A"], r["B"])
}

func fold(stream []byte, ignoresDrops bool) (*replica, error) {
	r := &replica{tables: map[string]map[string][]heldRow{}, copied: map[string]int{}, ignoresDrops: ignoresDrops}
	var last message
	inTransaction := false
	for line := range bytes.Lines(stream) {
		var m message
		if err := json.Unmarshal(line, &m); err != nil {
			return nil, err
		}
		op := m.Payload[0].Op
		if m.SCN < last.SCN || m.SCN == last.SCN && m.Index != last.Index+1 || inTransaction == (op == "begin" || op == "chkpt") {
			return nil, fmt.Errorf("out of place, after %d/%d: %.300s", last.SCN, last.Index, line)
		}
		last, inTransaction = m, op != "commit" && op != "chkpt"
		if err := r.apply(&m); err != nil {
			return nil, fmt.Errorf("%w: %.300s", err, line)
		}
	}
	return r, nil
}

func (r *replica) apply(m *message) error {
	e := &m.Payload[0]
	if r.tables[e.Schema.Table] == nil {
		r.tables[e.Schema.Table] = map[string][]heldRow{}
	}
	rows := r.tables[e.Schema.Table]
	id, _ := oracle.ParseRowID(e.RowID) // a row of an index-organized table has none
	held := heldRow{row{}, id.DataObj}
	if e.Snapshot {
		r.copied[e.Schema.Table]++
	}
	switch e.Op {
	case "ddl":
		r.applyDDL(rows, e.SQL)
		return nil
	case "u", "d":
		same := rows[identityOf(e.Before)]
		if len(same) == 0 && e.Before["ID"] == nil {
			return fmt.Errorf("no such row")
		}
		if len(same) == 0 {
			return nil
		}
		at := max(0, slices.IndexFunc(same, func(h heldRow) bool { return h.segment == id.DataObj }))
		held = same[at]
		rows[identityOf(e.Before)] = slices.Delete(same, at, at+1)
	}
	if e.Op == "c" || e.Op == "u" {
		maps.Copy(held.row, e.After)
		if held.row["ID"] != nil {
			delete(rows, identityOf(held.row))
		}
		rows[identityOf(held.row)] = append(rows[identityOf(held.row)], held)
	}
	return nil
}

func (r *replica) applyDDL(rows map[string][]heldRow, sql string) {
	if strings.HasPrefix(sql, "TRUNCATE") {
		r.truncations++
		clear(rows)
	}
	if _, name, drops := strings.Cut(sql, "DROP PARTITION P"); drops && !r.ignoresDrops {
		for key := range rows {
			rows[key] = slices.DeleteFunc(rows[key], func(h heldRow) bool { return fmt.Sprint(h.segment) == name })
		}
	}
}

// differences compares a table of numbers and ASCII text with the model's.
func (r *replica) differences(db *synth.DB, table *synth.Table) (lines []string) {
	counts := map[string]int{}
	columns := table.Columns()
	for _, want := range table.Rows() {
		var text strings.Builder
		for i, column := range columns {
			value := want.Values[i].String()
			if want.Values[i].Unavailable() {
				value = string(db.Content(want.Values[i]))
			}
			fmt.Fprintf(&text, "%s=%s ", column.Name, value)
		}
		counts[text.String()]++
	}
	for _, same := range r.tables[table.Name()] {
		for _, got := range same {
			var text strings.Builder
			for _, column := range columns {
				value := string(got.row[column.Name])
				if value == "" || value == "null" {
					value = "NULL"
				} else if value[0] == '"' {
					_ = json.Unmarshal(got.row[column.Name], &value)
				}
				fmt.Fprintf(&text, "%s=%s ", column.Name, value)
			}
			counts[text.String()]--
		}
	}
	for text, surplus := range counts {
		if surplus != 0 {
			lines = append(lines, fmt.Sprintf("%s: the source has %+d of %.150s", table.Name(), surplus, text))
		}
	}
	slices.Sort(lines)
	return lines
}

// wantEqual checks that the stream in a file folds to some tables of the model.
func (s *site) wantEqual(file string, tables ...*synth.Table) *replica {
	s.Helper()
	r, err := fold(s.output(file), strings.HasPrefix(file, blind))
	s.must(err)
	s.sim.Do(func() {
		for _, table := range tables {
			if lines := r.differences(s.db, table); len(lines) > 0 {
				s.Errorf("%s: %d rows differ:\n%s", file, len(lines), strings.Join(lines[:min(len(lines), 6)], "\n"))
			}
		}
	})
	return r
}
