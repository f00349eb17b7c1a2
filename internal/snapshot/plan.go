package snapshot

import (
	"cmp"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/tableread"
)

// This file decides what is left to copy. That follows from the checkpoint, the redo and the journal
// alone, so every run from a checkpoint decides the same.

// maxStaleRows is the number of single rows past which it is cheaper to read their whole table.
const maxStaleRows = 10_000

// scope is the part of a table that a target is to be sent. The zero scope is all of it.
type scope struct {
	// Segments or Rows narrow it, for a target with a key.
	Segments []uint32       `json:"-"`
	Rows     []oracle.RowID `json:"rowids,omitempty"`
	// Empty has the target's table emptied first, since it may hold rows that have gone.
	Empty bool `json:"empty,omitempty"`
}

// edit returns a Copy of a table that may be changed, and is then given to keep.
func (c *Copier) edit(t table, reason string) *checkpoint.Copy {
	old := c.copies[t.id()]
	if old == nil {
		return &checkpoint.Copy{Table: t.id(), Name: t.name(), Reason: reason, Segments: segmentsOf(t)}
	}
	edited := *old
	edited.Recipients = slices.Clone(old.Recipients)
	strength := []string{checkpoint.CopyRequested, checkpoint.CopyOfNew, checkpoint.CopyOfGap}
	if slices.Index(strength, reason) > slices.Index(strength, old.Reason) {
		edited.Reason = reason
	}
	return &edited
}

// keep makes a Copy the table's own, or ends it if nothing is left of it. With replan, the chunks that are
// being read are of no use any more.
func (c *Copier) keep(t table, edited *checkpoint.Copy, replan bool) {
	edited.Recipients = slices.DeleteFunc(edited.Recipients, func(r checkpoint.Recipient) bool {
		return len(r.Ranges)+len(r.Rows) == 0
	})
	if len(edited.Recipients) == 0 {
		c.end(edited.Table)
		return
	}
	c.changed = c.changed || c.copies[edited.Table] == nil
	c.copies[edited.Table] = edited
	c.definitions[edited.Table] = t.definition
	c.busy.Store(true)
	if replan {
		k := c.newTask(t, edited)
		c.putOldPartitionsLast(t, edited, k.ranges)
		c.pool.replace(k)
	}
}

func (c *Copier) end(id change.TableID) {
	c.changed = c.changed || c.copies[id] != nil
	delete(c.copies, id)
	delete(c.definitions, id)
	c.pool.remove(id)
}

// segmentsOf returns the data object ids of a heap table, in order.
func segmentsOf(t table) []uint32 {
	if t.definition.IndexOrganized {
		return nil
	}
	return t.Dictionary.RowSegments(t.definition.Obj)
}

// wholeOf returns the ranges of all rows in some segments. Without any, that is one range of all keys.
func wholeOf(segments []uint32) []tableread.Range {
	if len(segments) == 0 {
		return []tableread.Range{{}}
	}
	return withSegments(nil, segments)
}

// withSegments returns ranges in which some segments are whole. It does not change its argument.
func withSegments(ranges []tableread.Range, segments []uint32) []tableread.Range {
	if len(ranges) > 0 && ranges[0].Segment == 0 {
		return wholeOf(nil)
	}
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r tableread.Range) bool { return has(segments, r.Segment) })
	for _, segment := range segments {
		ranges = append(ranges, tableread.Range{Segment: segment})
	}
	slices.SortStableFunc(ranges, func(a, b tableread.Range) int { return cmp.Compare(a.Segment, b.Segment) })
	return ranges
}

func has(sorted []uint32, segment uint32) bool {
	_, found := slices.BinarySearch(sorted, segment)
	return found
}

// rangesIn returns those of a recipient's ranges that lie in a segment.
func rangesIn(ranges []tableread.Range, segment uint32) []tableread.Range {
	start, _ := slices.BinarySearchFunc(ranges, segment, func(r tableread.Range, segment uint32) int {
		return cmp.Compare(r.Segment, segment)
	})
	end := start
	for end < len(ranges) && ranges[end].Segment == segment {
		end++
	}
	return ranges[start:end]
}

// isUntouched reports whether nothing of a segment has been sent.
func isUntouched(ranges []tableread.Range, segment uint32) bool {
	if len(ranges) > 0 && ranges[0].Segment == 0 {
		segment = 0
	}
	in := rangesIn(ranges, segment)
	return len(in) == 1 && len(in[0].From)+len(in[0].To) == 0
}

