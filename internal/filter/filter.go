// Package filter says which tables, columns and changes are captured.
package filter

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The two special values of a key or tag, which stand alone in their list.
const (
	PrimaryKey = "[pk]"
	AllColumns = "[all]"
)

// DefaultMask stands in for a masked value unless the rule names another text.
const DefaultMask = "***"

// Rule selects tables. Owner and Table are RE2 patterns that must match the whole name, letter case
// included. Column names are plain text, and case-sensitive too.
type Rule struct {
	// Container is a pattern for the pluggable database's name, or empty for any. See Filter.In.
	Container    string
	Owner, Table string
	// Written is the SQL name from which the patterns were made, or empty if the user wrote them.
	Written string
	// ProtectOnly makes a rule that drops and masks columns of the tables that others select, and selects none.
	ProtectOnly bool
	Key         []string // replaces the primary key
	Tag         []string // column names, PrimaryKey or AllColumns
	Condition   string   // see ParseCondition
	DropColumns []string
	MaskColumns []string
	Mask        string // DefaultMask if empty
	// InAdvance says that the table, or the columns that the rule drops or masks, need not exist yet.
	InAdvance bool `json:",omitempty"`
}

// String names the rule as the user wrote it.
func (r *Rule) String() string { return describe(r.Written, r.Owner, r.Table) }

// Protects reports whether the rule drops or masks any column.
func (r *Rule) Protects() bool { return len(r.DropColumns)+len(r.MaskColumns) > 0 }

// Exclusion takes tables out again, whichever rule selects them.
type Exclusion struct{ Container, Owner, Table, Written string }

// Error is a fault in one rule or exclusion.
type Error struct {
	Exclusion bool   // Index counts exclusions, not rules
	Index     int    // from 0
	Field     string // container, owner, table, key, tag, condition, drop-columns or mask-columns
	Err       error
}

func (e *Error) Error() string {
	kind := "rule"
	if e.Exclusion {
		kind = "exclusion"
	}
	return fmt.Sprintf("%s %d, %s: %v", kind, e.Index+1, e.Field, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Errors is every fault that Compile found.
type Errors []*Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, err := range e {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

// Filter is a compiled list of rules. It is safe for concurrent use.
type Filter struct {
	rules    []Rule
	selected []Names // one for each rule
	excluded []Names // one for each exclusion
}

// Compile checks rules and exclusions. Its error is of type Errors.
func Compile(rules []Rule, exclusions []Exclusion) (*Filter, error) {
	f := &Filter{rules: slices.Clone(rules)}
	var faults Errors
	check := func(at Error, field string, err error) {
		if err != nil {
			at.Field, at.Err = field, err
			faults = append(faults, &at)
		}
	}
	compile := func(at Error, container, owner, table, written string) Names {
		p := Names{written: written}
		var err error
		p.container, err = compilePattern(cmp.Or(container, ".*"))
		check(at, "container", err)
		p.owner, err = compilePattern(owner)
		check(at, "owner", err)
		p.table, err = compilePattern(table)
		check(at, "table", err)
		return p
	}
	for i := range f.rules {
		rule, at := &f.rules[i], Error{Index: i}
		f.selected = append(f.selected, compile(at, rule.Container, rule.Owner, rule.Table, rule.Written))
		check(at, "key", checkColumns(rule.Key, PrimaryKey))
		check(at, "tag", checkColumns(rule.Tag, PrimaryKey, AllColumns))
		if rule.Condition != "" {
			_, err := ParseCondition(rule.Condition)
			check(at, "condition", err)
		}
		check(at, "drop-columns", checkColumns(rule.DropColumns))
		check(at, "mask-columns", checkColumns(rule.MaskColumns))
		if slices.Equal(rule.Key, []string{PrimaryKey}) {
			rule.Key = nil
		}
		if rule.Mask == "" && len(rule.MaskColumns) > 0 {
			rule.Mask = DefaultMask
		}
	}
	for i, exclusion := range exclusions {
		at := Error{Exclusion: true, Index: i}
		f.excluded = append(f.excluded, compile(at, exclusion.Container, exclusion.Owner, exclusion.Table, exclusion.Written))
	}
	if faults != nil {
		return nil, faults
	}
	return f, nil
}

func checkColumns(names []string, special ...string) error {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		switch {
		case name == "":
			return errors.New("a column name is empty")
		case seen[name]:
			return fmt.Errorf("column %q is named twice", name)
		case (name == PrimaryKey || name == AllColumns) && !slices.Contains(special, name):
			return fmt.Errorf("%s cannot be used here: name the columns", name)
		case slices.Contains(special, name) && len(names) > 1:
			return fmt.Errorf("%s must stand alone", name)
		}
		seen[name] = true
	}
	return nil
}

// Literal returns the rule for one table, written OWNER.NAME as in SQL: a part is folded to upper
// case unless it is in double quotes. A bare * as the name stands for all of the owner's tables.
func Literal(name string) (Rule, error) {
	parts := literalName.FindStringSubmatch(name)
	if parts == nil {
		return Rule{}, fmt.Errorf(`%q is not a table name: write OWNER.NAME or OWNER.*, with double quotes around a part that has lower case`, name)
	}
	pattern := func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part[0] == '"':
			return regexp.QuoteMeta(part[1 : len(part)-1])
		}
		return regexp.QuoteMeta(strings.ToUpper(part))
	}
	return Rule{Owner: pattern(parts[1]), Table: pattern(parts[2])}, nil
}

