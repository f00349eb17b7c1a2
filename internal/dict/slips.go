package dict

import (
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/filter"
)

// A slip in a table's name loses that table's changes, or lays them bare under a more general rule. So
// wherever the table that was meant can be told, the slip is fatal.

func slipFinding(names filter.Names, message, correction string) *Finding {
	return &Finding{FindingRule, true, message, strings.TrimSpace(names.Hint() + " " + correction)}
}

func correctTo(names filter.Names, owner, table string) string {
	return fmt.Sprintf("If you mean %s.%s, correct the name. %s", owner, table, names.OverrideAdvice())
}

// matches returns the names of the tables that some patterns match, and those that they spell out and
// that no table has or had.
func (d *Dictionary) matches(names filter.Names) (matched, unmatched []string) {
	for owner, table := range d.allTables() {
		if names.Match(owner, table) {
			matched = append(matched, table)
		}
	}
	known := slices.Clone(matched)
	for _, former := range d.rows.former[d.rows.objs.key] {
		known = append(known, former...)
	}
	return matched, names.Unmatched(known)
}

// firstTable returns the first table, by owner and name, of which something holds.
func (d *Dictionary) firstTable(holds func(owner, table string) bool) (firstOwner, firstName string, found bool) {
	for owner, table := range d.allTables() {
		if (!found || owner < firstOwner || owner == firstOwner && table < firstName) && holds(owner, table) {
			firstOwner, firstName, found = owner, table, true
		}
	}
	return firstOwner, firstName, found
}

// slipInRule returns the slip in rule i, or nil.
func (d *Dictionary) slipInRule(f *filter.Filter, i int, captured []uint32) *Finding {
	rule, names := &f.Rules()[i], f.RuleNames(i)
	matched, unmatched := d.matches(names)
	if len(matched) > 0 && len(unmatched) == 0 {
		return nil
	}
	if rule.Protects() && !rule.InAdvance && len(unmatched) > 0 {
		return d.missingProtectedTable(names, unmatched)
	}
	if rule.Protects() {
		test := d.maskSlipTest(f, i, matched, unmatched)
		if at := slices.IndexFunc(captured, test); at >= 0 {
			return missedByMask(names, matched, unmatched, d.tables[captured[at]])
		}
	}
	if rule.ProtectOnly {
		return nil
	}
	owner, table, found := d.firstTable(func(owner, table string) bool {
		return isMeantBy(names, matched, unmatched, owner, table)
	})
	if found {
		return missedTable(names, owner, table)
	}
	return d.missedOwner(f, i)
}

// hasUnknownOwner reports whether patterns spell out an owner who is no user, and whose tables no other rule awaits.
func (d *Dictionary) hasUnknownOwner(f *filter.Filter, names filter.Names) bool {
	users := d.userNames()
	for i, rule := range f.Rules() {
		if !rule.Protects() {
			users = append(users, f.RuleNames(i).Owners()...)
		}
	}
	return len(names.UnmatchedOwners(users)) > 0
}

func (d *Dictionary) userNames() (names []string) {
	for user := range d.rows.users.all() {
		names = append(names, user.name)
	}
	return names
}

// isMeantBy reports whether patterns nearly match a table, with a part of them that matches nothing.
func isMeantBy(names filter.Names, matched, unmatched []string, owner, table string) bool {
	return names.NearlyMatch(owner, table) && (len(matched) == 0 || names.Resemble(owner, table, unmatched))
}

func missedTable(names filter.Names, owner, table string) *Finding {
	return slipFinding(names, fmt.Sprintf("the filter rule with %v matches no table such as %s.%s, which it nearly matches",
		names, owner, table), correctTo(names, owner, table))
}

// missedOwner finds a slip in an owner's name. The tables of that owner are then not in the dictionary.
func (d *Dictionary) missedOwner(f *filter.Filter, i int) (slip *Finding) {
	names := f.RuleNames(i)
	for user := range d.rows.users.all() {
		if f.RuleMatchesOwner(i, user.name) {
			return nil
		}
		if names.NearlyMatchOwner(user.name) {
			message := fmt.Sprintf("the filter rule with %v matches no table, and nearly matches the owner %s", names, user.name)
			slip = slipFinding(names, message, "Correct the owner's name. "+names.OverrideAdvice())
		}
	}
	return slip
}

// missingProtectedTable reports a table that a rule names in order to drop or mask its columns, and that
// never existed. A wildcard would silence that, so it is offered only for a name that shows no slip.
func (d *Dictionary) missingProtectedTable(names filter.Names, unmatched []string) *Finding {
	message := fmt.Sprintf("the filter rule with %v drops or masks columns of %q, but there is no such table",
		names, unmatched[0])
	owner, table, found := d.firstTable(func(owner, table string) bool {
		return names.NearlyMatch(owner, table) || names.Resemble(owner, table, unmatched)
	})
	switch {
	case found:
		return slipFinding(names, message, fmt.Sprintf("If you mean %s.%s, correct the name.", owner, table))
	case names.Hint() != "":
		return slipFinding(names, message, "Correct the name.")
	}
	return slipFinding(names, message, "Correct the name. "+names.WildcardAdvice())
}

