package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"redoflow/internal/oracle"
	"redoflow/internal/words"
)

// Verdict is the answer of a comparison.
type Verdict string

// The verdicts. One difference outweighs any doubt.
const (
	Equal      Verdict = "equal"
	Different  Verdict = "different"
	CannotTell Verdict = "cannot-tell"
)

// Report is the result of a comparison, and the output of --json.
type Report struct {
	Version int     `json:"version"`
	Verdict Verdict `json:"verdict"`
	// SourceSCN is where the source stood at the end.
	SourceSCN       oracle.SCN    `json:"source_scn"`
	Tables          []TableResult `json:"tables"`
	DifferenceCount int64         `json:"difference_count"`
	Differences     []Difference  `json:"differences"`
	// BeforeRepair has what was found in the tables that were then repaired.
	BeforeRepair []Difference `json:"before_repair"`
	// Doubts keep the verdict from being Equal, and Notes do not.
	Doubts []string `json:"doubts"`
	Notes  []string `json:"notes"`
}

// TableResult counts rows, as of SCN. Rows are the source's.
type TableResult struct {
	Name    string     `json:"name"`
	Replica string     `json:"replica"`
	SCN     oracle.SCN `json:"scn"`
	Rows    int64      `json:"rows"`
	Missing int64      `json:"missing"`
	Extra   int64      `json:"extra"`
	Changed int64      `json:"changed"`
	// Replaced counts the values that are equal only as the settings replace them.
	Replaced int64   `json:"replaced_values"`
	Repair   *Repair `json:"repair,omitempty"`
}

func (t *TableResult) differences() int64 { return t.Missing + t.Extra + t.Changed }

// Repair is what was done to a table before its last comparison.
type Repair struct {
	Rows    int64  `json:"rows"`
	Failure string `json:"failure,omitempty"`
}

// The kinds of Difference. A row without a key that has a wrong value is one Missing and one Extra.
const (
	Missing = "missing"
	Extra   = "extra"
	Changed = "changed"
)

// Difference is one row.
type Difference struct {
	Table string    `json:"table"`
	Kind  string    `json:"kind"`
	Key   []KeyPart `json:"key,omitempty"`
	// RowID names a row without a key in the source, and Tuple one in the replica.
	RowID   string `json:"rowid,omitempty"`
	Tuple   string `json:"ctid,omitempty"`
	Columns []Cell `json:"columns,omitempty"`
}

// KeyPart is one column of a key.
type KeyPart struct {
	Column string `json:"column"`
	Value  string `json:"value"`
}

// Cell has the start of a column's value on each side. Nil is NULL, or a value that is not shown.
type Cell struct {
	Column  string  `json:"column"`
	Source  *string `json:"source"`
	Replica *string `json:"replica"`
	Masked  bool    `json:"masked,omitempty"`
	// Unfitting says that the replica's column cannot hold the source's value.
	Unfitting bool `json:"unfitting,omitempty"`
}

func newReport() *Report {
	return &Report{
		Version: 1, Tables: []TableResult{}, Differences: []Difference{}, BeforeRepair: []Difference{}, Doubts: []string{},
		Notes: []string{},
	}
}

// Failure returns the report of a comparison that ended in err.
func Failure(err error) *Report {
	r := newReport()
	r.Verdict, r.Doubts = CannotTell, []string{err.Error()}
	return r
}

// add takes in a table's last comparison, which a fault makes void.
func (r *Report) add(c *comparison, repair *Repair, fault error) {
	name := c.result.Name
	if fault != nil {
		r.Doubts = append(r.Doubts, name+" was not compared: "+Explain(fault))
		return
	}
	if repair != nil && c.result.differences() == 0 {
		repair.Failure = ""
	}
	c.result.Repair = repair
	r.Tables = append(r.Tables, c.result)
	r.DifferenceCount += c.result.differences()
	r.Differences = append(r.Differences, c.differences...)
	note := func(applies bool, format string, args ...any) {
		if applies {
			r.Notes = append(r.Notes, name+": "+fmt.Sprintf(format, args...))
		}
	}
	note(c.result.Replaced > 0, "the settings replace %s", words.Count(int(c.result.Replaced), "value"))
	note(c.isFiltered && c.result.differences() > 0, "its condition keeps some changes from the replica")
	if repair != nil {
		note(repair.Failure != "", "not repaired: %s", repair.Failure)
	}
}

