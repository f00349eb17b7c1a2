package tableread

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"

	"redoflow/internal/catalog"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
)

// Bound is a place in a table: a block's address, or a key. Bounds compare as their bytes do.
type Bound []byte

// Range is the rows from one Bound up to, and without, another. An empty Bound is the start or the end.
type Range struct {
	// Segment is the data object id of a heap table or partition, whose blocks the bounds then name.
	// It is 0 in a range of keys.
	Segment uint32 `json:"segment,omitempty"`
	From    Bound  `json:"from,omitempty"`
	To      Bound  `json:"to,omitempty"`
}

// BlockBound returns the Bound before a block's first row.
func BlockBound(block oracle.DBA) Bound { return binary.BigEndian.AppendUint32(nil, uint32(block)) }

// blocks returns the first and the last block of a range of blocks.
func (r *Range) blocks() (first, last oracle.DBA) {
	last = math.MaxUint32
	if len(r.From) == 4 {
		first = oracle.DBA(binary.BigEndian.Uint32(r.From))
	}
	if len(r.To) == 4 {
		last = oracle.DBA(binary.BigEndian.Uint32(r.To)) - 1
	}
	return first, last
}

// Holds reports whether a row lies in a range of blocks.
func (r *Range) Holds(row oracle.RowID) bool {
	first, last := r.blocks()
	return row.DataObj == r.Segment && first <= row.DBA && row.DBA <= last
}

// Without returns what is left of some ranges once another is taken out. It does not change them.
func Without(ranges []Range, taken Range) []Range {
	var left []Range
	for _, r := range ranges {
		if r.Segment != taken.Segment || endsBy(r.To, taken.From) || endsBy(taken.To, r.From) {
			left = append(left, r)
			continue
		}
		if bytes.Compare(r.From, taken.From) < 0 {
			left = append(left, Range{r.Segment, r.From, taken.From})
		}
		if len(taken.To) > 0 && !endsBy(r.To, taken.To) {
			left = append(left, Range{r.Segment, taken.To, r.To})
		}
	}
	return left
}

// endsBy reports whether a range that goes up to end has no row at or after a place.
func endsBy(end, place Bound) bool { return len(end) > 0 && bytes.Compare(end, place) <= 0 }

// Layout says where a table's rows lay when it was asked. It only helps to cut ranges of even size:
// a range holds all rows between its bounds, also those in blocks that were added since.
type Layout struct {
	// Rows is the optimizer's last count, or 0.
	Rows    int64
	extents []catalog.Extent // by segment and block
}

// Layout asks where a table's rows lie.
func (r *Reader) Layout(ctx context.Context, table *change.Table) (*Layout, error) {
	facts, err := r.catalog.TableFacts(ctx, table.Owner, table.Name)
	layout := &Layout{Rows: facts.Rows}
	if err == nil && !table.IndexOrganized {
		layout.extents, err = r.catalog.Extents(ctx, table.Owner, table.Name, cmp.Or(facts.SegmentName, table.Name))
	}
	if err != nil {
		return nil, r.classify(ctx, table, err, false)
	}
	slices.SortFunc(layout.extents, func(a, b catalog.Extent) int {
		return cmp.Or(cmp.Compare(a.DataObj, b.DataObj), cmp.Compare(a.First, b.First))
	})
	return layout, nil
}

// runs calls yield with each run of the table's blocks in a range, in order, until it returns false.
func (l *Layout) runs(r Range, yield func(first oracle.DBA, blocks int64) bool) {
	first, last := r.blocks()
	lastOf := func(e catalog.Extent) oracle.DBA { return e.First + oracle.DBA(e.Blocks) - 1 }
	start, _ := slices.BinarySearchFunc(l.extents, first, func(e catalog.Extent, block oracle.DBA) int {
		return cmp.Or(cmp.Compare(e.DataObj, r.Segment), cmp.Compare(lastOf(e), block))
	})
	for _, e := range l.extents[start:] {
		if e.DataObj != r.Segment || e.First > last {
			return
		}
		from := max(e.First, first)
		if !yield(from, int64(min(lastOf(e), last)-from)+1) {
			return
		}
	}
}

