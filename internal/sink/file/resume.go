package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"redoflow/internal/message"
	"redoflow/internal/target"
)

// resume finds the place in the files at which the stream continues.
func (s *Sink) resume(saved target.Saved) error {
	if err := s.opts.FS.SyncDir(s.dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the folder %s does not exist; create it", s.dir)
	} else if err != nil {
		return err
	}
	_ = s.opts.FS.Remove(s.spool.Path) // only a killed run leaves one
	found, journalInOrder, err := s.findCursor(saved)
	if err != nil {
		return err
	}
	if err := s.checkPlace(&found, saved); err != nil {
		return err
	}
	s.checkpointed = saved.Position
	s.inherited = found.File != ""
	s.at = found
	s.at.Pattern = filepath.Base(s.opts.Output)
	s.at.Settings, s.at.Spelling = saved.Numbering.Digest, saved.Numbering.Spelling
	s.at.Compression = s.opts.compression()
	s.at.After = later(found.After, saved.Position)

	// Past the checkpoint, a position may lie inside a transaction, and other settings count its
	// messages differently.
	renumbered := found.After.Compare(saved.Position) > 0 && !saved.Numbering.Matches(found.Settings)
	if renumbered {
		s.at.After = saved.Position
	}
	s.earlier = earlierSettings(found, saved)
	switch {
	case found.Pattern != s.at.Pattern:
		s.opts.Log.Warn("the output has a new name; if the last run did not stop cleanly, its last messages are written again",
			"was", found.Pattern, "after", s.at.After)
		s.at.startFile("")
		s.inherited = false
	case found.File != "":
		if err := s.reopen(renumbered); err != nil {
			return err
		}
		sameSettings := found.Settings == s.at.Settings && found.Spelling == s.at.Spelling
		if journalInOrder && sameSettings && found.Compression == s.at.Compression {
			return nil
		}
		return s.saveJournal()
	}
	if s.pattern.rotation != never {
		return s.saveJournal()
	}
	return s.moveTo(s.at.Pattern)
}

func later(p, q message.Position) message.Position {
	if p.Compare(q) < 0 {
		return q
	}
	return p
}

// CheckState returns the error that Open would give for the journal or the files. It changes nothing, and may
// be called beside a running capture.
func (s *Sink) CheckState(saved target.Saved) error {
	found, _, err := s.findCursor(saved)
	if err != nil {
		return err
	}
	if err := s.checkPlace(&found, saved); err != nil {
		return err
	}
	if s.isInOutput(&found) {
		return s.checkEnd(&found)
	}
	if s.pattern.rotation == never {
		return s.checkEnd(&cursor{File: s.pattern.prefix})
	}
	return nil
}

// isInOutput reports whether a cursor lies in a file of the output as it is named now.
func (s *Sink) isInOutput(at *cursor) bool {
	return at.File != "" && at.Pattern == filepath.Base(s.opts.Output)
}

// checkPlace refuses files in which the stream cannot go on from a cursor.
func (s *Sink) checkPlace(found *cursor, saved target.Saved) error {
	if !s.isInOutput(found) {
		return s.checkEarlierOutput(saved)
	}
	path := filepath.Join(s.dir, found.File)
	size, err := sizeOf(s.opts.FS, path)
	if err != nil {
		return err
	}
	if err := cmp.Or(found.checkCompression(path, size, s.opts.compression()), found.checkNotCutShort(path, size)); err != nil {
		return err
	}
	if err := s.checkReplacement(found); err != nil {
		return err
	}
	return s.checkNoLaterFile(found)
}

// reopen opens the cursor's file, and goes to the cursor if the file is still the same.
func (s *Sink) reopen(renumbered bool) error {
	path := filepath.Join(s.dir, s.at.File)
	size, err := sizeOf(s.opts.FS, path)
	if err != nil {
		return err
	}
	if size < 0 {
		s.opts.Log.Warn("the output file is gone; if the last run did not stop cleanly, messages that it held may be written again",
			"file", path, "after", s.at.After)
		if n, _ := s.pattern.number(s.at.File); s.pattern.rotation == byNumber && s.at.place != (place{}) {
			s.inherited = false
			return s.moveTo(s.pattern.numbered(n + 1)) // a consumer may know the old name as done
		}
		return s.moveTo(s.at.File)
	}
	s.out, err = openOutput(&s.opts, path)
	if err != nil {
		return err
	}
	s.sequence, _ = s.pattern.number(s.at.File)
	sum, err := s.out.tailSum(s.at.Offset)
	switch {
	case err != nil:
		return err
	case size < s.at.Offset || sum != s.at.Tail || size == 0 && s.at.Skip > 0:
		return s.skipToEnd(errReplaced)
	}
	if err := s.out.seek(s.at.place); err != nil {
		return err
	}
	if s.out.size < size {
		s.opts.Log.Info("removed the unfinished frame that the last run left; its messages are written again", "file", path)
	}
	if renumbered {
		return s.skipToEnd(errDiffers)
	}
	if s.out.replaying() {
		s.opts.Log.Info("checking the last run's output against the redo before adding to it",
			"file", path, "bytes", s.out.ahead())
	}
	return nil
}

