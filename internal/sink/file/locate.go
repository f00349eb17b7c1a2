package file

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"redoflow/internal/target"
)

// This file works out where a start goes on, and refuses one that would lose or repeat messages. It changes nothing.

// ErrUnfinished begins the refusals that a clean stop would have avoided. A capture that is running can still make one.
var ErrUnfinished = errors.New("the last run ended without a last checkpoint")

// start is where the stream goes on.
type start struct {
	cursor
	// inPlace says that the cursor's file is still the output's, and still the one that the cursor was taken in.
	inPlace        bool
	journalInOrder bool
	// size is what the cursor's file had when it was judged.
	size int64
}

// CheckState returns the error that Open would give for the journal or the files. It changes nothing, and may
// be called beside a running capture.
func (s *Sink) CheckState(saved target.Saved) error {
	found, err := s.locate(saved)
	if err != nil {
		return err
	}
	if s.isInOutput(&found.cursor) {
		return s.checkEnd(&found.cursor)
	}
	if s.pattern.rotation == never {
		return s.checkEnd(&cursor{File: s.pattern.prefix})
	}
	return nil
}

// Doubt returns why a run may stop after Open, or nil. Only the run can tell, since it must produce the messages
// to compare them. Like CheckState, it changes nothing.
func (s *Sink) Doubt(saved target.Saved) error {
	found, err := s.locate(saved)
	change := found.changeTo(saved.Numbering)
	if err != nil || !found.inPlace || found.Reset || change == noKnownChange && !found.isEndOfOutput() {
		return nil
	}
	o, _ := s.openToRead(filepath.Join(s.dir, found.File))
	if o == nil {
		return nil
	}
	defer o.file.Close()
	r, err := o.readRest(found.place)
	switch {
	case err != nil || s.lacksMessages(&found.cursor, r, saved):
		return err
	case found.isEndOfOutput():
		return fmt.Errorf("the state is an older copy: %s has later messages. The run compares them, and stops if they differ, "+
			"as they do if tables were copied since\n%s", o.path, s.olderStateRemedy())
	case s.passRest(&found.cursor, r, saved):
		return nil
	}
	return fmt.Errorf("%s has messages past the last checkpoint, written under other settings. "+
		"A run that starts from there stops unless it produces the same ones\n%s", o.path, s.earlierSettingsRemedy(&found.cursor))
}

// isInOutput reports whether a cursor lies in a file of the output as it is named now.
func (s *Sink) isInOutput(at *cursor) bool {
	return at.File != "" && at.Pattern == filepath.Base(s.opts.Output)
}

func (s *Sink) locate(saved target.Saved) (found start, err error) {
	found.cursor, found.journalInOrder, err = s.findCursor(saved)
	if err != nil {
		return found, err
	}
	at := &found.cursor
	if at.skipsToEnd(saved) {
		at.moveToEnd()
	}
	if err := s.confirmIntent(at); err != nil {
		return found, err
	}
	if at.After.SCN < saved.SkippedSCN && at.Pass > 0 {
		at.Pass, found.journalInOrder = 0, false // those messages will not come
	}
	if found.inPlace, err = s.checkFile(&found, saved); err != nil {
		return found, err
	}
	if found.inPlace {
		err = s.checkBesideOwnFile(at)
	} else {
		err = s.passTakenFile(at, saved)
	}
	if err != nil {
		return found, err
	}
	if err := s.checkNoLaterOutput(&found); err != nil {
		return found, err
	}
	if at.isRenumbered(saved) {
		found.journalInOrder = false
		err = s.renumberStart(at, saved)
	}
	return found, err
}

// confirmIntent takes a file's first write to have happened if a file of another name shows it.
func (s *Sink) confirmIntent(at *cursor) error {
	if at.Intended == nil || at.hasContent() || at.End != nil {
		return nil
	}
	written := *at
	written.Head = at.Intended
	o, err := s.findRenamed(&written)
	if o == nil {
		return err
	}
	defer o.file.Close()
	if filepath.Base(o.path) != at.File || !s.isInOutput(at) {
		at.Head = at.Intended
	}
	return nil
}

// checkFile refuses a file in which the stream cannot go on, and reports whether the cursor's is in its place.
func (s *Sink) checkFile(found *start, saved target.Saved) (inPlace bool, err error) {
	at := &found.cursor
	if !s.isInOutput(at) {
		return false, s.checkEarlierOutput(saved)
	}
	path := filepath.Join(s.dir, at.File)
	size, err := sizeOf(s.opts.FS, path)
	if err != nil {
		return false, err
	}
	found.size = size
	if err := at.checkCompression(path, size, s.opts.compression()); err != nil {
		return false, err
	}
	o, err := s.openToRead(path)
	if o == nil {
		return size == 0 && !at.hasContent(), err
	}
	defer o.file.Close()
	if err := at.checkNotCutShort(path, size); err != nil && !s.isSuccessor(at, o) {
		return false, err
	}
	return at.recognises(o)
}

