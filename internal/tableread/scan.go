package tableread

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	ora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/converters"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
)

// Spool keeps a LOB of any size. It is called before the LOB's row is passed on, and must have fill write
// the content to some place from which the result reads it.
type Spool func(fill func(io.Writer) error) (lob.Value, error)

func inMemory(fill func(io.Writer) error) (lob.Value, error) {
	var content bytes.Buffer
	err := fill(&content)
	return lob.Value{Size: int64(content.Len()), Inline: content.Bytes()}, err
}

// scan turns the rows of a query into events.
type scan struct {
	session
	Query
	fields []field
	// head is the query up to its condition.
	head string
	// values has the row's ROWID with the joined fields, and then one for each other field. targets point to them.
	values, targets []any
	rowID           string

	event change.Event
	arena []byte
}

func newScan(s session, q Query) *scan {
	sc := &scan{session: s, Query: q, fields: fieldsOf(q.Table)}
	list := []string{"ROWIDTOCHAR(t.ROWID)"}
	room := maxJoined
	if q.Table.IndexOrganized {
		list[0] = "NULL"
		if slices.ContainsFunc(sc.fields, func(f field) bool { return f.pieces != "" }) {
			list[0], room = "CAST(t.ROWID AS VARCHAR2(4000))", 0
		}
	}
	// The driver spends more on each item of a row than on its bytes, so short values come as one.
	for i := range sc.fields {
		f := &sc.fields[i]
		f.joined = room > 0 && f.isShort()
		if f.joined {
			list[0] += " || ',' || " + f.expression
			room--
		} else {
			list = append(list, f.expression)
		}
	}
	hint := "NO_PARALLEL(t)"
	if q.byBlocks() {
		hint += " ROWID(t)"
	}
	sc.head = fmt.Sprintf("SELECT /*+ %s */ %s FROM %s AS OF SCN :scn t", hint, strings.Join(list, ", "), sqlName(q.Table))
	sc.values = make([]any, len(list))
	for i := range sc.values {
		sc.targets = append(sc.targets, &sc.values[i])
	}
	sc.event = change.Event{Op: change.Insert, Copied: true, Table: q.Table, Obj: q.Table.Obj, Keyed: q.Table.IndexOrganized}
	sc.event.SCN = q.SCN
	return sc
}

func (s *scan) run(ctx context.Context, where condition, row func(*change.Event) error) error {
	args := append([]any{int64(s.SCN)}, where.args...)
	return s.each(ctx, s.head+where.clause(), args, s.targets, func() error {
		if err := s.decodeRow(ctx); err != nil {
			return err
		}
		return row(&s.event)
	})
}

func (s *scan) decodeRow(ctx context.Context) (err error) {
	e := &s.event
	e.Cells, e.LOBs, s.arena = e.Cells[:0], e.LOBs[:0], s.arena[:0]
	joined, _ := s.values[0].(string)
	s.rowID, joined, _ = strings.Cut(joined, ",")
	others := s.values[1:]
	if !e.Keyed {
		if e.RowID, err = oracle.ParseRowID(s.rowID); err != nil {
			return fmt.Errorf("table %s: %w", s.Table.FullName(), err)
		}
	}
	for i := range s.fields {
		f := &s.fields[i]
		if f.joined {
			var digits string
			digits, joined, _ = strings.Cut(joined, ",")
			err = s.addJoined(f, digits)
		} else {
			err = s.addItem(ctx, f, others[0])
			others = others[1:]
		}
		if err != nil {
			return fmt.Errorf("table %s, column %s: %w", s.Table.FullName(), f.column.Name, err)
		}
	}
	return nil
}

// addJoined adds the cell of a joined field. Oracle joins a NULL as no text.
func (s *scan) addJoined(f *field, digits string) error {
	if digits == "" {
		return nil
	}
	stored, err := s.fromHex(digits)
	s.event.Cells = append(s.event.Cells, change.Cell{Column: f.index, New: change.Stored, After: stored})
	return err
}

// addItem adds the cell of a field that has its own item in the select list.
func (s *scan) addItem(ctx context.Context, f *field, given any) error {
	if given == nil || given == "" {
		return nil
	}
	s.event.Cells = append(s.event.Cells, change.Cell{Column: f.index})
	return s.decodeCell(ctx, f, given, &s.event.Cells[len(s.event.Cells)-1])
}

var reasonNotDecoded = []byte("its type cannot be read")