func recipientOf(edited *checkpoint.Copy, name string) *checkpoint.Recipient {
	for i := range edited.Recipients {
		if edited.Recipients[i].Name == name {
			return &edited.Recipients[i]
		}
	}
	return nil
}

// add adds a part of a table to what a target is yet to be sent.
func (c *Copier) add(t table, edited *checkpoint.Copy, target int, part scope) {
	name := c.opts.Targets[target]
	if recipientOf(edited, name) == nil {
		edited.Recipients = append(edited.Recipients, checkpoint.Recipient{Name: name, Keyless: len(t.seenBy(target).Key) == 0})
	}
	r := recipientOf(edited, name)
	isElsewhere := func(row oracle.RowID) bool { return !has(edited.Segments, row.DataObj) }
	switch {
	case part.Empty:
		r.Empty, r.Ranges, r.Rows = true, wholeOf(edited.Segments), nil
	case len(part.Segments) > 0 && len(edited.Segments) > 0:
		r.Ranges = withSegments(r.Ranges, part.Segments)
	case len(part.Rows) > 0 && len(r.Rows)+len(part.Rows) <= maxStaleRows && !slices.ContainsFunc(part.Rows, isElsewhere):
		r.Rows = slices.Concat(withoutRows(r.Rows, part.Rows), part.Rows)
	default:
		r.Ranges, r.Rows = wholeOf(edited.Segments), nil
	}
}

func withoutRows(rows, taken []oracle.RowID) []oracle.RowID {
	if len(rows) == 0 || len(taken) == 0 {
		return rows
	}
	isTaken := make(map[oracle.RowID]bool, len(taken))
	for _, row := range taken {
		isTaken[row] = true
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row oracle.RowID) bool { return isTaken[row] })
}

// followDictionaries brings the copies in line with the DDL since it was last called. At the start of a
// run, the targets' views may have changed too.
func (c *Copier) followDictionaries(atStart bool) {
	changed := atStart
	for i, container := range c.opts.Containers {
		version := container.Dictionary.Version()
		changed = changed || version != c.versions[i]
		c.versions[i] = version
	}
	if !changed {
		return
	}
	clear(c.segments)
	for _, old := range c.sortedCopies() {
		before := c.definitions[old.Table]
		t, captured := c.find(old.Table)
		if !captured {
			c.opts.Log.Warn("the copy of a table has ended early: the table was dropped, or has left the filter", "table", old.Name)
			c.end(old.Table)
		} else if t.definition != before || !slices.Equal(segmentsOf(t), old.Segments) {
			c.follow(t)
		}
		if before != nil && (!captured || t.definition.FullName() != before.FullName()) {
			c.passToNamesake(old, before.FullName())
		}
	}
}

func (c *Copier) sortedCopies() []*checkpoint.Copy {
	var all []*checkpoint.Copy
	for _, each := range c.copies {
		all = append(all, each)
	}
	slices.SortFunc(all, func(a, b *checkpoint.Copy) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Table.Obj, b.Table.Obj))
	})
	return all
}

// follow adapts a table's copy to a new definition or to new segments.
func (c *Copier) follow(t table) {
	edited := c.edit(t, "")
	now := segmentsOf(t)
	gone := slices.DeleteFunc(slices.Clone(edited.Segments), func(segment uint32) bool { return has(now, segment) })
	added := slices.DeleteFunc(slices.Clone(now), func(segment uint32) bool { return has(edited.Segments, segment) })
	edited.Segments = now
	for i := range edited.Recipients {
		r := &edited.Recipients[i]
		target := slices.Index(c.opts.Targets, r.Name)
		if target < 0 || !t.seenBy(target).Captured {
			r.Ranges, r.Rows = nil, nil
			continue
		}
		wasKeyless := r.Keyless
		r.Keyless = len(t.seenBy(target).Key) == 0
		moveHeld(r, gone, added)
		mixed := moveRanges(r, gone, added)
		// Without a key, the target must hold exactly the rows that lie outside its ranges.
		if r.Keyless && (mixed || !wasKeyless) || r.Empty {
			c.add(t, edited, target, scope{Empty: true})
		}
	}
	c.keep(t, edited, true)
}

