package oraclesim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"redoflow/dev/oraclesim/tns"
	"redoflow/internal/oracle"
	"redoflow/internal/synth"
)

// Users' tables are not in SQLite. Their queries are answered from a model that has synth.Options.Flashback,
// and are known by their shape: a list of columns, one table, and comparisons joined by AND.

const sqlName = `(?:"(?:[^"]|"")+"|[A-Z][A-Z0-9_$#]*)`

// joint lies between the values that one item of a select list joins.
const joint = " || ',' || "

var (
	tableName  = `(` + sqlName + `)\.(` + sqlName + `)`
	rowsQuery  = regexp.MustCompile(`^SELECT (?:/\*\+ .*? \*/ )?(.*) FROM ` + tableName + ` AS OF SCN :scn t(?: WHERE (.*))?$`)
	probeQuery = regexp.MustCompile(`^SELECT 1 FROM ` + tableName + ` AS OF TIMESTAMP SYSTIMESTAMP WHERE 1 = 0$`)
	keysQuery  = regexp.MustCompile(`^SELECT (.*) FROM \(SELECT .* FROM ` + tableName +
		` t(?: WHERE (.*))? ORDER BY .*\) t WHERE ROWNUM <= :n$`)
	pieceBlock = regexp.MustCompile(`(?s)^DECLARE.*?(?:amount INTEGER := (\d+).*)?\n  SELECT (.*) INTO content FROM ` + tableName +
		` AS OF SCN :scn t WHERE t\.ROWID = :row_id;`)

	columnName = regexp.MustCompile(`\bt\.(` + sqlName + `)`)
	comparison = regexp.MustCompile(`t\.(` + sqlName + `) ([<>=]+) ([\w.]*)\(?:(\w+)`)
	listItem   = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\((?:"[^"]*"|\((?:"[^"]*"|\([^()]*\)|[^()"])*\)|[^()"])*\)|[^,"'(])+`)
	joinedItem = regexp.MustCompile(`^(?:NULL|ROWIDTOCHAR\(t\.ROWID\))` + regexp.QuoteMeta(joint))
	inlineSize = regexp.MustCompile(`> (\d+) THEN 'L'`)
)

func unquote(name string) string {
	if name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
}

// ExpireUndo makes queries of users' tables fail with ORA-01555 as of any SCN below one.
func (d *Database) ExpireUndo(below oracle.SCN) {
	d.dataMu.Lock()
	defer d.dataMu.Unlock()
	d.oldestUndo = below
}

// ApplyUpTo makes the database a physical standby that has applied the model's redo up to an SCN. Its
// current SCN and its users' tables stop there. Its dictionary does not lag.
func (d *Database) ApplyUpTo(scn oracle.SCN) {
	d.dataMu.Lock()
	defer d.dataMu.Unlock()
	d.mirror.applied, d.mirror.stale = scn, true
	d.store.exec("UPDATE SYS.V_$DATABASE SET DATABASE_ROLE = 'PHYSICAL STANDBY'")
}

// Deny takes the right to read a table, OWNER.NAME, from the user, or with false gives it back.
func (d *Database) Deny(table string, denied bool) {
	d.dataMu.Lock()
	defer d.dataMu.Unlock()
	d.denied[table] = denied
}

// queryTable answers a statement if it is about a user's table. dataMu must be held.
func (d *Database) queryTable(statement tns.Statement) (result tns.Result, answered bool, err error) {
	if d.mirror == nil || !d.mirror.model.Options().Flashback {
		return result, false, nil
	}
	for _, shape := range []struct {
		pattern *regexp.Regexp
		owner   int // the group that has it
		answer  func(q *tableQuery, parts []string) (tns.Result, error)
	}{
		{rowsQuery, 2, (*tableQuery).rows}, {pieceBlock, 3, (*tableQuery).piece},
		{keysQuery, 2, (*tableQuery).keys}, {probeQuery, 1, (*tableQuery).probe},
	} {
		parts := shape.pattern.FindStringSubmatch(statement.SQL)
		if parts == nil || parts[shape.owner] == "SYS" {
			continue
		}
		q, err := d.openTable(statement, unquote(parts[shape.owner]), unquote(parts[shape.owner+1]))
		if err == nil {
			result, err = shape.answer(q, parts)
		}
		return result, true, err
	}
	return result, false, nil
}

// tableQuery is a statement about one table.
type tableQuery struct {
	tns.Statement
	model   *synth.DB
	table   *synth.Table
	columns []synth.Column
	scn     oracle.SCN
}

func (d *Database) openTable(statement tns.Statement, owner, name string) (*tableQuery, error) {
	model := d.mirror.model
	q := &tableQuery{Statement: statement, model: model, table: model.FindTable(owner, name), scn: model.SCN()}
	if statement.Bind("scn") != nil {
		q.scn = oracle.SCN(number(statement, "scn"))
	}
	switch {
	case q.table == nil || d.denied[owner+"."+name]:
		return nil, tns.Errorf(942, "table or view does not exist")
	case q.scn > model.SCN(), q.scn > d.mirror.applied && statement.Bind("scn") != nil:
		return nil, tns.Errorf(8181, "specified number is not a valid system change number")
	case q.scn < q.table.DefinedAt():
		return nil, tns.Errorf(1466, "unable to read data - table definition has changed")
	case q.scn < d.oldestUndo && statement.Bind("scn") != nil:
		return nil, tns.Errorf(1555, "snapshot too old")
	}
	q.columns = q.table.Columns()
	return q, nil
}

func (q *tableQuery) probe([]string) (tns.Result, error) {
	return tns.Table([]tns.Column{{Name: "1", Type: tns.Number}}), nil
}

func (q *tableQuery) columnOf(expression string) (int, error) {
	if match := columnName.FindStringSubmatch(expression); match != nil {
		if i := slices.IndexFunc(q.columns, func(c synth.Column) bool { return c.Name == unquote(match[1]) }); i >= 0 {
			return i, nil
		}
	}
	return 0, tns.Errorf(904, "%s: invalid identifier", expression)
}

// where returns the rows that meet comparisons. They are of stored bytes, which is Oracle's binary order.
func (q *tableQuery) where(condition string) ([]synth.TableRow, error) {
	first, last := oracle.RowID{}, oracle.RowID{DataObj: ^uint32(0)}
	var tests []func(synth.TableRow) bool
	for _, term := range comparison.FindAllStringSubmatch(condition, -1) {
		operator, function, bound := term[2], term[3], q.Bind(term[4])
		if term[1] == "ROWID" {
			id, err := oracle.ParseRowID(fmt.Sprint(bound))
			if err != nil {
				return nil, tns.Errorf(1410, "invalid ROWID")
			}
			if operator != "<=" {
				first = id
			}
			if operator != ">=" {
				last = id
			}
			continue
		}
		column, err := q.columnOf(term[0])
		if err != nil {
			return nil, err
		}
		stored, _ := bound.([]byte)
		if strings.HasPrefix(function, "TO_") {
			if stored, err = storedTime(fmt.Sprint(bound)); err != nil {
				return nil, err
			}
		}
		tests = append(tests, func(row synth.TableRow) bool {
			order := bytes.Compare(q.model.Content(row.Values[column]), stored)
			return strings.Contains(operator, [...]string{"<", "=", ">"}[order+1])
		})
	}
	return slices.DeleteFunc(q.table.RowsAsOf(q.scn, first, last), func(row synth.TableRow) bool {
		return slices.ContainsFunc(tests, func(holds func(synth.TableRow) bool) bool { return !holds(row) })
	}), nil
}

func storedTime(text string) ([]byte, error) {
	year, _, _ := strings.Cut(text, "-")
	at, err := time.Parse(time.DateTime, strings.Repeat("0", max(0, 4-len(year)))+text)
	if err != nil {
		return nil, tns.Errorf(1861, "literal does not match format string")
	}
	stored := []byte{byte(at.Year()/100 + 100), byte(at.Year()%100 + 100), byte(at.Month()), byte(at.Day()),
		byte(at.Hour() + 1), byte(at.Minute() + 1), byte(at.Second() + 1)}
	if ns := at.Nanosecond(); ns != 0 {
		stored = append(stored, byte(ns>>24), byte(ns>>16), byte(ns>>8), byte(ns))
	}
	return stored, nil
}

func (q *tableQuery) rows(parts []string) (tns.Result, error) {
	rows, err := q.where(parts[4])
	if err != nil {
		return tns.Result{}, err
	}
	return q.project(parts[1], rows)
}

func (q *tableQuery) keys(parts []string) (tns.Result, error) {
	rows, err := q.where(parts[4])
	if err != nil {
		return tns.Result{}, err
	}
	for _, item := range slices.Backward(listItem.FindAllString(parts[1], -1)) {
		column, err := q.columnOf(item)
		if err != nil {
			return tns.Result{}, err
		}
		slices.SortStableFunc(rows, func(a, b synth.TableRow) int {
			return bytes.Compare(q.model.Content(a.Values[column]), q.model.Content(b.Values[column]))
		})
	}
	return q.project(parts[1], rows[:min(int64(len(rows)), number(q.Statement, "n"))])
}

// project answers with a select list's values. Values never change, so they are read as the client fetches.
func (q *tableQuery) project(list string, rows []synth.TableRow) (tns.Result, error) {
	var result tns.Result
	var items []func(synth.TableRow) any
	for i, expression := range listItem.FindAllString(list, -1) {
		kind, item, err := q.compile(strings.TrimSpace(expression))
		if err != nil {
			return result, err
		}
		result.Columns = append(result.Columns, tns.Column{Name: fmt.Sprint("C", i), Type: kind})
		items = append(items, item)
	}
	result.Rows = func(yield func([]any, error) bool) {
		values := make([]any, len(items))
		for _, row := range rows {
			for i, item := range items {
				values[i] = item(row)
			}
			if !yield(values, nil) {
				return
			}
		}
	}
	return result, nil
}

// plainTypes are those in which columns can be selected as they are.
var plainTypes = map[synth.Type]tns.Type{
	synth.Long: tns.Long, synth.LongRaw: tns.LongRaw, synth.Number: tns.Number, synth.Varchar2: tns.Varchar,
	synth.Char: tns.Char, synth.Raw: tns.Raw, synth.Date: tns.Date, synth.Timestamp: tns.Timestamp,
}

// compile returns the type of an item of a select list, and the function that gives its value.
func (q *tableQuery) compile(expression string) (tns.Type, func(synth.TableRow) any, error) {
	switch {
	case joinedItem.MatchString(expression):
		return q.compileJoined(strings.Split(expression, joint))
	case expression == "NULL":
		return tns.Varchar, func(synth.TableRow) any { return nil }, nil
	case strings.Contains(expression, "(t.ROWID"):
		var text []byte
		return tns.Varchar, func(row synth.TableRow) any {
			text = row.ID.Append(text[:0])
			return tns.Stored(text)
		}, nil
	}
	column, err := q.columnOf(expression)
	if err != nil {
		return 0, nil, err
	}
	kind, of := tns.Varchar, q.inHex(expression, q.columns[column].Type)
	if strings.HasPrefix(expression, "t.") {
		kind, of = plainTypes[q.columns[column].Type], func(v *synth.Value) any { return tns.Stored(q.model.Content(v)) }
	} else if strings.Contains(expression, " IS NOT NULL ") {
		of = func(*synth.Value) any { return "P" }
	}
	if kind == 0 {
		return 0, nil, tns.Errorf(3001, "unimplemented feature: selecting %s as it is", expression)
	}
	return kind, func(row synth.TableRow) any {
		if row.Values[column] == nil {
			return nil
		}
		return of(row.Values[column])
	}, nil
}

// compileJoined is compile for texts with commas between them. As in Oracle, a NULL adds no text.
func (q *tableQuery) compileJoined(expressions []string) (_ tns.Type, _ func(synth.TableRow) any, err error) {
	const maxBytes = 4000
	parts := make([]func(synth.TableRow) any, len(expressions))
	for i, expression := range expressions {
		if _, parts[i], err = q.compile(expression); err != nil {
			return 0, nil, err
		}
	}
	var text tns.Stored // the listener has sent it before it asks for the next row
	return tns.Varchar, func(row synth.TableRow) any {
		text = text[:0]
		for _, part := range parts {
			value, _ := part(row).(tns.Stored)
			text = append(append(text, value...), ',')
		}
		if len(text)-1 > maxBytes {
			return tns.Errorf(1489, "result of string concatenation is too long")
		}
		return text[:len(text)-1]
	}, nil
}

var hexPairs = func() (pairs [256]uint16) {
	for b := range pairs {
		pairs[b] = binary.BigEndian.Uint16(fmt.Appendf(nil, "%02X", b))
	}
	return pairs
}()

// inHex gives RAWTOHEX of a value, with the marks of the CASE around it for one that is empty or large.
func (q *tableQuery) inHex(expression string, kind synth.Type) func(*synth.Value) any {
	const maxBytes = 2000
	limit := -1
	if match := inlineSize.FindStringSubmatch(expression); match != nil {
		limit, _ = strconv.Atoi(match[1])
	}
	var text tns.Stored // the listener has sent it before it asks for the next row
	return func(v *synth.Value) any {
		content := q.content(v, kind)
		switch {
		case len(content) == 0:
			return "Z"
		case limit >= 0 && len(content) > limit:
			return "L"
		case len(content) > maxBytes:
			return tns.Errorf(6502, "raw variable length too long")
		}
		digitsOf := slices.Grow(text[:0], 2*len(content))[:2*len(content)]
		for i, b := range content {
			binary.BigEndian.PutUint16(digitsOf[2*i:], hexPairs[b])
		}
		text = digitsOf
		return text
	}
}

func (q *tableQuery) content(v *synth.Value, kind synth.Type) []byte {
	if kind == synth.Vector {
		return []byte("FLOAT32" + v.String())
	}
	return q.model.Content(v)
}

// piece answers the block that reads a part of a large value. It counts bytes where Oracle counts characters.
func (q *tableQuery) piece(parts []string) (tns.Result, error) {
	column, err := q.columnOf(parts[2])
	if err != nil {
		return tns.Result{}, err
	}
	rows, err := q.where("t.ROWID = :row_id")
	if err != nil || len(rows) == 0 {
		return tns.Result{}, tns.Errorf(1403, "no data found")
	}
	content := q.content(rows[0].Values[column], q.columns[column].Type)
	start := min(int(number(q.Statement, "position"))-1, len(content))
	end, following := len(content), 0
	if amount, err := strconv.Atoi(parts[1]); err == nil && start+amount < end {
		end, following = start+amount, start+amount+1
	}
	return tns.Result{Out: map[string]any{"following": following, "data": content[start:end]}}, nil
}

// listExtents fills DBA_EXTENTS for the table that a query of it is about.
func (m *mirror) listExtents(statement tns.Statement) {
	owner, name := text(statement, "1"), text(statement, "2")
	m.exec("DELETE FROM SYS.DBA_EXTENTS; DELETE FROM SYS.ALL_OBJECTS")
	table := m.model.FindTable(owner, name)
	if table == nil {
		return
	}
	for _, e := range table.Extents() {
		partition := fmt.Sprint("P", e.DataObj)
		m.insert("SYS.ALL_OBJECTS", owner, name, partition, "TABLE PARTITION", e.DataObj)
		m.insert("SYS.DBA_EXTENTS", owner, name, partition, "TABLE PARTITION", e.First.File(), e.First.Block(), e.Blocks)
	}
}
