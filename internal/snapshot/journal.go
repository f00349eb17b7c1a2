package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
	"redoflow/internal/tableread"
)

// The journal's files in the state. That of a chunk has a random name after the prefix.
const (
	journalName = "copy-journal.json"
	chunkPrefix = "copy-rows-"
)

// maxEntries bounds the chunks on disk by their number, since the journal is written whole each time.
const maxEntries = 512

// entry is something that has entered the stream, or changed what is to be copied, at a time that redo
// does not tell. One of Chunk, Request, Stale and Cancel is set.
type entry struct {
	Number uint64 `json:"number"`
	// After is the step that it follows, and At its events' place in the stream.
	After checkpoint.Step `json:"after"`
	At    oracle.SCN      `json:"at-scn"`
	// Skipped is that of the run's checkpoint. Once redo has been skipped, older entries have lost their steps.
	Skipped  oracle.SCN `json:"skipped-scn,omitempty"`
	Thread   uint16     `json:"thread"`
	Sequence uint32     `json:"sequence"`

	Table   change.TableID        `json:"table"`
	Targets []string              `json:"targets,omitempty"`
	Chunk   *chunkFile            `json:"chunk,omitempty"`
	Request *scope                `json:"request,omitempty"`
	Stale   []checkpoint.StaleRow `json:"stale,omitempty"`
	Cancel  bool                  `json:"cancel,omitempty"`
	// Needed marks the Request of a target, which cannot do without the rows.
	Needed bool `json:"needed,omitempty"`
}

// chunkFile describes rows that have been read.
type chunkFile struct {
	tableread.Selection
	SCN  oracle.SCN `json:"scn"`
	Time int64      `json:"time"`
	// WaitsFor is that of the copy.
	WaitsFor oracle.SCN `json:"waits-for-scn,omitempty"`
	// Columns says how much was read of each stored column.
	Columns []need `json:"columns"`
	Rows    int64  `json:"rows"`
	Blocks  int64  `json:"blocks"`

	// Name is empty if there are no rows. IV is set if the file is encrypted.
	Name string `json:"file,omitempty"`
	Size int64  `json:"size,omitempty"`
	CRC  uint32 `json:"crc32c,omitempty"`
	IV   []byte `json:"iv,omitempty"`
}

// undecodable is a transaction at which a run has stopped, and that the next one is to heal.
type undecodable struct {
	XID    oracle.XID `json:"xid"`
	SCN    oracle.SCN `json:"scn"`
	Reason string     `json:"reason"`
}

// usage counts entries, and the bytes of their files.
type usage struct {
	entries int
	bytes   int64
}

func (u *usage) add(e *entry) {
	u.entries++
	if e.Chunk != nil {
		u.bytes += e.Chunk.Size
	}
}

// journal has the entries that follow the oldest checkpoint. It is safe for concurrent use.
type journal struct {
	state *checkpoint.Store

	// writing is held while the file is written, and mu only while content is read or replaced.
	writing, mu sync.Mutex
	content     journalContent
}

// journalContent is the file. Its slices are replaced, never changed.
type journalContent struct {
	// First is the number of the first of Entries.
	First       uint64        `json:"first"`
	Entries     []*entry      `json:"entries"`
	Undecodable []undecodable `json:"undecodable,omitempty"`
	Joined      []joinedTable `json:"joined,omitempty"`
}

const journalRemedy = "Restore the state folder from a backup. Or remove that file, and copy the tables again " +
	"with 'redoflow snapshot --truncate' that were being copied"

// openJournal reads the journal for a run from a checkpoint, and deletes the chunks that never entered it.
func openJournal(state *checkpoint.Store, from *checkpoint.Checkpoint) (*journal, error) {
	next := from.Copies.NextEntry
	j := &journal{state: state, content: journalContent{First: next}}
	if state == nil {
		return j, nil
	}
	path := state.Local().Path(journalName)
	content := &j.content
	if err := state.GetSealed(journalName, content); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w\n%s", path, err, journalRemedy)
	}
	if next < content.First || next > content.First+uint64(len(content.Entries)) || slices.Contains(content.Entries, nil) {
		return nil, fmt.Errorf("%s does not have the entries that follow checkpoint %d\n%s", path, from.ID, journalRemedy)
	}
	content.Entries = slices.DeleteFunc(content.Entries, func(e *entry) bool { return e.Number >= next && e.Skipped != from.Skipped })
	if len(content.Entries) == 0 && len(from.Copies.Tables) == 0 && !from.Copies.Initial && next == 0 {
		return j, nil // a capture that has never copied is spared the listing
	}
	names, err := state.Files.List()
	if err != nil {
		return nil, err
	}
	listed := filesOf(content.Entries)
	return j, state.Files.Delete(slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, chunkPrefix) || slices.Contains(listed, name)
	})...)
}