// checkBesideOwnFile is checkNoLaterRotated for a cursor whose file is in its place.
func (s *Sink) checkBesideOwnFile(at *cursor) error {
	own, err := s.openToRead(filepath.Join(s.dir, at.File))
	if err != nil {
		return err
	}
	if own != nil {
		defer own.file.Close()
	}
	return s.checkNoLaterRotated(at, own)
}

// passTakenFile moves a cursor past all that was written to its file, which is no longer the output's.
func (s *Sink) passTakenFile(at *cursor, saved target.Saved) error {
	if at.Ending != nil && !saved.Provisional {
		at.moveToEnd()
	}
	if !at.hasContent() {
		return s.checkNoLaterRotated(at, nil)
	}
	o, err := s.findRenamed(at)
	if err != nil {
		return err
	}
	if o != nil {
		defer o.file.Close()
		if err := s.checkNoLaterRotated(at, o); err != nil {
			return err
		}
		if at.isEndOfOutput() && !at.Reset {
			return s.checkEndsAt(at, o, saved)
		}
		if passed, err := s.passFile(at, o, saved); passed || err != nil {
			return err
		}
	}
	mayHaveStoppedCleanly := at.isFirstReleases() && o == nil // without its file, that release's clean stop looks like a crash
	if at.Reset || at.isEndOfOutput() || mayHaveStoppedCleanly {
		return s.checkNoLaterRotated(at, o)
	}
	path := filepath.Join(s.dir, at.File)
	what, remedy := "has been moved, removed, truncated or edited", "Put the file back as it was written"
	if o != nil {
		what, remedy = "is now "+o.path, "Put the file back under its name"
	}
	if !s.isInOutput(at) {
		what, remedy = "is no longer the output", "Run once with the earlier path and settings, and stop cleanly"
	}
	return fmt.Errorf("%w, and %s %s. Its last messages would be written again\n"+
		"%s. Or, to accept the repeats, %s", ErrUnfinished, path, what, remedy, s.resetRemedy())
}

// checkEndsAt refuses a renamed file that has messages past the place where the state's last run ended. A newer state has
// written them, and perhaps copied rows among them, so they cannot be passed over without a comparison.
func (s *Sink) checkEndsAt(at *cursor, o *output, saved target.Saved) error {
	r, err := o.readRest(at.place)
	if err != nil || s.lacksMessages(at, r, saved) {
		return err
	}
	return fmt.Errorf("the state is an older copy: %s has later messages, which would be written again\n"+
		"Restore the newest state. Or, if no later file has followed it, make that file the output again, as %s, to have them compared. "+
		"Or, to accept the repeats, %s",
		o.path, filepath.Join(s.dir, at.File), s.resetRemedy())
}

// passFile moves a cursor past the messages in its file, which has another name now. It reports whether it could.
func (s *Sink) passFile(at *cursor, o *output, saved target.Saved) (bool, error) {
	r, err := o.readRest(at.place)
	return err == nil && (s.lacksMessages(at, r, saved) || !saved.Provisional && s.passRest(at, r, saved)), err
}

// findRenamed returns the cursor's file under its name with something added, as logrotate leaves it, or nil.
// Of several copies it takes the longest. Other names could be those of another target with the same messages.
func (s *Sink) findRenamed(at *cursor) (longest *output, err error) {
	names, err := s.opts.FS.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if !strings.HasPrefix(name, at.File) {
			continue
		}
		o, _ := s.openToRead(filepath.Join(s.dir, name)) // one that cannot be read is not found, which stops the run
		if o == nil {
			continue
		}
		same, _ := at.recognises(o)
		readable := at.Compression == s.opts.compression() || at.place == place{Offset: o.size}
		if same && readable && (longest == nil || o.size > longest.size) {
			longest, o = o, longest
		}
		if o != nil {
			_ = o.file.Close() // it was only read
		}
	}
	return longest, err
}

// renumberStart moves a cursor whose c_idx was counted under other settings to a position that holds under all.
func (s *Sink) renumberStart(at *cursor, saved target.Saved) error {
	if at.dropIndex() {
		return nil
	}
	if !at.Reset {
		return s.refuseDiffering(at, otherNumbering)
	}
	at.After, at.Pass = saved.Position, 0
	return nil
}
