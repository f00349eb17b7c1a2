package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Names are the patterns of one rule or exclusion. They can tell which table a slip in them was meant for.
type Names struct {
	container, owner, table pattern
	written                 string
}

// String names the patterns as the user wrote them.
func (n Names) String() string { return describe(n.written, n.owner.text, n.table.text) }

func describe(written, owner, table string) string {
	if written != "" {
		return "name " + written
	}
	return fmt.Sprintf("owner %q, table %q", owner, table)
}

// Match reports whether the patterns match a table.
func (n Names) Match(owner, table string) bool {
	return n.owner.MatchString(owner) && n.table.MatchString(table)
}

// Spells reports whether the table pattern has that very name, and does not only cover it with a wildcard.
func (n Names) Spells(table string) bool { return n.table.spells(table) }

// Unmatched returns the table names that are spelled out, as in A or A|B, and that are not among tables.
func (n Names) Unmatched(tables []string) []string { return n.table.unmatched(tables) }

func (p pattern) unmatched(known []string) (unmatched []string) {
	for _, name := range p.names {
		if !slices.ContainsFunc(known, name.MatchString) {
			unmatched = append(unmatched, name.text)
		}
	}
	return unmatched
}

// asItStands is the flag with which a user says that a pattern has no slip.
const asItStands = "(?-i)"

// IsMeantAsItStands reports whether the patterns have that flag.
func (n Names) IsMeantAsItStands() bool {
	return strings.HasPrefix(n.owner.text, asItStands) || strings.HasPrefix(n.table.text, asItStands)
}

func (p pattern) mayMean(name string) bool { return p.MatchString(name) || p.meant.MatchString(name) }

// NearlyMatch reports whether the patterns miss a table only by letter case, by a space or a quote, by a
// wildcard or a $ that is not written as they need it, or because the table's pattern has the owner too.
func (n Names) NearlyMatch(owner, table string) bool {
	if n.IsMeantAsItStands() || !n.owner.mayMean(owner) || n.Match(owner, table) {
		return false
	}
	// Without the test for a dot, APP.* would be taken for all of APP's tables, and not for those that begin with APP.
	hasOwner := ownerAndDot.MatchString(n.table.text)
	return n.table.mayMean(table) || hasOwner && n.table.mayMean(owner+"."+table)
}

var ownerAndDot = regexp.MustCompile(`[\w"]\\?\.[\w"%]|\w\\?\.\.\*`)

// NearlyMatchOwner is NearlyMatch for the owner alone.
func (n Names) NearlyMatchOwner(owner string) bool {
	return !n.IsMeantAsItStands() && !n.owner.MatchString(owner) && n.owner.mayMean(owner)
}

// Resemble reports whether a table's owner, or one of the unmatched names, is mistyped by one letter.
func (n Names) Resemble(owner, table string, unmatched []string) bool {
	if n.IsMeantAsItStands() {
		return false
	}
	if !n.owner.mayMean(owner) {
		isOwner := func(name spelledName) bool { return IsTypoOf(name.text, owner) }
		return n.table.mayMean(table) && slices.ContainsFunc(n.owner.names, isOwner)
	}
	return slices.ContainsFunc(unmatched, func(name string) bool {
		return IsTypoOf(name, table) || IsTypoOf(name, owner+"."+table)
	})
}

// LackWildcard reports whether one of the unmatched names is the first words of a table's name, as TMP and TMP_ are of TMP_LOAD.
func (n Names) LackWildcard(owner, table string, unmatched []string) bool {
	beginsTable := func(name string) bool { return strings.HasPrefix(table, strings.TrimSuffix(name, "_")+"_") }
	return !n.IsMeantAsItStands() && n.owner.mayMean(owner) && slices.ContainsFunc(unmatched, beginsTable)
}

// Owners returns the owners that are spelled out, as in A or A|B.
func (n Names) Owners() (owners []string) {
	for _, name := range n.owner.names {
		owners = append(owners, name.text)
	}
	return owners
}

// UnmatchedOwners returns those of the Owners that are not among users.
func (n Names) UnmatchedOwners(users []string) []string { return n.owner.unmatched(users) }

// MatchButForOwner reports whether the patterns single out a table's name, and miss its owner.
func (n Names) MatchButForOwner(owner, table string) bool {
	isForAllTables := n.table.MatchString("")
	return !n.IsMeantAsItStands() && !isForAllTables && !n.owner.MatchString(owner) && n.table.mayMean(table)
}

// ResembleColumn reports whether a column that a rule names is a table's column, mistyped by one letter or
// without its number, as PHONE is for PHONE1.
func (n Names) ResembleColumn(named, column string) bool {
	lacksNumber := named != column && named == strings.TrimRight(column, "0123456789")
	return !n.IsMeantAsItStands() && (IsTypoOf(named, column) || lacksNumber)
}