// followRotation goes on in a new file if the open one has been taken away between two messages. To
// wait for the next write would leave a time in which a crash repeats what that file holds.
func (s *Sink) followRotation() error {
	if s.out == nil || s.out.replaying() || s.out.place != s.at.place {
		return nil
	}
	if err := s.out.checkInPlace(); !errors.Is(err, errReplaced) {
		return err
	}
	s.opts.Log.Warn(fmt.Sprintf("the output file %v. Writing goes on under the same name", errReplaced),
		"file", s.out.path, "after", s.at.After)
	return s.moveTo(s.at.File)
}

// rewind asks for the stream again, because the open file has proved not to be as expected in the middle of a run.
func (s *Sink) rewind(cause error) error {
	reason := fmt.Sprintf("%s %v", s.out.path, cause)
	if errors.Is(cause, errDiffers) && s.at.After == s.opened {
		// No message has agreed, so nothing shows that the journal's c_idx is still counted alike.
		s.at.After = later(s.checkpointed, message.Position{SCN: s.at.After.SCN})
	}
	if err := s.skipToEnd(cause); err != nil {
		return err
	}
	return &target.Rewind{Reason: reason}
}

// rewindToDurable asks again for all since the last sync, because any of it may have gone with the file.
func (s *Sink) rewindToDurable() error {
	s.at.After = s.durable
	s.opts.Log.Warn(fmt.Sprintf("the output file %v. Writing goes on under the same name: nothing is lost, but messages may repeat", errReplaced),
		"file", filepath.Join(s.dir, s.at.File), "after", s.at.After)
	if err := s.moveTo(s.at.File); err != nil {
		return err
	}
	return &target.Rewind{Reason: errReplacedUnseen.Error()}
}

// skipToEnd keeps what the file holds, and lets the stream go on after it.
func (s *Sink) skipToEnd(cause error) (err error) {
	var cut int64
	if errors.Is(cause, errDiffers) && s.opts.Terminator != "" {
		cut, err = s.out.cutTornLine(s.at.Offset)
		if err != nil {
			return err
		}
		if adopted, err := s.adoptEarlierOutput(); adopted || err != nil {
			return err
		}
	}
	s.opts.Log.Warn(fmt.Sprintf("the output file %v. Writing goes on at its end: nothing is lost, but messages may repeat", cause),
		"file", s.out.path, "offset", s.at.Offset, "after", s.at.After, "torn_bytes_removed", cut)
	return s.moveTo(s.at.File)
}

// moveTo finishes the open file, and goes on at the end of the named one.
func (s *Sink) moveTo(name string) error {
	if err := errors.Join(s.sync(), s.closeFile()); err != nil {
		return err
	}
	size, err := sizeOf(s.opts.FS, filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	if size > 0 {
		if err := s.openAtEnd(name); err != nil {
			return err
		}
		return s.saveJournal()
	}
	s.at.startFile(name)
	if err := s.saveJournal(); err != nil {
		return err
	}
	return s.openAtEnd(name)
}

// openAtEnd opens a file and puts the cursor after all that it holds.
func (s *Sink) openAtEnd(name string) (err error) {
	s.out, err = openOutput(&s.opts, filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	s.opts.Log.Info("opened output file", "file", s.out.path, "bytes", s.out.size)
	s.sequence, _ = s.pattern.number(name)
	if err := s.endLastLine(); err != nil {
		return err
	}
	s.at.File, s.at.place = name, s.out.place
	return s.sync()
}

// endLastLine makes sure that the next message begins a line.
func (s *Sink) endLastLine() error {
	if s.out.size == 0 {
		return nil
	}
	ended, err := s.out.endsLine()
	if err != nil || ended || s.opts.Terminator == "" {
		return err
	}
	s.opts.Log.Warn("the output file ends in an unfinished line, which is kept and ended", "file", s.out.path)
	_, err = s.out.write([]byte(s.opts.Terminator), nil)
	return err
}
