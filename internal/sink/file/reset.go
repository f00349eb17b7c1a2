package file

import "path/filepath"

// This file finds where to go on after the user has reset the journal. The cursor is then the checkpoint's, and the
// output may have moved on since. The consent ends with the first new message, so that must follow all other output.

// fileAfterReset returns the file in which to go on instead of the cursor's, or "".
func (s *Sink) fileAfterReset(found *start) (string, error) {
	if !found.Reset || !s.isInOutput(&found.cursor) {
		return "", nil
	}
	if s.pattern.rotation == byNumber && !s.comparesLaterFiles(found) {
		if newest, err := s.laterFile(found.File); newest != "" || err != nil {
			return newest, err
		}
	}
	if found.inPlace {
		return "", nil
	}
	if size, err := sizeOf(s.opts.FS, filepath.Join(s.dir, found.File)); size <= 0 {
		return "", err
	}
	return found.File, nil
}

// isSuccessor reports whether a file that is shorter than the cursor's has followed that one, and so is not what is left of it.
func (s *Sink) isSuccessor(at *cursor, o *output) bool {
	if s.reachedSCN(o) > at.After.SCN {
		return true
	}
	if !at.Reset {
		return false // the journal would name it
	}
	renamed, _ := s.findRenamed(at)
	if renamed != nil {
		_ = renamed.file.Close() // it was only read
	}
	return renamed != nil
}
