package file

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
	"redoflow/internal/statestore"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
)

// cursor ties a place in the stream to a place in the files: every message up to After is durable,
// and whatever File holds past Offset is the stream's continuation. It is stored as the Mark of
// each checkpoint, and in the journal whenever output moves to another file or offset.
type cursor struct {
	// Stream is a random name that ties the journal to the checkpoints that it belongs with.
	Stream string `json:"stream"`
	// Moves counts the journal's updates, and so tells whether it is newer than a Mark.
	Moves    uint64           `json:"moves"`
	Pattern  string           `json:"pattern"`
	Settings string           `json:"settings"`
	Spelling string           `json:"spelling,omitempty"`
	After    message.Position `json:"after"`
	File     string           `json:"name"` // without its folder; empty before the first file
	place
	// Tail is the checksum of the last bytes before Offset, by which the file is recognised.
	Tail uint32 `json:"tail-crc"`
	// Compression is the kind that File has, or empty.
	Compression string `json:"compression,omitempty"`
	// Pass counts the messages with the position next to After that are in the output already, before Offset.
	Pass int `json:"pass,omitempty"`
	// Earlier, if set, has the settings with which the bytes past Offset were written, in place of the cursor's own.
	Earlier *settings `json:"earlier,omitempty"`
	// Head is set once a file in which Offset is 0 has had its first messages. It is then recognised by that.
	Head *landmark `json:"head,omitempty"`
	// Intended is the Head that a file's first write gives it. It is stored before that write, which may not have happened.
	Intended *landmark `json:"intended,omitempty"`
	// Delivered names transactions that lie before Offset, until the output has passed their SCN.
	Delivered *delivered `json:"delivered,omitempty"`
	// End is the position of the last message in the output. Only the journal of a run that has ended in order has it.
	End *message.Position `json:"end,omitempty"`
	// Ending is what a cursor needs to move to End.
	Ending *ending `json:"ending,omitempty"`
	// Latest is the last in order of the names that the output has had. A later file has been written with a newer state.
	Latest string `json:"latest,omitempty"`
	// Accepted is the highest SCN that other files had when the output began here, or when the user agreed to repeats.
	Accepted oracle.SCN `json:"accepted-scn,omitempty"`
	// Reset is the user's consent to repeats. It holds until the output grows again.
	Reset bool `json:"reset,omitempty"`
}

// landmark is an offset with the checksum of the last bytes before it.
type landmark struct {
	Offset int64  `json:"offset"`
	Tail   uint32 `json:"tail-crc"`
}

// startFile puts the cursor at the start of a file.
func (c *cursor) startFile(name string) {
	c.File = name
	c.place, c.Tail = place{}, 0
	c.Earlier, c.Head, c.Intended = nil, nil, nil
}

// hasContent reports whether something is known to have been written to the cursor's file.
func (c *cursor) hasContent() bool { return c.place != (place{}) || c.Head != nil }

// isEndOfOutput reports whether a run has ended with nothing written past the cursor.
func (c *cursor) isEndOfOutput() bool { return c.End != nil && *c.End == c.After }

// knownSCN is that up to which other files may have messages, without being the output of a newer state.
func (c *cursor) knownSCN() oracle.SCN { return max(c.After.SCN, c.Accepted) }

// isFirstReleases reports whether the first release stored the cursor. That kept no Head, End or Latest.
func (c *cursor) isFirstReleases() bool { return c.Spelling == "" }

// recognises reports whether a file that is not empty is the one that the cursor was taken in, as far as that can be told.
func (c *cursor) recognises(o *output) (bool, error) {
	known := landmark{c.Offset, c.Tail}
	if c.Offset == 0 && c.Head != nil {
		known = *c.Head
	}
	sum, err := o.tailSum(known.Offset)
	return o.size >= known.Offset && sum == known.Tail, err
}

// resetWord, as the journal's whole content, is the user's consent to go on without the journal.
const resetWord = "reset"

var cursors = sink.Record[cursor]{
	Kind: "file", Version: 1,
	Remedy: "It says where the output has got to since the last checkpoint. Restore it from a backup. Or write the word " +
		resetWord + " into it, to go on from that checkpoint: nothing is lost, but the messages since may be written again",
}

// findCursor returns the checkpoint's cursor, or the journal's if output has moved since. It also
// reports whether the journal is in order; if not, the journal must be written anew.
func (s *Sink) findCursor(saved target.Saved) (found cursor, journalInOrder bool, err error) {
	marked, err := cursors.Decode(saved.Mark)
	if err != nil {
		return cursor{}, false, fmt.Errorf("cannot use the checkpoint's record of the output: %w", err)
	}
	firstStart := marked == nil && saved.Begin != nil
	if marked == nil {
		marked = &cursor{Stream: rand.Text(), Pattern: filepath.Base(s.opts.Output), After: saved.Position}
		if !firstStart {
			// The state is another writer's. Until it has a Mark of ours, each start must find the same journal.
			marked.Stream = fmt.Sprint("after ", saved.FirstSCN, " ", saved.Position)
		}
	}
	if s.journalIsReset() {
		marked.Reset = true
		return *marked, false, nil
	}
	journal, err := cursors.Load(s.opts.FS, s.opts.Journal)
	switch {
	case err != nil:
		return cursor{}, false, err
	case firstStart:
		return *marked, false, s.checkNoEarlierOutput(journal)
	case journal != nil && journal.Stream == marked.Stream && journal.Moves > marked.Moves:
		// The last run may have died between renaming the journal into place and syncing that.
		return *journal, true, s.opts.FS.SyncDir(filepath.Dir(s.opts.Journal))
	case journal != nil && journal.Stream == marked.Stream && journal.Moves == marked.Moves:
		return *marked, true, nil
	case marked.Moves == 0:
		return *marked, false, nil // no journal had been written by the time of the checkpoint
	case journal == nil:
		return cursor{}, false, fmt.Errorf("the journal %s is missing\n%s", s.opts.Journal, cursors.Remedy)
	}
	return cursor{}, false, fmt.Errorf("the journal %s is older than the checkpoint, or of another state\n%s",
		s.opts.Journal, cursors.Remedy)
}

