package snapshot

import (
	"slices"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
	"redoflow/internal/tableread"
)

// need is how much of a column is read.
type need uint8

const (
	needsNothing need = iota
	needsNullness
	needsValue
)

// needsOf returns what some targets need of each stored column of a table.
func needsOf(t table, targets []int) []need {
	byNumber := map[int]need{}
	for _, target := range targets {
		seen := t.seenBy(target)
		for i := range seen.Columns {
			column := &seen.Columns[i]
			wanted := needsValue
			if column.Omitted && !column.InKey && !slices.Contains(seen.Key, i) && !slices.Contains(seen.Tag, i) {
				wanted = needsNothing
			} else if column.Masked {
				wanted = needsNullness
			}
			byNumber[column.Internal] = max(byNumber[column.Internal], wanted)
		}
	}
	needs := make([]need, len(t.definition.Columns))
	for i := range needs {
		needs[i] = byNumber[t.definition.Columns[i].Internal]
	}
	return needs
}

// task is the reading of one table under one definition, for one set of targets. The fields up to
// ranges never change, and the pool's mutex guards the others.
type task struct {
	id         change.TableID
	container  int
	definition *tabledef.Table
	// table has every stored column, and says which are read.
	table   *change.Table
	needs   []need
	targets []string
	// optional says that a failure is shown and tried again, and does not stop the run.
	optional bool
	// byKeys says that ranges of keys can be cut. Without that, a table without segments is one chunk.
	byKeys   bool
	waitsFor oracle.SCN

	// ranges and rows are those that no session has taken.
	ranges []tableread.Range
	rows   []oracle.RowID
	// waiting says that the load of waitsFor may still be open.
	waiting bool
	// lastChange is at or above the SCN of each commit to the table that the stream has come to. No chunk is older.
	lastChange oracle.SCN
	// refused is the highest SCN of the stream as of which the database would not show the table.
	refused oracle.SCN

	// layout is nil until the table has been checked. cutting says that a session is asking where to cut it.
	layout  *tableread.Layout
	cutting bool
	// size is that of the next chunk, in blocks or in their worth of rows.
	size int64
	// patience is how long a commit waits for a chunk.
	patience time.Duration

	// problem is the last failure since a success, failures their number, and failedAt the SCN of the first.
	problem   error
	failures  int
	failedAt  oracle.SCN
	notBefore time.Time

	began    time.Time
	rowsRead int64
}

// A chunk grows until it takes a good part of a second to read, which is what a commit to its table may wait.
const (
	// The LOBs of a table's rows lie outside its blocks, so its first chunk has fewer.
	firstChunkBlocks, firstChunkBlocksWithLOBs = 128, 32

	maxChunkBlocks = 1 << 16
	chunkBytes     = 4 << 20
	chunkTime      = 400 * time.Millisecond
	// rowsPerBlock turns a size into a number of rows, where rows are counted.
	rowsPerBlock  = 32
	firstPatience = 5 * time.Second
)

func (c *Copier) newTask(t table, from *checkpoint.Copy) *task {
	k := &task{
		id: from.Table, container: t.index, definition: t.definition, optional: from.Reason == checkpoint.CopyRequested,
		waitsFor: from.WaitsFor, waiting: from.WaitsFor != 0, size: firstChunkBlocks, patience: firstPatience,
		lastChange: max(c.step.LastCommit, c.opts.From.StartSCN()),
	}
	if c.opts.RowsPerSecond > 0 {
		k.size = 1
	} else if t.definition.HasLocators {
		k.size = firstChunkBlocksWithLOBs
	}
	if t.index < len(c.opts.From.Containers) {
		k.lastChange = max(k.lastChange, c.opts.From.Containers[t.index].FirstSCN)
	}
	var targets []int
	keyless := false
	for i, r := range from.Recipients {
		targets, k.targets = append(targets, slices.Index(c.opts.Targets, r.Name)), append(k.targets, r.Name)
		keyless = keyless || r.Keyless
		k.rows = slices.Concat(withoutRows(k.rows, r.Rows), r.Rows)
		if i == 0 || !slices.EqualFunc(r.Ranges, from.Recipients[0].Ranges, isSameRange) {
			k.ranges = union(k.ranges, r.Ranges)
		}
	}
	k.needs = needsOf(t, targets)
	k.table = tableToRead(t, k.needs)
	k.byKeys = t.definition.IndexOrganized && !keyless && tableread.CanCompareKeys(k.table)
	if len(k.ranges) > 0 && k.ranges[0].Segment == 0 && !k.byKeys {
		k.ranges = wholeOf(nil)
	}
	return k
}

