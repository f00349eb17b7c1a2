package snapshot

import (
	"cmp"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/tableread"
	"redoflow/internal/txn"
)

// This file keeps track of the segments of which a target holds rows while it is being filled.
//
// A gap in any other segment needs no TRUNCATE, and no new beginning. That is what lets a copy end although
// it takes longer than the time between two drops of the table's oldest partition.

// recipient returns a target's part in the copy of a table, or nil.
func (c *Copier) recipient(t table, target int) *checkpoint.Recipient {
	if underway := c.copies[t.id()]; underway != nil {
		return recipientOf(underway, c.opts.Targets[target])
	}
	return nil
}

// hold notes that a recipient has been sent rows of a segment.
func hold(r *checkpoint.Recipient, segment uint32) {
	if at, found := slices.BinarySearch(r.Held, segment); r.FromEmpty && !found {
		r.Held = slices.Insert(slices.Clone(r.Held), at, segment)
	}
}

// moveHeld follows DDL that has replaced segments, and so may have moved rows to those that were added.
func moveHeld(r *checkpoint.Recipient, gone, added []uint32) {
	if slices.ContainsFunc(gone, func(segment uint32) bool { return has(r.Held, segment) }) {
		for _, segment := range added {
			hold(r, segment)
		}
	}
}

// NoteRows is given a transaction before it is added to the stream. A target with a key is sent its changes
// even to rows that are yet to be copied.
func (c *Copier) NoteRows(t *txn.Txn) {
	if len(c.copies) == 0 {
		return
	}
	container := c.opts.Containers[t.ContainerIndex].Database.Container
	for i := range t.Refs {
		ref := &t.Refs[i]
		if !ref.Output || ref.Statement || ref.Table == nil {
			continue
		}
		underway := c.copies[change.TableID{Container: container, Obj: ref.Table.Obj}]
		if underway == nil {
			continue
		}
		segment := c.segmentOf(t.ContainerIndex, underway, ref.Obj)
		isNews := func(r checkpoint.Recipient) bool { return r.FromEmpty && !r.Keyless && !has(r.Held, segment) }
		if !slices.ContainsFunc(underway.Recipients, isNews) {
			continue
		}
		edited := *underway
		edited.Recipients = slices.Clone(underway.Recipients)
		for j := range edited.Recipients {
			if r := &edited.Recipients[j]; isNews(*r) {
				hold(r, segment)
			}
		}
		c.copies[edited.Table] = &edited
	}
}

// segmentOf returns the data object id of a table or partition that is being copied, or 0 if it is not among its segments.
func (c *Copier) segmentOf(container int, underway *checkpoint.Copy, obj uint32) uint32 {
	id := change.TableID{Container: underway.Table.Container, Obj: obj}
	if _, known := c.segments[id]; !known {
		c.segments[id] = 0
		for _, segment := range underway.Segments {
			_, owner := c.opts.Containers[container].Dictionary.DataObject(segment)
			c.segments[change.TableID{Container: id.Container, Obj: owner}] = segment
		}
	}
	return c.segments[id]
}

// isSpared reports whether DDL that the copies have not followed yet has taken segments from a table, and
// the target holds no row of them.
func (c *Copier) isSpared(t table, target int) bool {
	r := c.recipient(t, target)
	if r == nil || !r.FromEmpty {
		return false
	}
	now := segmentsOf(t)
	gone := slices.DeleteFunc(slices.Clone(c.copies[t.id()].Segments), func(segment uint32) bool { return has(now, segment) })
	return len(gone) > 0 && !slices.ContainsFunc(gone, func(segment uint32) bool { return has(r.Held, segment) })
}

// putOldPartitionsLast orders the ranges to read, if some recipient cannot follow the drop of a partition.
// The oldest is the likeliest to be dropped, and is told by its object id, which a move does not change.
func (c *Copier) putOldPartitionsLast(t table, underway *checkpoint.Copy, ranges []tableread.Range) {
	cannotFollow := func(r checkpoint.Recipient) bool {
		return t.Views[slices.Index(c.opts.Targets, r.Name)].Events.NoPartitionEvent
	}
	if len(underway.Segments) < 2 || !slices.ContainsFunc(underway.Recipients, cannotFollow) {
		return
	}
	slices.SortStableFunc(ranges, func(a, b tableread.Range) int {
		_, objA := t.Dictionary.DataObject(a.Segment)
		_, objB := t.Dictionary.DataObject(b.Segment)
		return cmp.Compare(objB, objA)
	})
}