func (s *scan) decodeCell(ctx context.Context, f *field, given any, cell *change.Cell) (err error) {
	text, isText := given.(string)
	var content lob.Value
	switch {
	case f.column.Masked:
		cell.New = change.Masked
		return nil
	case !f.column.Type.Decoded():
		cell.New, cell.After = change.Unavailable, reasonNotDecoded
		return nil
	case !isText:
		content.Inline, _ = given.([]byte)
	case f.plain:
		content.Inline = s.keep(text)
	case f.column.Type == tabledef.TypeLong:
		content.Inline, err = encodeAgain(text, f.column.Charset)
	case text == markEmpty:
	case text == markLarge:
		content, err = s.readPieces(ctx, f)
	default:
		content.Inline, err = s.fromHex(text)
	}
	if err == nil && f.column.Type == tabledef.TypeVector {
		content.Inline, err = storedVector(string(content.Inline))
	}
	switch {
	case err != nil:
		return err
	case content.Source != nil:
		s.event.SetNewLOB(cell, content)
	case f.column.Locator:
		content.Size = int64(len(content.Inline))
		s.event.SetNewLOB(cell, content)
	case len(content.Inline) == 0:
		cell.New = change.Null
	default:
		cell.New, cell.After = change.Stored, content.Inline
	}
	return nil
}

// keep copies a text into the arena.
func (s *scan) keep(text string) []byte {
	start := len(s.arena)
	s.arena = append(s.arena, text...)
	return s.arena[start:len(s.arena):len(s.arena)]
}

var errNotHex = errors.New("the value did not come in hexadecimal")

// fromHex decodes into the arena. Package hex would need a copy of the text as bytes, for every value.
func (s *scan) fromHex(text string) ([]byte, error) {
	start := len(s.arena)
	s.arena = slices.Grow(s.arena, len(text)/2)
	room := s.arena[start : start+len(text)/2]
	var seen uint16 // has a bit above the byte after anything that is no digit
	for i := range room {
		pair := highNibbles[text[2*i]] | lowNibbles[text[2*i+1]]
		room[i] = byte(pair)
		seen |= pair
	}
	sound := len(text)%2 == 0 && seen <= 0xff
	if !sound {
		return nil, errNotHex
	}
	s.arena = s.arena[:start+len(text)/2]
	return s.arena[start:len(s.arena):len(s.arena)], nil
}

var highNibbles, lowNibbles = nibbleTable(4), nibbleTable(0)

// nibbleTable has the value of each of RAWTOHEX's digits, shifted, and 0x100 for any other byte.
func nibbleTable(shift int) (table [256]uint16) {
	for i := range table {
		table[i] = 0x100
	}
	for value, digit := range "0123456789ABCDEF" {
		table[digit] = uint16(value) << shift
	}
	return table
}

// encodeAgain returns the bytes of a LONG, which the driver has turned into UTF-8.
func encodeAgain(text string, charset uint16) ([]byte, error) {
	converter := converters.NewStringConverter(int(charset))
	if converter == nil {
		return nil, fmt.Errorf("a LONG in character set %d cannot be read; drop or mask the column", charset)
	}
	return converter.Encode(text), nil
}

// readPieces reads a large value of the present row.
func (s *scan) readPieces(ctx context.Context, f *field) (lob.Value, error) {
	const maxRaw = 32767
	spool := s.Spool
	if spool == nil || !f.column.Locator || f.column.Type == tabledef.TypeVector {
		spool = inMemory
	}
	return spool(func(w io.Writer) error {
		statement, err := s.conn.PrepareContext(ctx, f.pieces)
		if err != nil {
			return s.catalog.Explain(ctx, err)
		}
		defer statement.Close()
		for position := int64(1); position != 0; {
			var piece []byte
			var following int64
			_, err := statement.ExecContext(ctx,
				sql.Named("position", position), sql.Named("scn", int64(s.SCN)), sql.Named("row_id", s.rowID),
				sql.Named("following", sql.Out{Dest: &following}), sql.Named("data", ora.Out{Dest: &piece, Size: maxRaw}))
			if err != nil {
				return s.catalog.Explain(ctx, err)
			}
			if following != 0 && following <= position {
				return errors.New("the database gives no more of the LOB")
			}
			if _, err := w.Write(piece); err != nil {
				return err
			}
			position = following
		}
		return nil
	})
}