// exclusionFindings reports the exclusions, and the names in them, that match no table.
func (d *Dictionary) exclusionFindings(f *filter.Filter, captured []uint32) (findings []Finding) {
	for _, names := range f.Exclusions() {
		matched, unmatched := d.matches(names)
		if len(matched) > 0 && len(unmatched) == 0 {
			continue
		}
		isNear := func(obj uint32) bool { return names.NearlyMatch(d.tables[obj].owner, d.tables[obj].name) }
		meant := slices.IndexFunc(captured, d.exclusionSlipTest(f, names, matched, unmatched))
		switch {
		case slices.ContainsFunc(captured, isNear): // nearMisses reports it
		case meant >= 0:
			findings = append(findings, *missedByExclusion(names, matched, unmatched, d.tables[captured[meant]]))
		default:
			finding := slipFinding(names, fmt.Sprintf("the exclusion with %v %s", names, matchesNoTable(matched, unmatched)),
				"It must match the whole name. A table that is created later is left out if it does.")
			finding.Fatal = false
			findings = append(findings, *finding)
		}
	}
	return findings
}

// nearMisses reports the rules and exclusions that were surely meant to hide something of a captured
// table, and do not.
func (d *Dictionary) nearMisses(obj uint32) (findings []Finding) {
	state := d.tables[obj]
	check := func(what string, names filter.Names) {
		if names.NearlyMatch(state.owner, state.name) {
			message := fmt.Sprintf("%s nearly matches %s.%s, whose values would be sent as they are",
				what, state.owner, state.name)
			findings = append(findings, *slipFinding(names, message, correctTo(names, state.owner, state.name)))
		}
	}
	for _, f := range state.filters {
		for _, names := range f.Exclusions() {
			check("the exclusion with "+names.String(), names)
		}
		for i := range f.Rules() {
			if rule := &f.Rules()[i]; rule.Protects() && !slices.Contains(state.protecting, rule) {
				check("the rule that drops or masks columns, with "+rule.String()+",", f.RuleNames(i))
			} else if rule.InAdvance {
				findings = append(findings, d.mistypedColumns(obj, rule, f.RuleNames(i))...)
			}
		}
		findings = append(findings, escapedExclusion(f, state)...)
	}
	return append(findings, d.nearlyProtectedColumns(obj)...)
}

// mistypedColumns reports the columns that a rule hides in advance, if no table has them and this one has nearly that name.
func (d *Dictionary) mistypedColumns(obj uint32, rule *filter.Rule, names filter.Names) (findings []Finding) {
	state := d.tables[obj]
	for _, column := range d.rows.cols.groups[obj] {
		isHidden := func(r *filter.Rule) bool { return slices.Contains(r.ProtectedColumns(), column.name) }
		for _, named := range rule.ProtectedColumns() {
			differsInCase := strings.EqualFold(named, column.name) // nearlyProtectedColumns reports that
			if differsInCase || !names.ResembleColumn(named, column.name) {
				continue
			}
			if !slices.ContainsFunc(state.protecting, isHidden) && !d.anyTableHas(named) {
				findings = append(findings, Finding{FindingColumn, true,
					fmt.Sprintf("%s.%s: the filter drops or masks %q, which no table has, and would send column %q as it is",
						state.owner, state.name, named, column.name),
					"If you mean that column, correct the name. " + names.OverrideAdvice()})
			}
		}
	}
	return findings
}

// escapedExclusion reports a table that was excluded under a former name. Only the user knows whether it is
// a secret table under a new name, or a work table that has become a real one.
func escapedExclusion(f *filter.Filter, state *tableState) []Finding {
	i := slices.IndexFunc(state.formerNames, func(name string) bool { return f.Excludes(state.owner, name) })
	if i < 0 || f.SelectsByName(state.owner, state.name) {
		return nil
	}
	return []Finding{{FindingRule, true,
		fmt.Sprintf("%s.%s is excluded, and has been renamed to %s, under which it would be sent",
			state.owner, state.formerNames[i], state.name),
		"Exclude the new name too. To capture the table, add a rule with exactly that name."}}
}

// missedNewTable reports the slips in selecting rules that come to light when DDL makes the table that was meant.
func (d *Dictionary) missedNewTable(obj uint32) (findings []Finding) {
	object, tab := d.rows.objs.one(obj), d.rows.tabs.one(obj)
	if object == nil || tab == nil || !holdsRows(object, tab) || filter.IsOracleMade(object.name) {
		return nil
	}
	user := d.rows.users.one(object.owner)
	if user == nil {
		return nil
	}
	for _, f := range d.options.Filters {
		if f.Selects(user.name, object.name, d.options.Adaptive) || f.Excludes(user.name, object.name) {
			continue
		}
		for i, rule := range f.Rules() {
			names := f.RuleNames(i)
			if rule.ProtectOnly || !names.NearlyMatch(user.name, object.name) {
				continue
			}
			if matched, unmatched := d.matches(names); isMeantBy(names, matched, unmatched, user.name, object.name) {
				findings = append(findings, *missedTable(names, user.name, object.name))
			}
		}
	}
	return findings
}

// PassedOver returns the tables that a rule's patterns match, and that are left out only because Oracle made them.
func (d *Dictionary) PassedOver() (tables []string) {
	for owner, table := range d.allTables() {
		if slices.ContainsFunc(d.options.Filters, func(f *filter.Filter) bool { return f.PassesOver(owner, table) }) {
			tables = append(tables, owner+"."+table)
		}
	}
	slices.Sort(tables)
	return tables
}