func isSameRange(a, b tableread.Range) bool {
	return a.Segment == b.Segment && slices.Equal(a.From, b.From) && slices.Equal(a.To, b.To)
}

func union(ranges, more []tableread.Range) []tableread.Range {
	for i := 0; i < len(more) && len(ranges) > 0; i++ {
		ranges = tableread.Without(ranges, more[i])
	}
	return slices.Concat(ranges, more)
}

// tableToRead describes a table with all its stored columns, so that a row's cells are numbered as in redo.
func tableToRead(t table, needs []need) *change.Table {
	d := t.definition
	read := &change.Table{Database: t.Database, Obj: d.Obj, Owner: d.Owner, Name: d.Name, IndexOrganized: d.IndexOrganized}
	for i, column := range d.Columns {
		read.Columns = append(read.Columns, change.Column{Column: column, Omitted: needs[i] == needsNothing, Masked: needs[i] == needsNullness})
	}
	if d.IndexOrganized && !slices.ContainsFunc(d.PrimaryKey, func(i int) bool { return needs[i] != needsValue }) {
		read.Key = d.PrimaryKey
	}
	return read
}

// readsEncrypted reports whether a chunk holds values that the database keeps encrypted.
func (k *task) readsEncrypted() bool {
	for i := range k.definition.Columns {
		if k.definition.Columns[i].Encrypted && k.needs[i] == needsValue {
			return true
		}
	}
	return false
}

// giveBack returns a selection that was not read to the front of what is left.
func (k *task) giveBack(s tableread.Selection) {
	k.rows = slices.Concat(s.RowIDs, k.rows)
	if s.Range != nil {
		k.ranges = slices.Insert(k.ranges, 0, *s.Range)
	}
}

// nextSize returns the size of the next chunk. Near the end of a table it is smaller, so that the sessions end together.
func (k *task) nextSize(sessions int) int64 {
	const smallestShare = 4
	if k.size <= firstChunkBlocks {
		return k.size
	}
	if len(k.ranges) == 0 || k.ranges[0].Segment == 0 {
		return k.size // only blocks can be counted
	}
	left := k.layout.BlocksUpTo(k.ranges, k.size*int64(sessions))
	return max(left/int64(sessions), k.size/smallestShare, firstChunkBlocks)
}

// shrink makes the next chunks smaller, and reports whether they can be.
func (k *task) shrink(failed tableread.Selection) bool {
	indivisible := failed.Range != nil && failed.Range.Segment == 0 && !k.byKeys
	if indivisible || k.size == 1 {
		return false
	}
	k.size = max(1, k.size/4)
	return true
}

// resize sets the size of the next chunks from how one of some size went.
func (k *task) resize(size int64, file *chunkFile, took time.Duration, rowsPerSecond int64) {
	const mostGrowth = 4
	load := max(float64(took)/float64(chunkTime), float64(file.Size)/chunkBytes, 1.0/mostGrowth)
	if rowsPerSecond > 0 {
		load = max(load, float64(file.Rows)/(float64(rowsPerSecond)*chunkTime.Seconds()))
	}
	k.size = max(1, min(int64(float64(size)/load), maxChunkBlocks))
}
