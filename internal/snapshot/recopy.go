package snapshot

import (
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
)

// Recopy is a table that a target has found stale, and wants truncated and copied again. The target asks at
// each start until the copy has begun, so nothing is stored until the request enters the journal.
type Recopy struct {
	Table  change.TableID
	Target string
	// name is the one that the table has at the start, or "".
	name string
}

func (c *Copier) namedRecopies() []Recopy {
	recopies := slices.Clone(c.opts.Recopies)
	for i := range recopies {
		if t, captured := c.find(recopies[i].Table); captured {
			recopies[i].name = t.name()
		}
	}
	return recopies
}

func (c *Copier) recopyEntries(recopies []Recopy) (entries []*entry) {
	for _, r := range recopies {
		// After an online redefinition in the meantime, the target keeps the stale rows for another object.
		if _, captured := c.find(r.Table); !captured {
			c.eachTable(func(t table) {
				if t.id().Container == r.Table.Container && t.name() == r.name {
					r.Table = t.id()
				}
			})
		}
		entries = append(entries, &entry{Table: r.Table, Targets: []string{r.Target}, Request: &scope{Empty: true}, Needed: true})
	}
	return entries
}

// targetsAheadOfJournal returns those that have been sent chunks by a newer state than this one.
func (c *Copier) targetsAheadOfJournal() (names []string) {
	content := c.journal.load()
	for name, lastChunk := range c.opts.LastChunks {
		if uint64(lastChunk) > content.First+uint64(len(content.Entries)) {
			names = append(names, name)
		}
	}
	return names
}

// noteRepeated lists a copy that must begin again with a truncation, if its target has no key for the table and may
// have had the rows from a newer state.
func (c *Copier) noteRepeated(repeated *checkpoint.Copy, r *checkpoint.Recipient) {
	recopy := Recopy{Table: repeated.Table, Target: r.Name}
	if r.Keyless && !r.Empty && slices.Contains(c.aheadOfJournal, r.Name) && !slices.Contains(c.repeated, recopy) {
		c.opts.Log.Warn("the state is an older copy, so a table without a key is emptied and copied again",
			"table", repeated.Name, "target", r.Name)
		c.repeated = append(c.repeated, recopy)
	}
}

// takeRepeatedCopies returns, once, those of the copies that are under way or have been replayed.
func (c *Copier) takeRepeatedCopies() []Recopy {
	if len(c.aheadOfJournal) == 0 {
		return nil
	}
	for _, each := range c.sortedCopies() {
		for i := range each.Recipients {
			c.noteRepeated(each, &each.Recipients[i])
		}
	}
	recopies := c.repeated
	c.aheadOfJournal, c.repeated = nil, nil
	return recopies
}

// RequestedTruncations returns those of a target's tables for which a Request with Truncate waits in a state folder.
func RequestedTruncations(folder checkpoint.Folder, target string, tables []*change.Table) map[change.TableID]bool {
	return requestedTables(folder, tables, func(r *Request) bool {
		return r.Truncate && (len(r.Targets) == 0 || slices.Contains(r.Targets, target))
	})
}

// RequestedCancellations returns those of some tables for which a Request with Cancel waits in a state folder.
func RequestedCancellations(folder checkpoint.Folder, tables []*change.Table) map[change.TableID]bool {
	return requestedTables(folder, tables, func(r *Request) bool { return r.Cancel })
}

func requestedTables(folder checkpoint.Folder, tables []*change.Table, counts func(*Request) bool) map[change.TableID]bool {
	requested := map[change.TableID]bool{}
	for _, path := range listRequests(folder) {
		var request Request
		if readShared(folder.FS, path, &request) != nil || !counts(&request) { // one that cannot be read is refused when it is taken
			continue
		}
		for _, pattern := range request.Tables {
			for _, t := range matching(pattern, tables, (*change.Table).FullName) {
				requested[t.ID()] = true
			}
		}
	}
	return requested
}
