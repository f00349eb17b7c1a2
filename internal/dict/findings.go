package dict

import (
	"errors"
	"fmt"
	"slices"
)

// Finding is something about the filter or a captured table that a user must know.
type Finding struct {
	Kind    string // one of the Finding constants
	Fatal   bool   // going on would lose changes, or give away what the filter hides
	Message string
	Remedy  string
}

// The kinds of finding.
const (
	FindingDictionary = "dictionary"
	FindingRule       = "filter-rule"
	FindingColumn     = "filter-column"
	FindingLogging    = "supplemental-logging"
	FindingStorage    = "storage"
	FindingType       = "column-type"
)

const exportAgain = "Export the dictionary again with 'redoflow schema' or export-dictionary.sql."

// Findings examines the filter and every captured table. It takes time in proportion to the dictionary.
func (d *Dictionary) Findings() []Finding {
	if len(d.rows.users.groups) == 0 {
		return nil
	}
	var findings []Finding
	if !d.followsDDL() {
		findings = append(findings, Finding{FindingDictionary, false,
			"the dictionary does not describe SYS.OBJ$, SYS.TAB$ and SYS.COL$, so DDL cannot be followed, and stops the run", exportAgain})
	}
	captured := d.captured()
	for _, names := range d.rows.former[d.rows.cols.key] {
		for _, name := range names {
			d.found[ruleColumn{anyRule, name}] = true
		}
	}
	for _, obj := range captured {
		d.noteProtected(obj)
	}
	for _, f := range d.options.Filters {
		for _, finding := range d.ruleFindings(f, captured) {
			if !slices.Contains(findings, finding) { // the targets' filters can share rules
				findings = append(findings, finding)
			}
		}
	}
	reported := map[ruleColumn]bool{}
	for _, obj := range captured {
		state := d.tables[obj]
		t := state.definition
		if t == nil {
			t = d.build(obj, &state.selection)
		}
		state.findings = d.tableFindings(t, state)
		findings = append(findings, state.findings...)
		findings = append(findings, d.unprotected(obj, reported)...)
		findings = append(findings, d.nearMisses(obj)...)
	}
	return findings
}

// MissesDDL reports whether the dictionary has users, and would not learn of DDL on their tables.
func (d *Dictionary) MissesDDL() bool { return len(d.rows.users.groups) > 0 && !d.followsDDL() }

func (d *Dictionary) followsDDL() bool {
	described := 0
	for _, state := range d.tables {
		if state.system && (state.name == "OBJ$" || state.name == "TAB$" || state.name == "COL$") {
			described++
		}
	}
	return described >= 3
}

// newFindings returns what DDL has brought about. Only a column left bare is fatal then: DDL can
// take several commits, and a stop between them could never be got past.
func (d *Dictionary) newFindings(before, after *tableState) (findings []Finding) {
	t := after.definition
	after.findings = d.tableFindings(t, after)
	for _, finding := range after.findings {
		if before == nil || !slices.Contains(before.findings, finding) {
			finding.Fatal = false
			findings = append(findings, finding)
		}
	}
	d.noteProtected(t.Obj)
	return slices.Concat(findings, d.unprotected(t.Obj, map[ruleColumn]bool{}), d.nearMisses(t.Obj))
}

// mostReported is how many findings of one kind are logged, or put into one error.
const mostReported = 20

// report logs the warnings and returns the fatal findings as an error.
func (d *Dictionary) report(findings []Finding) error {
	var fatal []error
	counts, left := map[string]int{}, 0
	for i, f := range findings {
		switch {
		case f.Fatal && len(fatal) < mostReported && slices.Contains(findings[:i], f): // each target's filter has found it
		case f.Fatal && len(fatal) < mostReported:
			fatal = append(fatal, fmt.Errorf("%s\n%s", f.Message, f.Remedy))
		case !f.Fatal && counts[f.Kind] < mostReported:
			counts[f.Kind]++
			d.options.Logger.Warn(f.Message, "remedy", f.Remedy)
		default:
			left++
		}
	}
	if left > 0 {
		d.options.Logger.Warn("more findings are not shown: 'redoflow check' lists them all", "count", left)
	}
	return errors.Join(fatal...)
}

// ruleColumn is a name that a rule drops or masks. The rule is given by its patterns, since several
// targets can have a copy of it.
type ruleColumn struct{ rule, name string }

// anyRule stands in for the rule of a name that a column once had.
const anyRule = ""

// noteProtected records which drop and mask names a table has.
func (d *Dictionary) noteProtected(obj uint32) {
	for _, rule := range d.tables[obj].protecting {
		names := rule.ProtectedColumns()
		for _, column := range d.rows.cols.groups[obj] {
			if slices.Contains(names, column.name) {
				d.found[ruleColumn{rule.String(), column.name}] = true
			}
		}
	}
}

// unprotected reports the drop and mask names of a table's rules that no table has ever had.
func (d *Dictionary) unprotected(obj uint32, reported map[ruleColumn]bool) (findings []Finding) {
	state := d.tables[obj]
	if len(d.rows.cols.groups[obj]) == 0 {
		return nil
	}
	for _, rule := range state.protecting {
		for _, name := range rule.ProtectedColumns() {
			key := ruleColumn{rule.String(), name}
			if d.found[key] || d.found[ruleColumn{anyRule, name}] || reported[key] {
				continue
			}
			// The tables that such a rule was written for need not be any target's.
			if rule.InAdvance || rule.ProtectOnly && d.anyTableHas(name) {
				d.found[key] = true
				continue
			}
			reported[key] = true
			findings = append(findings, Finding{FindingColumn, true,
				fmt.Sprintf("the filter rule with %s drops or masks column %q, but neither %s.%s nor any other of its tables has it", rule, name, state.owner, state.name),
				d.definition(obj).ColumnRemedy(name)})
		}
	}
	return findings
}

func (d *Dictionary) anyTableHas(column string) bool {
	for r := range d.rows.cols.all() {
		if r.name == column {
			return true
		}
	}
	return false
}
