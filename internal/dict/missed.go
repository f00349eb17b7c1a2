package dict

import (
	"fmt"
	"slices"

	"redoflow/internal/filter"
)

// A mask or an exclusion that matches no table may be for one to come. It is a slip if it resembles a table that is
// sent. That is tested for all tables at the start, and for each one that DDL makes or changes.

// slipTest reports whether some patterns were meant for a captured table, which they miss.
type slipTest func(obj uint32) bool

// maskSlipTest returns the test for rule i, given what Dictionary.matches says of it.
func (d *Dictionary) maskSlipTest(f *filter.Filter, i int, matched, unmatched []string) slipTest {
	rule, names := &f.Rules()[i], f.RuleNames(i)
	hasUnknownOwner := !rule.InAdvance && !names.IsMeantAsItStands() && d.hasUnknownOwner(f, names)
	return func(obj uint32) bool {
		state := d.tables[obj]
		resembles := names.Resemble(state.owner, state.name, unmatched) || names.LackWildcard(state.owner, state.name, unmatched)
		if len(matched) == 0 {
			resembles = resembles || hasUnknownOwner ||
				names.ResembleStart(state.owner, state.name) || names.MatchButForOwner(state.owner, state.name)
		}
		return resembles && slices.Contains(state.filters, f) && d.laysBare(obj, rule)
	}
}

// exclusionSlipTest returns the test for an exclusion, given what Dictionary.matches says of it.
func (d *Dictionary) exclusionSlipTest(f *filter.Filter, names filter.Names, matched, unmatched []string) slipTest {
	hasUnknownOwner := d.hasUnknownOwner(f, names)
	isAwaited := !hasUnknownOwner && len(names.UnmatchedOwners(d.userNames())) > 0
	return func(obj uint32) bool {
		state := d.tables[obj]
		doubtsOwner := hasUnknownOwner || len(matched) == 0 && names.Spells(state.name) && !isAwaited
		resembles := names.Resemble(state.owner, state.name, unmatched) ||
			names.LackWildcard(state.owner, state.name, unmatched) ||
			doubtsOwner && names.MatchButForOwner(state.owner, state.name) ||
			len(matched) == 0 && names.ResembleLongStart(state.owner, state.name)
		return resembles && slices.Contains(state.filters, f)
	}
}

// laysBare reports whether a table has a column of a name that a rule hides, and that none of its own does.
func (d *Dictionary) laysBare(obj uint32, rule *filter.Rule) bool {
	return slices.ContainsFunc(d.rows.cols.groups[obj], func(column *colRow) bool {
		hides := func(r *filter.Rule) bool { return slices.Contains(r.ProtectedColumns(), column.name) }
		return hides(rule) && !slices.ContainsFunc(d.tables[obj].protecting, hides)
	})
}

// missedAfterDDL reports the masks and exclusions that were meant for a table which DDL has just made, renamed or
// given other columns. Its first row would otherwise be sent long before the next start refuses the same filter.
func (d *Dictionary) missedAfterDDL(obj uint32) (findings []Finding) {
	state := d.tables[obj]
	for _, f := range state.filters {
		for i := range f.Rules() {
			if rule := &f.Rules()[i]; d.options.Adaptive || !d.laysBare(obj, rule) {
				continue
			}
			names := f.RuleNames(i)
			testFor := func(matched, unmatched []string) slipTest { return d.maskSlipTest(f, i, matched, unmatched) }
			if matched, unmatched, isSlip := d.misses(names, obj, testFor); isSlip {
				findings = append(findings, *missedByMask(names, matched, unmatched, state))
			}
		}
		for _, names := range f.Exclusions() {
			testFor := func(matched, unmatched []string) slipTest { return d.exclusionSlipTest(f, names, matched, unmatched) }
			if matched, unmatched, isSlip := d.misses(names, obj, testFor); isSlip {
				findings = append(findings, *missedByExclusion(names, matched, unmatched, state))
			}
		}
	}
	return findings
}

// misses applies a slipTest to one table. Matching all tables takes long, so it is done only if the test would
// find a slip in patterns that match nothing.
func (d *Dictionary) misses(
	names filter.Names, obj uint32, testFor func(matched, unmatched []string) slipTest,
) (matched, unmatched []string, isSlip bool) {
	state := d.tables[obj]
	isReported := names.NearlyMatch(state.owner, state.name) // by nearMisses
	if isReported || !testFor(nil, names.Unmatched(nil))(obj) {
		return nil, nil, false
	}
	matched, unmatched = d.matches(names)
	matchesAll := len(matched) > 0 && len(unmatched) == 0
	return matched, unmatched, !matchesAll && testFor(matched, unmatched)(obj)
}

func missedByMask(names filter.Names, matched, unmatched []string, meant *tableState) *Finding {
	message := fmt.Sprintf("the rule that drops or masks columns, with %v, %s; those of %s.%s would be sent as they are",
		names, matchesNoTable(matched, unmatched), meant.owner, meant.name)
	return slipFinding(names, message, correctTo(names, meant.owner, meant.name))
}

func missedByExclusion(names filter.Names, matched, unmatched []string, meant *tableState) *Finding {
	message := fmt.Sprintf("the exclusion with %v %s; %s.%s would be sent",
		names, matchesNoTable(matched, unmatched), meant.owner, meant.name)
	return slipFinding(names, message, correctTo(names, meant.owner, meant.name))
}

func matchesNoTable(matched, unmatched []string) string {
	if len(matched) > 0 {
		return "matches no table called " + unmatched[0]
	}
	return "matches no table"
}
