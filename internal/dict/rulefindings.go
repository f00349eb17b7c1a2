package dict

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"redoflow/internal/filter"
)

// MissingOwners returns the users that the filter selects and whose tables f was made without. If f
// has only some users, that includes the owner patterns that match none and were not asked for.
func (f *File) MissingOwners(selecting *filter.Filter) (owners []string) {
	if f.rows == nil || selecting == nil {
		return nil
	}
	users := slices.Collect(f.rows.users.all())
	for _, user := range users {
		if bool(user.single) && !user.isOracle() && selecting.MatchesOwner(user.name) {
			owners = append(owners, user.name)
		}
	}
	if f.AllUsers || len(f.Owners) == 0 {
		return owners
	}
	for i, rule := range selecting.Rules() {
		matches := func(user *userRow) bool { return selecting.RuleMatchesOwner(i, user.name) }
		if !rule.ProtectOnly && !slices.Contains(f.Owners, rule.Owner) && !slices.Contains(owners, rule.Owner) &&
			!slices.ContainsFunc(users, matches) && filter.PatternHint(rule.Owner) == "" {
			owners = append(owners, rule.Owner)
		}
	}
	return owners
}

func (d *Dictionary) ruleFindings(f *filter.Filter, captured []uint32) (findings []Finding) {
	used := map[*filter.Rule]bool{}
	for _, obj := range captured {
		state := d.tables[obj]
		if !slices.Contains(state.filters, f) {
			continue
		}
		used[f.Match(state.owner, state.name)] = true
		for _, rule := range state.protecting {
			used[rule] = true
		}
	}
	if len(f.Rules()) == 0 && !d.options.Adaptive {
		findings = append(findings, Finding{FindingRule, false,
			"the filter has no rule, so no table is captured", "List the tables to capture."})
	}
	missing := d.file.MissingOwners(f)
	for _, owner := range missing {
		findings = append(findings, Finding{FindingDictionary, !d.options.Adaptive,
			fmt.Sprintf("the filter selects tables of %s, but the dictionary was made without that owner", owner), exportAgain})
	}
	for i := range f.Rules() {
		rule := &f.Rules()[i]
		if slices.Contains(missing, rule.Owner) || d.options.Adaptive {
			continue
		}
		if slip := d.slipInRule(f, i, captured); slip != nil {
			findings = append(findings, *slip)
		} else if shadowed := d.shadowedRule(f, i, captured); shadowed != nil {
			findings = append(findings, *shadowed)
		} else if !used[rule] && !rule.ProtectOnly {
			findings = append(findings, Finding{FindingRule, false,
				fmt.Sprintf("the filter rule with %s matches no table", rule), d.ruleRemedy(f, i)})
		}
	}
	return append(findings, d.exclusionFindings(f, captured)...)
}

// shadowedRule reports a rule that names a table to give it a condition or a key, while an earlier rule decides both.
// A rule of OpenLogReplicator's is let pass, since the order counts there in the same way.
func (d *Dictionary) shadowedRule(f *filter.Filter, i int, captured []uint32) *Finding {
	rule, names := &f.Rules()[i], f.RuleNames(i)
	if rule.Written == "" || rule.Condition == "" && len(rule.Key) == 0 {
		return nil
	}
	var shadowed *Finding
	for _, obj := range captured {
		state := d.tables[obj]
		if !names.Match(state.owner, state.name) || !names.Spells(state.name) || !slices.Contains(state.filters, f) {
			continue
		}
		switch first := f.Match(state.owner, state.name); {
		case first == rule:
			return nil
		case first == nil:
		case rule.Condition != "" && rule.Condition != first.Condition, len(rule.Key) > 0 && !slices.Equal(rule.Key, first.Key):
			shadowed = &Finding{FindingRule, true,
				fmt.Sprintf("the condition or key of the rule with %s has no effect: "+
					"the earlier rule with %s takes that table", rule, first),
				"Put the special case first."}
		}
	}
	return shadowed
}

// allTables yields the owner and name of every table, captured or not.
func (d *Dictionary) allTables() iter.Seq2[string, string] {
	return func(yield func(owner, table string) bool) {
		for obj := range d.rows.tabs.groups {
			object := d.rows.objs.one(obj)
			if object == nil {
				continue
			}
			if user := d.rows.users.one(object.owner); user != nil && !yield(user.name, object.name) {
				return
			}
		}
	}
}

// nearlyProtectedColumns reports the columns whose names differ only in letter case from one that a
// rule of their table drops or masks. If no table has the rule's spelling, unprotected says so.
func (d *Dictionary) nearlyProtectedColumns(obj uint32) (findings []Finding) {
	state := d.tables[obj]
	var names, matched []string
	for _, rule := range state.protecting {
		for _, name := range rule.ProtectedColumns() {
			names = append(names, name)
			if d.found[ruleColumn{rule.String(), name}] {
				matched = append(matched, name)
			}
		}
	}
	columns := d.rows.cols.groups[obj]
	for _, name := range matched {
		if slices.ContainsFunc(columns, func(c *colRow) bool { return c.name == name }) {
			continue
		}
		for _, column := range columns {
			if strings.EqualFold(column.name, name) && !slices.Contains(names, column.name) {
				findings = append(findings, Finding{FindingColumn, true,
					fmt.Sprintf("%s.%s: the filter drops or masks %q, and would send column %q as it is", state.owner, state.name, name, column.name),
					fmt.Sprintf("Names must match exactly: add %q to the rule.", column.name)})
			}
		}
	}
	return findings
}

// ruleRemedy guesses why a rule is not used.
func (d *Dictionary) ruleRemedy(f *filter.Filter, i int) string {
	for owner, table := range d.allTables() {
		if f.RuleMatches(i, owner, table) {
			return "Its tables are taken by an earlier rule or an exclusion, or are temporary, external or Oracle's own."
		}
	}
	isOwner := func(user *userRow) bool { return f.RuleMatchesOwner(i, user.name) }
	if !slices.ContainsFunc(slices.Collect(d.rows.users.all()), isOwner) {
		return cmp.Or(f.RuleNames(i).Hint(),
			"The dictionary has no such owner. If the database has, its changes are missed. "+exportAgain)
	}
	return cmp.Or(f.RuleNames(i).Hint(),
		"A rule must match the whole name. A table that is created later is captured from its first row.")
}