func (s *Sink) journalIsReset() bool {
	text, err := vfs.ReadFile(s.opts.FS, s.opts.Journal)
	return err == nil && string(bytes.TrimSpace(text)) == resetWord
}

// checkNoEarlierOutput refuses a start without a checkpoint if the journal shows that messages were written.
// The checkpoints are lost then. A run that died before its first checkpoint leaves a journal too, but no message.
func (s *Sink) checkNoEarlierOutput(journal *cursor) error {
	if journal == nil || journal.File == "" && journal.After == (message.Position{}) {
		return nil
	}
	path := filepath.Join(s.dir, journal.File)
	if journal.After == (message.Position{}) {
		size, err := sizeOf(s.opts.FS, path)
		if err != nil || size <= journal.Offset {
			return err
		}
	}
	return fmt.Errorf("the state folder has no checkpoint, but the journal %s shows that an earlier run has written to %s. "+
		"A new start would repeat or leave out changes\n"+
		"Restore the checkpoints from a backup. Or, to begin anew, remove the journal and set the start SCN "+
		"just below the last c_scn in the output; this needs a dictionary and logs as old", s.opts.Journal, path)
}

// checkNotCutShort refuses a file that ends before the cursor, and is not empty. No rotation leaves
// that. A restore from a backup does, and the file then lacks messages.
func (c *cursor) checkNotCutShort(path string, size int64) error {
	if size <= 0 || size >= c.Offset {
		return nil
	}
	return fmt.Errorf("%s has %d bytes, but %d were written to it, up to %v\n%s", path, size, c.Offset, c.After, cutShortRemedy)
}

const cutShortRemedy = "Restore the whole file. If its consumers have had all of that, move the file away instead"

// checkCompression refuses to go on in a file that is compressed in another way than is now asked for.
func (c *cursor) checkCompression(path string, size int64, now string) error {
	if size <= 0 || c.Compression == now {
		return nil
	}
	return fmt.Errorf("%s has the compression %s, and the target now has %s\nGive the output another name, or move the file away",
		path, cmp.Or(c.Compression, "none"), cmp.Or(now, "none"))
}

// saveJournal makes the cursor durable before anything is written at it.
func (s *Sink) saveJournal() error {
	if s.pattern.rotation != never && compareNames(s.at.File, s.at.Latest) > 0 {
		s.at.Latest = s.at.File
	}
	s.stored = s.at
	return s.saveStored()
}

func (s *Sink) saveStored() error {
	s.at.Moves++
	s.stored.Moves = s.at.Moves
	if err := cursors.Save(s.opts.FS, s.opts.Journal, s.stored); err != nil {
		return journalError{statestore.Folder{Dir: filepath.Dir(s.opts.Journal)}.WriteError(err)}
	}
	return nil
}

// journalError is a fault of the state folder, and not of the output. It has its own remedy.
type journalError struct{ error }

func (e journalError) Unwrap() error { return e.error }

// recordIntent lets a restart recognise a file that is renamed after its first write, though a crash came before recordGrowth.
func (s *Sink) recordIntent(data, compressed []byte) error {
	stored := data
	if s.opts.Codec != nil {
		stored = compressed
	}
	head := landmark{Offset: int64(len(stored))}
	head.Tail, _ = tailSum(bytes.NewReader(stored), head.Offset) // it reads from memory
	s.at.Intended, s.stored.Intended = &head, &head
	return s.saveStored()
}

// recordGrowth brings the journal up to date after the first new messages in a file. It leaves the journal's position
// where it is, so that a restart compares those messages too.
func (s *Sink) recordGrowth() error {
	if s.stored.hasContent() && s.stored.Earlier == nil && !s.stored.Reset {
		return nil
	}
	if err := s.sync(); err != nil {
		return err
	}
	if !s.stored.hasContent() {
		head := landmark{Offset: cmp.Or(s.at.Offset, s.out.size)}
		var err error
		if head.Tail, err = s.out.tailSum(head.Offset); err != nil {
			return err
		}
		s.stored.Head = &head
	}
	s.at.Earlier, s.at.Intended, s.at.Reset = nil, nil, false
	s.stored.Earlier, s.stored.Intended, s.stored.Reset = nil, nil, false
	return s.saveStored()
}

// tailSum returns the checksum by which the bytes before offset are recognised.
func tailSum(f io.ReaderAt, offset int64) (uint32, error) {
	if offset == 0 {
		return 0, nil
	}
	tail := make([]byte, min(offset, 1024))
	_, err := f.ReadAt(tail, offset-int64(len(tail)))
	return crc32.ChecksumIEEE(tail), err
}