// moveRanges follows DDL that has replaced segments, and so may have moved rows from those that have gone
// to those that were added. It reports whether rows that were sent may now lie among rows that were not.
func moveRanges(r *checkpoint.Recipient, gone, added []uint32) (mixed bool) {
	sent := slices.ContainsFunc(gone, func(segment uint32) bool { return !isUntouched(r.Ranges, segment) })
	before := len(r.Ranges) + len(r.Rows)
	r.Ranges = slices.DeleteFunc(slices.Clone(r.Ranges), func(each tableread.Range) bool { return has(gone, each.Segment) })
	r.Rows = slices.DeleteFunc(slices.Clone(r.Rows), func(row oracle.RowID) bool { return has(gone, row.DataObj) })
	unsent := len(r.Ranges)+len(r.Rows) < before
	if len(added) == 0 || sent && !unsent {
		return false
	}
	r.Ranges = withSegments(r.Ranges, added)
	return sent
}

// passToNamesake copies the table that has taken the name of one that was being copied. That is the end
// of an online redefinition, after which the targets go on with the rows that they have.
func (c *Copier) passToNamesake(old *checkpoint.Copy, name string) {
	c.eachTable(func(t table) {
		if t.id().Container != old.Table.Container || t.definition.FullName() != name {
			return
		}
		edited := c.edit(t, old.Reason)
		for _, target := range t.takers() {
			if r := recipientOf(old, c.opts.Targets[target]); r != nil {
				c.add(t, edited, target, scope{Empty: r.Empty || len(t.seenBy(target).Key) == 0})
			}
		}
		c.keep(t, edited, true)
	})
}

// takenTables remembers which tables each target takes, so that a later run finds those that are new to it.
type takenTables struct {
	now, left map[string][]change.TableID
	// versions sums those of the dictionaries from which now was listed.
	versions uint64
}

func (c *Copier) listTaken() map[string][]change.TableID {
	var versions uint64
	for _, container := range c.opts.Containers {
		versions += container.Dictionary.Version()
	}
	if c.taken.now != nil && versions == c.taken.versions {
		return c.taken.now
	}
	now := map[string][]change.TableID{}
	for _, name := range c.opts.Targets {
		now[name] = nil
	}
	c.eachTable(func(t table) {
		for _, target := range t.takers() {
			now[c.opts.Targets[target]] = append(now[c.opts.Targets[target]], t.id())
		}
	})
	c.taken.now, c.taken.versions = now, versions
	return now
}

// beginNewTables begins the copies of a first run, of an added target, and of the tables that a filter has gained.
func (c *Copier) beginNewTables() {
	from := c.opts.From
	if !c.opts.NewTables {
		return
	}
	c.taken.left = map[string][]change.TableID{}
	edits := map[change.TableID]*checkpoint.Copy{}
	var tables []table
	for target, name := range c.opts.Targets {
		savedName := name
		if c.isSoleHeir() {
			savedName = from.Targets[0].Name
		}
		before, listed := from.Copies.Taken[savedName]
		part := from.Target(savedName)
		isAdded := part == nil || part.JoinedSCN != 0 && part.Position == (message.Position{})
		if !listed && !isAdded && !from.Copies.Initial {
			continue // earlier runs kept no list
		}
		formerly := slices.Concat(from.Copies.Left[savedName], c.journal.joinedTables(savedName))
		had, left := setOf(before), setOf(formerly)
		for _, id := range c.listTaken()[name] {
			if t, _ := c.find(id); !had[id] {
				if edits[id] == nil {
					edits[id] = c.edit(t, checkpoint.CopyOfNew)
					tables = append(tables, t)
				}
				isNew := !left[id] && recipientOf(edits[id], name) == nil
				// A table that comes back has missed deletes.
				c.add(t, edits[id], target, scope{Empty: left[id] && (t.canEmpty(target) || len(t.seenBy(target).Key) == 0)})
				recipientOf(edits[id], name).FromEmpty = isNew && !from.JustSkipped
			}
		}
		now := setOf(c.listTaken()[name])
		c.taken.left[name] = slices.DeleteFunc(slices.Concat(formerly, before), func(id change.TableID) bool { return now[id] })
	}
	for _, t := range tables {
		c.keep(t, edits[t.id()], true)
	}
	if len(tables) > 0 {
		c.opts.Log.Info("copying the existing rows, beside the capture", "tables", len(tables))
	}
}

func setOf(ids []change.TableID) map[change.TableID]bool {
	set := make(map[change.TableID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
