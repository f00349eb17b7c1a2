package filter

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"redoflow/internal/oracle"
)

// Limits on a condition.
const (
	MaxConditionBytes = 16384
	MaxConditionDepth = 200
)

// Condition decides from a change's operation and session whether it is sent. It is safe for
// concurrent use.
type Condition struct {
	root     node
	namesDDL bool
	session  bool // it names an attribute
}

// node is a comparison, a constant, or a chain of nodes joined by && and ||.
type node struct {
	chain       []node
	left, right operand // compared if chain is empty
	negated     bool
	or          bool // joined to what precedes it in its chain by || rather than &&
}

// operand is [op], an attribute, or else a literal.
type operand struct {
	isOp, isAttribute bool
	attribute         attribute
	literal           []byte
}

// Match reports whether a change passes. op is "c", "u", "d" or "ddl", and s may be nil. A nil
// Condition passes everything. DDL passes unless the condition compares [op] with 'ddl', because
// OpenLogReplicator holds only rows to a condition.
func (c *Condition) Match(op string, s *oracle.Session) bool {
	return c == nil || op == "ddl" && !c.namesDDL || c.root.holds(op, s)
}

// IsLifted reports whether a table that had one condition, and now has another, may be owed changes that the first
// has left out. "" is no condition. Spaces between the terms do not count.
func IsLifted(old, now string) bool {
	if old == "" || old == now {
		return false
	}
	before, _ := ParseCondition(old)
	after, err := ParseCondition(now)
	return err != nil || !reflect.DeepEqual(before, after)
}

// NeedsSession reports whether the result can depend on the session.
func (c *Condition) NeedsSession() bool { return c.session }

func (n *node) holds(op string, s *oracle.Session) bool {
	if n.chain == nil {
		var left, right numberText
		return (string(n.left.text(op, s, &left)) == string(n.right.text(op, s, &right))) != n.negated
	}
	result := true
	for i := range n.chain {
		if link := &n.chain[i]; result != link.or {
			result = link.holds(op, s)
		}
	}
	return result != n.negated
}

func (o *operand) text(op string, s *oracle.Session, scratch *numberText) []byte {
	switch {
	case o.isOp:
		return scratch[:copy(scratch[:], op)]
	case o.isAttribute:
		return o.attribute.text(s, scratch)
	}
	return o.literal
}