// Blocks counts the table's blocks in a range of blocks.
func (l *Layout) Blocks(r Range) (count int64) {
	l.runs(r, func(_ oracle.DBA, blocks int64) bool {
		count += blocks
		return true
	})
	return count
}

// BlocksUpTo counts the table's blocks in some ranges of blocks, and stops at a limit.
func (l *Layout) BlocksUpTo(ranges []Range, limit int64) (count int64) {
	for i := 0; i < len(ranges) && count < limit; i++ {
		l.runs(ranges[i], func(_ oracle.DBA, blocks int64) bool {
			count += blocks
			return count < limit
		})
	}
	return min(count, limit)
}

// FirstBlocks returns the start of a range of blocks, with at most so many of the table's.
func (l *Layout) FirstBlocks(r Range, limit int64) Range {
	start := r
	l.runs(r, func(first oracle.DBA, blocks int64) bool {
		if blocks > limit {
			start.To = BlockBound(first + oracle.DBA(limit))
			return false
		}
		limit -= blocks
		return true
	})
	return start
}

// FirstKeys returns the start of a range of keys, which has so many rows at most now. The table must be
// one of which CanCompareKeys is true.
func (r *Reader) FirstKeys(ctx context.Context, table *change.Table, keys Range, rows int64) (Range, error) {
	conditions, err := keyRangeConditions(table, keys)
	if err != nil {
		return keys, err
	}
	var names, inHex []string
	texts := make([]string, len(table.Key))
	targets := make([]any, len(table.Key))
	for i, column := range table.Key {
		names = append(names, "t."+tabledef.QuoteName(table.Columns[column].Name))
		inHex = append(inHex, "RAWTOHEX("+names[i]+")")
		targets[i] = &texts[i]
	}
	list := strings.Join(names, ", ")
	wanted := rows + 1 // the key after the last row is the bound
	err = r.inSession(ctx, table, true, func(s session) error {
		for i := 0; i < len(conditions) && wanted > 0; i++ {
			query := fmt.Sprintf("SELECT %s FROM (SELECT /*+ FIRST_ROWS(1000) */ %s FROM %s t%s ORDER BY %s) t WHERE ROWNUM <= :n",
				strings.Join(inHex, ", "), list, sqlName(table), conditions[i].clause(), list)
			err := s.each(ctx, query, append(conditions[i].args, wanted), targets, func() error {
				wanted--
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || wanted > 0 {
		return keys, err
	}
	key := make([][]byte, len(texts))
	for i, text := range texts {
		if key[i], err = hex.DecodeString(text); err != nil {
			return keys, fmt.Errorf("table %s: a key did not come in hexadecimal", table.FullName())
		}
	}
	// Rows can share a key that only the filter names, and then no bound lies between them.
	if end := KeyBound(key); bytes.Compare(end, keys.From) > 0 {
		keys.To = end
	}
	return keys, nil
}

// A key's Bound has each column's bytes, with a zero written as 00 FF, and then 00 00.
var (
	escapedZero = []byte{0, 0xff}
	endOfColumn = []byte{0, 0}
)

// KeyBound returns the Bound before the row with a key, which is the stored bytes of its columns.
func KeyBound(key [][]byte) (bound Bound) {
	for _, column := range key {
		bound = append(bound, bytes.ReplaceAll(column, []byte{0}, escapedZero)...)
		bound = append(bound, endOfColumn...)
	}
	return bound
}

// Key returns the key of a Bound in a range of keys, or nil at the start and the end.
func (b Bound) Key() (key [][]byte) {
	for len(b) > 0 {
		var column []byte
		column, b, _ = bytes.Cut(b, endOfColumn)
		key = append(key, bytes.ReplaceAll(column, escapedZero, []byte{0}))
	}
	return key
}
