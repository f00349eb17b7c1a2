package file

import (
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
	found, err := s.locate(saved)
	if err != nil {
		return err
	}
	s.saved = saved
	if err := s.takeCursor(&found.cursor); err != nil {
		return err
	}
	if found.Reset && !found.journalInOrder {
		s.opts.Log.Warn("the journal has been reset, so messages may repeat", "journal", s.opts.Journal, "after", s.at.After)
	}
	if found.Reset || found.isFirstReleases() || !s.isInOutput(&found.cursor) {
		if err := s.acceptOtherFiles(); err != nil {
			return err
		}
	}
	successor, err := s.fileAfterReset(&found)
	switch {
	case err != nil:
		return err
	case successor != "":
		s.warnTaken(&found.cursor, "the output has gone on in "+filepath.Join(s.dir, successor))
		return s.moveToStartOf(successor)
	case found.Pattern != s.at.Pattern:
		s.warnTaken(&found.cursor, "the output has a new name")
		s.at.startFile("")
	case found.inPlace:
		return s.reopen(&found)
	case found.File != "":
		return s.replaceFile(&found.cursor)
	}
	if s.pattern.rotation != never {
		return s.saveJournal()
	}
	return s.moveTo(s.at.Pattern)
}

// takeCursor makes a stored cursor this run's.
func (s *Sink) takeCursor(found *cursor) error {
	s.inherited = s.isInOutput(found)
	s.at = *found
	s.at.Pattern = filepath.Base(s.opts.Output)
	s.at.Settings, s.at.Spelling = s.saved.Numbering.Digest, s.saved.Numbering.Spelling
	s.at.Compression = s.opts.compression()
	s.at.After = later(found.After, s.saved.Position)
	s.at.End, s.at.Ending, s.at.Earlier, s.at.Latest = nil, nil, nil, ""
	s.commits = newCommitTracker(found)
	names, err := s.namesNewestFirst()
	if len(names) > 0 && s.pattern.rotation != never {
		s.at.Latest = names[0]
	}
	if found.Pattern == s.at.Pattern && compareNames(found.Latest, s.at.Latest) > 0 {
		s.at.Latest = found.Latest
	}
	return err
}

func later(p, q message.Position) message.Position {
	if p.Compare(q) < 0 {
		return q
	}
	return p
}

// warnTaken says that the output goes on without the cursor's file.
func (s *Sink) warnTaken(found *cursor, what string) {
	if found.isFirstReleases() && found.End == nil {
		what += "; if the last run did not stop cleanly, its last messages may be written again"
	}
	s.opts.Log.Warn(what, "file", filepath.Join(s.dir, found.File), "after", s.at.After)
}

// replaceFile goes on without the cursor's file, which has been taken away between two runs.
func (s *Sink) replaceFile(found *cursor) error {
	size, err := sizeOf(s.opts.FS, filepath.Join(s.dir, found.File))
	if err != nil {
		return err
	}
	if size >= 0 {
		s.warnTaken(found, fmt.Sprint("the output file ", errReplaced))
		return s.moveTo(found.File)
	}
	s.warnTaken(found, "the output file is gone")
	if n, _ := s.pattern.number(found.File); s.pattern.rotation == byNumber && found.hasContent() {
		s.inherited = false
		return s.moveTo(s.pattern.numbered(n + 1)) // a consumer may know the old name as done
	}
	return s.moveTo(found.File)
}

// reopen goes to the cursor in its file.
func (s *Sink) reopen(found *start) (err error) {
	s.out, err = openOutput(&s.opts, filepath.Join(s.dir, s.at.File))
	if err != nil {
		return err
	}
	if same, err := found.recognises(s.out); err != nil {
		return err
	} else if !same || s.out.size < found.size { // it has been rotated since locate looked at it
		if err := s.closeFile(); err != nil {
			return err
		}
		return s.resume(s.saved)
	}
	s.sequence, _ = s.pattern.number(s.at.File)
	size := s.out.size
	if err := s.out.seek(s.at.place); err != nil {
		return err
	}
	if s.out.size < size {
		s.opts.Log.Info("removed the unfinished frame that the last run left; its messages are written again", "file", s.out.path)
	}
	if s.out.replaying() {
		s.opts.Log.Info("checking the last run's output against the redo before adding to it",
			"file", s.out.path, "bytes", s.out.ahead())
		// What follows the end of the output was written with a newer state, whose settings and copies are not known.
		if found.changeTo(s.saved.Numbering) != noKnownChange && !found.isEndOfOutput() {
			s.at.Earlier = new(found.writtenWith())
		}
	}
	if found.journalInOrder && s.at == found.cursor {
		s.stored = s.at
		return nil
	}
	return s.saveJournal()
}

// isAtEndOfFile reports whether a file is open, and has nothing past the cursor.
func (s *Sink) isAtEndOfFile() bool {
	return s.out != nil && !s.out.replaying() && s.out.place == s.at.place
}

// followRotation goes on in a new file if the open one has been taken away between two messages. To
// wait for the next write would leave a time in which a crash repeats what that file holds.
func (s *Sink) followRotation() error {
	if !s.isAtEndOfFile() {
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
// next is the position of the message that was to be written, or zero.
func (s *Sink) rewind(cause error, next message.Position) (err error) {
	reason := fmt.Sprintf("%s %v", s.out.path, cause)
	if errors.Is(cause, errDiffers) {
		err = s.passDiffering(next)
	} else {
		err = s.leaveTakenFile()
	}
	if err != nil {
		return err
	}
	return &target.Rewind{Reason: reason}
}

// leaveTakenFile goes on under the same name when a write finds the open file taken away.
func (s *Sink) leaveTakenFile() error {
	outcome := "nothing is lost, but messages may repeat"
	passed := s.isAtEndOfFile()
	if !passed && !s.out.grown { // so all that lies past the cursor is an earlier run's, and can be read unless it was truncated
		passed, _ = s.passFile(&s.at, s.out, s.saved)
		if !passed && !s.at.Reset {
			return fmt.Errorf("%w, and %s was taken away before its messages had been compared, so they would be written again\n"+
				"Put the file back as it was written. Or, to accept the repeats, %s", ErrUnfinished, s.out.path, s.resetRemedy())
		}
	}
	if passed {
		outcome = "nothing is lost or repeated"
	}
	s.opts.Log.Warn(fmt.Sprintf("the output file %v. Writing goes on under the same name: %s", errReplaced, outcome),
		"file", s.out.path, "offset", s.at.Offset, "after", s.at.After)
	return s.moveTo(s.at.File)
}

// rewindToDurable asks again for all since the last sync, because any of it may have gone with the file.
func (s *Sink) rewindToDurable() error {
	s.at.Accepted = s.at.knownSCN() // the old file may have all that comes again
	s.at.After, s.at.Pass = s.durable, 0
	s.opts.Log.Warn(fmt.Sprintf("the output file %v. Writing goes on under the same name, so messages may repeat", errReplaced),
		"file", filepath.Join(s.dir, s.at.File), "after", s.at.After)
	if err := s.moveTo(s.at.File); err != nil {
		return err
	}
	return &target.Rewind{Reason: errReplacedUnseen.Error()}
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
	s.at.startFile(name)
	s.at.place = s.out.place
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