// ParseCondition reads OpenLogReplicator's expression language:
//
//	condition = term { ("&&" | "||") term }
//	term      = "!" term | "(" condition ")" | "[true]" | "[false]" | text ("==" | "!=") text
//	text      = "'" characters "'" | "[op]" | "[" attribute name "]" | "(" text ")"
//
// As there, && and || have the same rank and apply from left to right. An insert's [op] equals both
// 'i', which that program uses, and 'c', which its manual gives. An unknown name is an error, and so is a
// text that the other side can never equal: either would pass all rows or none.
func ParseCondition(text string) (*Condition, error) {
	if len(text) > MaxConditionBytes {
		return nil, fmt.Errorf("the condition is longer than %d bytes", MaxConditionBytes)
	}
	p := parser{text: text, rest: text}
	p.result.root = p.chain(0)
	if p.skipSpace(); p.rest != "" {
		p.fail("&&, || or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &p.result, nil
}

// parser keeps its first error, and from then on sees no more text.
type parser struct {
	text, rest string
	result     Condition
	err        error
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		at := utf8.RuneCountInString(p.text[:len(p.text)-len(p.rest)]) + 1
		p.err = fmt.Errorf("character %d: expected %s, as in ([op] != 'd') && ([login username] != 'BATCH')", at, expected)
	}
	p.rest = ""
}

// refuse is fail for text that is well formed, and cannot mean what its writer meant.
func (p *parser) refuse(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

func (p *parser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail(token)
	}
}

func (p *parser) chain(depth int) node {
	links := []node{p.term(depth)}
	for {
		or := p.take("||")
		if !or && !p.take("&&") {
			return node{chain: links}
		}
		link := p.term(depth)
		link.or = or
		links = append(links, link)
	}
}

func (p *parser) term(depth int) (n node) {
	switch {
	case depth > MaxConditionDepth:
		p.fail(fmt.Sprintf("at most %d levels of nesting", MaxConditionDepth))
	case p.take("!"):
		n = p.term(depth + 1)
		n.negated = !n.negated
	case p.take("[true]"):
	case p.take("[false]"):
		n.negated = true
	case p.atComparison():
		n = p.comparison()
	case p.take("("):
		n = p.chain(depth + 1)
		p.expect(")")
	default:
		n = p.comparison()
	}
	return n
}

// atComparison looks ahead to tell the parenthesis in ([op]) == 'd' from that in ([op] == 'd').
func (p *parser) atComparison() bool {
	ahead := parser{text: p.rest, rest: p.rest}
	ahead.operand()
	return ahead.take("==") || ahead.take("!=")
}

func (p *parser) comparison() (n node) {
	n.left = p.operand()
	if n.negated = p.take("!="); !n.negated && !p.take("==") {
		p.fail("== or !=")
	}
	n.right = p.operand()
	if n.right.isOp {
		n.left, n.right = n.right, n.left
	}
	p.checkText(n.left, n.right)
	p.checkText(n.right, n.left)
	if n.left.isOp {
		switch string(n.right.literal) {
		case "i":
			n.right.literal = []byte("c")
		case "ddl":
			p.result.namesDDL = true
		}
	}
	return n
}

// checkText refuses a text that the operand across the comparison never has.
func (p *parser) checkText(across, o operand) {
	if o.isOp || o.isAttribute {
		return
	}
	switch text := string(o.literal); {
	case across.isOp && !slices.Contains([]string{"c", "i", "u", "d", "ddl"}, text):
		p.refuse("[op] is never %.80q; it is 'c' for an insert, 'u', 'd' or 'ddl', in lower case", text)
	case across.isAttribute && across.attribute >= firstFlag && text != "true" && text != "":
		p.refuse("[%s] is never %.80q; it is 'true' or ''", attributeNames[across.attribute], text)
	case across.isAttribute && across.attribute < firstText && strings.Trim(text, "0123456789") != "":
		p.refuse("[%s] is never %.80q; it is a number in decimal", attributeNames[across.attribute], text)
	case !across.isOp && !across.isAttribute && (text == "op" || slices.Contains(attributeNames[:], text)):
		p.refuse("this compares two texts; write the name as [%s]", text)
	}
}

func (p *parser) operand() (o operand) {
	open := 0
	for open < MaxConditionDepth && p.take("(") {
		open++
	}
	switch {
	case p.take("'"):
		o.literal = []byte(p.until("'"))
	case p.take("["):
		o = p.named(p.until("]"))
	default:
		p.fail("a [name] or a 'text'")
	}
	for range open {
		p.expect(")")
	}
	return o
}

func (p *parser) until(end string) string {
	text, rest, found := strings.Cut(p.rest, end)
	if !found {
		p.fail("a closing " + end)
		return ""
	}
	p.rest = rest
	return text
}

// manualNames are the spellings in OpenLogReplicator's manual that differ from its output.
var manualNames = map[string]string{
	"current username": "current user name",
	"audit sessionid":  "audit session id",
	"OS process name":  "os program name",
	"OS process id":    "os process id",
	"OS terminal":      "os terminal",
}

func (p *parser) named(name string) operand {
	if usual, ok := manualNames[name]; ok {
		name = usual
	}
	if i := slices.Index(attributeNames[:], name); i >= 0 {
		p.result.session = true
		return operand{isAttribute: true, attribute: attribute(i)}
	}
	switch name {
	case "op":
		return operand{isOp: true}
	case "true", "false":
		p.fail("a text to compare, which [" + name + "] is not")
	default:
		p.refuse("%.80q is not a session attribute, and a condition cannot name a column; allowed: [op], [%s], "+
			"and the other names under \"attributes\" in the output", name, strings.Join(attributeNames[firstText:firstFlag], "], ["))
	}
	return operand{}
}