var literalName = regexp.MustCompile(`^("[^"]+"|[^".]+)\.("[^"]+"|[^".]+)$`)

// In returns the rules and exclusions that hold in one container. The other methods take no account of
// containers. The name is empty outside a container database.
func (f *Filter) In(container string) *Filter {
	narrowed := new(Filter)
	for i, p := range f.selected {
		if p.container.MatchString(container) {
			narrowed.rules = append(narrowed.rules, f.rules[i])
			narrowed.selected = append(narrowed.selected, p)
		}
	}
	for _, p := range f.excluded {
		if p.container.MatchString(container) {
			narrowed.excluded = append(narrowed.excluded, p)
		}
	}
	return narrowed
}

// CheckContainers fails if a rule or an exclusion holds in none of the containers. In would drop it.
func (f *Filter) CheckContainers(captured []string) error {
	for _, p := range slices.Concat(f.selected, f.excluded) {
		if slices.ContainsFunc(captured, p.container.MatchString) {
			continue
		}
		remedy := "Correct the container's name, or leave it out. Captured: " + strings.Join(captured, ", ")
		if captured[0] == "" {
			remedy = "The dictionary is of no pluggable database: leave the container's name out"
		}
		return fmt.Errorf("the entry with %v is for container %q, which is not captured\n%s", p, p.container.text, remedy)
	}
	return nil
}

// Rules returns the rules in their order. The caller must not change them.
func (f *Filter) Rules() []Rule { return f.rules }

// Match returns the first rule that selects a table, or nil if none does or the table is excluded.
func (f *Filter) Match(owner, table string) *Rule {
	needsName := IsOracleMade(table)
	for i, p := range f.selected {
		if !f.rules[i].ProtectOnly && p.Match(owner, table) && (!needsName || p.table.spells(table)) {
			if f.Excludes(owner, table) {
				break
			}
			return &f.rules[i]
		}
	}
	return nil
}

// PassesOver reports whether a rule matches a table that is left out only because Oracle made it.
func (f *Filter) PassesOver(owner, table string) bool {
	if !IsOracleMade(table) || f.Match(owner, table) != nil || f.Excludes(owner, table) {
		return false
	}
	return slices.ContainsFunc(f.selected, func(p Names) bool { return p.Match(owner, table) })
}

// Excludes reports whether an exclusion matches a table.
func (f *Filter) Excludes(owner, table string) bool {
	return slices.ContainsFunc(f.excluded, func(p Names) bool { return p.Match(owner, table) })
}

// RuleMatches reports whether both patterns of rule i match, whatever other rules and exclusions say.
func (f *Filter) RuleMatches(i int, owner, table string) bool {
	return f.selected[i].Match(owner, table)
}

// RuleNames returns the patterns of rule i.
func (f *Filter) RuleNames(i int) Names { return f.selected[i] }

// Exclusions returns the patterns of the exclusions. The caller must not change them.
func (f *Filter) Exclusions() []Names { return f.excluded }

// Spells reports whether any rule or exclusion spells out a table's name.
func (f *Filter) Spells(table string) bool {
	spells := func(p Names) bool { return p.Spells(table) }
	return slices.ContainsFunc(f.selected, spells) || slices.ContainsFunc(f.excluded, spells)
}

// SelectsByName reports whether a rule that selects a table spells out its name.
func (f *Filter) SelectsByName(owner, table string) bool {
	for i, p := range f.selected {
		if !f.rules[i].ProtectOnly && p.Match(owner, table) && p.Spells(table) {
			return true
		}
	}
	return false
}

// RuleMatchesOwner reports whether the owner pattern of rule i matches.
func (f *Filter) RuleMatchesOwner(i int, owner string) bool {
	return f.selected[i].owner.MatchString(owner)
}

// RuleMatchesTable reports whether the table pattern of rule i matches.
func (f *Filter) RuleMatchesTable(i int, table string) bool {
	return f.selected[i].table.MatchString(table)
}

// MatchesOwner reports whether any rule could select a table of that owner.
func (f *Filter) MatchesOwner(owner string) bool {
	for i, p := range f.selected {
		if !f.rules[i].ProtectOnly && p.owner.MatchString(owner) {
			return true
		}
	}
	return false
}

// Selects reports whether a table is captured. With others set, so is one that no rule selects,
// unless an exclusion matches it or Oracle made it.
func (f *Filter) Selects(owner, table string, others bool) bool {
	return f.Match(owner, table) != nil || others && !f.Excludes(owner, table) && !IsOracleMade(table)
}

// Protecting returns the rules that drop or mask columns of a table with any of those names. They all
// count, not only the first that matches: a general rule must not lay bare what a later one hides.
// An owner that is not known could be anyone.
func (f *Filter) Protecting(owner string, ownerKnown bool, names []string) []*Rule {
	var rules []*Rule
	for i, p := range f.selected {
		ofOwner := !ownerKnown || p.owner.MatchString(owner)
		if f.rules[i].Protects() && ofOwner && slices.ContainsFunc(names, p.table.MatchString) {
			rules = append(rules, &f.rules[i])
		}
	}
	return rules
}

// ProtectedColumns returns the names that the rule drops or masks.
func (r *Rule) ProtectedColumns() []string { return slices.Concat(r.DropColumns, r.MaskColumns) }