func (r *Report) conclude() {
	switch {
	case r.DifferenceCount > 0:
		r.Verdict = Different
	case len(r.Doubts) > 0:
		r.Verdict = CannotTell
	default:
		r.Verdict = Equal
	}
}

// Printable quotes a text that a terminal would not show as it is.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// WriteSection writes a heading and its entries, if there are any. An entry's further lines are indented.
func WriteSection(out *strings.Builder, heading string, entries []string) {
	if len(entries) == 0 {
		return
	}
	fmt.Fprintf(out, "%s:\n", heading)
	for _, entry := range entries {
		indent := "  "
		for line := range strings.SplitSeq(entry, "\n") {
			fmt.Fprintf(out, "%s%s\n", indent, Printable(line))
			indent = "      "
		}
	}
	out.WriteString("\n")
}

// Text returns the report for a person.
func (r *Report) Text() string {
	var out strings.Builder
	if len(r.Tables) > 0 {
		w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "TABLE\tSCN\tROWS\tMISSING\tEXTRA\tCHANGED")
		for _, t := range r.Tables {
			fmt.Fprintf(w, "%s\t%v\t%d\t%d\t%d\t%d\n", Printable(t.Name), t.SCN, t.Rows, t.Missing, t.Extra, t.Changed)
		}
		fmt.Fprintln(w)
		_ = w.Flush() // a Builder does not fail
	}
	WriteSection(&out, "Found before the repair", spellDifferences(r.BeforeRepair))
	listed := spellDifferences(r.Differences)
	if more := r.DifferenceCount - int64(len(listed)); more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more; --max-differences 0 lists all", more))
	}
	WriteSection(&out, "Differences", listed)
	WriteSection(&out, "Notes", r.Notes)
	WriteSection(&out, "Doubts", r.Doubts)
	return out.String() + r.Summary() + "\n"
}

// Summary returns the verdict in a sentence or two.
func (r *Report) Summary() string {
	var rows, mended int64
	var scns []oracle.SCN
	for _, t := range r.Tables {
		rows += t.Rows
		scns = append(scns, t.SCN)
		if t.Repair != nil {
			mended += t.Repair.Rows
		}
	}
	summary := ""
	if mended > 0 {
		summary = fmt.Sprintf("Repaired %s. ", words.Count(int(mended), "row"))
	}
	switch r.Verdict {
	case Different:
		return summary + fmt.Sprintf("Different: %s.", words.Count(int(r.DifferenceCount), "row"))
	case CannotTell:
		return summary + fmt.Sprintf("Cannot tell: %s could not be compared.", words.Count(len(r.Doubts), "table"))
	}
	return summary + fmt.Sprintf("Equal: %s in %s, as of SCN %v. The source is now at SCN %v.",
		words.Count(int(rows), "row"), words.Count(len(r.Tables), "table"), slices.Min(scns), r.SourceSCN)
}

func spellDifferences(differences []Difference) (lines []string) {
	for _, d := range differences {
		line := Printable(d.Table) + " " + d.row()
		switch d.Kind {
		case Missing:
			line += ": missing in the replica"
		case Extra:
			line += ": only in the replica"
		}
		for _, cell := range d.Columns {
			line += "\n" + Printable(cell.Column) + ": " + cell.spell()
		}
		lines = append(lines, line)
	}
	return lines
}

func (d *Difference) row() string {
	switch {
	case d.RowID != "":
		return "ROWID " + d.RowID
	case d.Tuple != "":
		return "ctid " + d.Tuple
	case len(d.Key) == 0:
		return "(a row)"
	}
	var parts []string
	for _, part := range d.Key {
		parts = append(parts, Printable(part.Column)+"="+Printable(part.Value))
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func (c *Cell) spell() string {
	spell := func(value *string) string {
		if value == nil {
			return "NULL"
		}
		return strconv.Quote(*value)
	}
	switch {
	case c.Masked:
		return "it is masked, and the replica does not have just the mask or NULL, as the source would give"
	case c.Unfitting:
		return "the replica cannot hold the source's value, and has " + spell(c.Replica)
	case spell(c.Source) == spell(c.Replica):
		return "the values differ after " + spell(c.Source)
	}
	return "source " + spell(c.Source) + ", replica " + spell(c.Replica)
}