// ResembleStart reports whether what stands before a final wildcard is the start of a table's name, mistyped
// by one letter. Short starts resemble many names, so this alone proves little.
func (n Names) ResembleStart(owner, table string) bool {
	return len(n.mistypedStems(owner, table)) > 0
}

// ResembleLongStart is ResembleStart for the starts that hardly resemble a name by chance. They are not short,
// unless two letters have changed places. And the slip is not in their last letter, which is where
// CARDS_* differs from CARDS, and PART_A* from PART_B1.
func (n Names) ResembleLongStart(owner, table string) bool {
	const leastLetters = 5
	return slices.ContainsFunc(n.mistypedStems(owner, table), func(stem string) bool {
		isReordered := sortedLetters(stem) == sortedLetters(table[:min(len(stem), len(table))])
		return (len(stem) >= leastLetters || isReordered) && !strings.HasPrefix(table, stem[:len(stem)-1])
	})
}

func (n Names) mistypedStems(owner, table string) (stems []string) {
	if n.IsMeantAsItStands() || !n.owner.mayMean(owner) {
		return nil
	}
	for _, stem := range n.table.stems {
		for end := len(stem) - 1; end <= min(len(stem)+1, len(table)); end++ {
			if IsTypoOf(stem, table[:end]) {
				stems = append(stems, stem)
			}
		}
	}
	return stems
}

// IsTypoOf reports whether a pattern spells a name but for one letter that is added, missing or wrong, or
// two that have changed places. Names that differ only in digits are those of a series.
func IsTypoOf(spelled, name string) bool {
	const leastLetters = 3 // of the longer name; shorter ones all resemble each other
	spelled, name = strings.ToUpper(escapeMarks.Replace(spelled)), strings.ToUpper(name)
	if max(len(spelled), len(name)) < leastLetters {
		return spelled != name && sortedLetters(spelled) == sortedLetters(name) && withoutDigits(name) == name
	}
	if max(len(spelled)-len(name), len(name)-len(spelled)) > 1 {
		return false
	}
	if spelled != name && withoutDigits(spelled) == withoutDigits(name) {
		return false
	}
	distance := levenshtein.ComputeDistance(spelled, name)
	return distance <= 1 || distance == 2 && sortedLetters(spelled) == sortedLetters(name)
}

var escapeMarks = strings.NewReplacer(`\`, "", "[", "", "]", "")

func withoutDigits(name string) string {
	return string(slices.DeleteFunc([]rune(name), unicode.IsDigit))
}

func sortedLetters(name string) string { return string(slices.Sorted(slices.Values([]rune(name)))) }

// Hint names a usual mistake in the patterns, or returns "".
func (n Names) Hint() string {
	switch {
	case strings.Contains(n.written, `"`):
		return "Between double quotes, letter case and spaces count, and * and % are no wildcards."
	case n.written != "":
		return ""
	case PatternHint(n.owner.text) != "":
		return PatternHint(n.owner.text)
	case ownerAndDot.MatchString(n.table.text):
		return "The table's pattern is for its name alone, without the owner."
	}
	return PatternHint(n.table.text)
}

// PatternHint names a usual mistake in a regular expression that matches nothing, or returns "".
func PatternHint(pattern string) string {
	switch plain := escapes.ReplaceAllString(pattern, ""); {
	case strings.Contains(plain, "%"):
		return "Patterns are regular expressions: write .* in place of %, and . for any one letter."
	case plain != strings.ToUpper(plain):
		return "Patterns are case-sensitive, and Oracle keeps a name in upper case unless it was quoted."
	case strings.Contains(plain, "$"):
		return "Patterns are regular expressions: write [$] for a $ in a name."
	case strings.ContainsAny(plain, `" `):
		return "A space or a quote in a pattern must be in the name too."
	case starAfterLetter.MatchString(plain):
		return "Patterns are regular expressions: write .* for any text."
	}
	return ""
}

var (
	escapes         = regexp.MustCompile(`\\.|\[[$]\]|\(\?-?[a-zA-Z:]`)
	starAfterLetter = regexp.MustCompile(`\w\*`)
)

// WildcardAdvice says how to name a table that is yet to be created.
func (n Names) WildcardAdvice() string {
	if n.written != "" {
		return "For a table that is yet to be created, end its name in *."
	}
	return "For a table that is yet to be created, end its name in .*."
}

// OverrideAdvice says how to keep patterns that look like a slip and are none.
func (n Names) OverrideAdvice() string {
	if n.written != "" {
		return fmt.Sprintf("If it is meant as it stands, write it as regex: {owner: '%s', table: '%s'}.",
			n.owner.text, asItStands+n.table.text)
	}
	return "If it is meant as it stands, begin the table's pattern with " + asItStands + "."
}