// SealedReader is a checkpoint.Store or a checkpoint.Folder.
type SealedReader interface {
	GetSealed(name string, value any) error
}

// peekAtJournal returns the journal before a run opens it. The run reports one that cannot be read.
func peekAtJournal(state SealedReader) (content journalContent) {
	_ = state.GetSealed(journalName, &content)
	return content
}

// HasChunks reports whether a run from a checkpoint would replay chunks.
func HasChunks(state SealedReader, from *checkpoint.Checkpoint) bool {
	isReplayed := func(e *entry) bool { return e != nil && e.Chunk != nil && e.Number >= from.Copies.NextEntry }
	return slices.ContainsFunc(peekAtJournal(state).Entries, isReplayed)
}

// NextChunk returns the Sequence of the XID that a chunk would have as the next entry of a state's journal.
func NextChunk(state *checkpoint.Store) uint32 {
	content := peekAtJournal(state)
	return uint32(content.First) + uint32(len(content.Entries)) + 1
}

func filesOf(entries []*entry) (names []string) {
	for _, e := range entries {
		if e.Chunk != nil && e.Chunk.Name != "" {
			names = append(names, e.Chunk.Name)
		}
	}
	return names
}

func (j *journal) load() journalContent {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.content
}

// update changes the journal durably.
func (j *journal) update(change func(*journalContent)) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	content := j.load()
	change(&content)
	if err := j.state.PutSealed(journalName, content); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.content = content
	return nil
}

// append numbers entries and makes them durable.
func (j *journal) append(entries []*entry) error {
	return j.update(func(content *journalContent) {
		for i, e := range entries {
			e.Number = content.First + uint64(len(content.Entries)+i)
		}
		content.Entries = slices.Concat(content.Entries, entries)
	})
}

// entry returns the entry with a number, or nil.
func (j *journal) entry(number uint64) *entry {
	content := j.load()
	if i := number - content.First; i < uint64(len(content.Entries)) {
		return content.Entries[i]
	}
	return nil
}

func (j *journal) hasWork(next uint64) bool {
	return j.entry(next) != nil || len(j.load().Undecodable) > 0
}

func (j *journal) usage() (u usage) {
	for _, e := range j.load().Entries {
		u.add(e)
	}
	return u
}

func (j *journal) addUndecodable(u undecodable) error {
	return j.update(func(content *journalContent) { content.Undecodable = append(slices.Clone(content.Undecodable), u) })
}

func (j *journal) undecodable(xid oracle.XID, scn oracle.SCN) *undecodable {
	for _, u := range j.load().Undecodable {
		if u.XID == xid && u.SCN == scn {
			return &u
		}
	}
	return nil
}

// release deletes the entries that precede every checkpoint. The checkpoints cannot keep a whole table on
// disk, so the older ones go too if their entries are many. It reports whether any entry went.
func (j *journal) release(spoolBytes int64) (bool, error) {
	const keptShare = 8
	content, saved := j.load(), j.state.Saved()
	if len(content.Entries) == 0 || len(saved) == 0 {
		return false, nil
	}
	between := func(from, to *checkpoint.Checkpoint) (u usage) {
		for _, e := range content.Entries {
			if from.Copies.NextEntry <= e.Number && e.Number < to.Copies.NextEntry {
				u.add(e)
			}
		}
		return u
	}
	dropped := slices.IndexFunc(saved, func(c *checkpoint.Checkpoint) bool {
		u := between(c, saved[len(saved)-1])
		return u.entries <= maxEntries/keptShare && u.bytes <= spoolBytes/keptShare
	})
	// After a receiver has gone back, the checkpoints are not in the order of the stream.
	oldest := slices.MinFunc(saved[dropped:], func(a, b *checkpoint.Checkpoint) int {
		return cmp.Or(cmp.Compare(a.Copies.NextEntry, b.Copies.NextEntry), cmp.Compare(a.Step.SCN, b.Step.SCN))
	})
	if oldest.Copies.NextEntry <= content.First {
		return false, nil
	}
	if err := j.state.DropOldest(dropped); err != nil {
		return false, err
	}
	var released []*entry
	err := j.update(func(content *journalContent) {
		count := min(oldest.Copies.NextEntry-content.First, uint64(len(content.Entries)))
		released, content.Entries = content.Entries[:count], content.Entries[count:]
		content.First += count
		content.Undecodable = slices.DeleteFunc(slices.Clone(content.Undecodable), func(u undecodable) bool { return u.SCN < oldest.Step.SCN })
	})
	if err != nil {
		return false, err
	}
	return true, j.state.Files.Delete(filesOf(released)...)
}
