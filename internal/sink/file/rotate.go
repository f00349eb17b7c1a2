package file

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"redoflow/internal/message"
	"redoflow/internal/sink/file/frames"
)

// putRotating writes a batch in as few runs as its files allow. Messages that share a position
// share a file, since a cursor cannot lie between them.
func (s *Sink) putRotating(batch *message.Batch) error {
	messages := batch.Messages
	// The run that is not yet written begins with messages[first], and is batch.Data[base:end].
	var first, base, end int
	for i := 0; i < len(messages); {
		next := i + 1
		for next < len(messages) && messages[next].Position == messages[i].Position {
			next++
		}
		size := s.spool.Len() + int64(messages[next-1].End-end)
		if s.needsNewFile(int64(end-base), size, messages[i].Sequence) {
			if err := s.put(batch.Data[base:end], nil, messages[first:i], base); err != nil {
				return err
			}
			if err := s.rotate(size, messages[i].Sequence); err != nil {
				return err
			}
			first, base = i, end
		}
		if s.spool.Len() > 0 {
			if err := s.spool.Drain(func(data []byte) error { return s.put(data, nil, nil, 0) }); err != nil {
				return err
			}
		}
		i, end = next, messages[next-1].End
	}
	if err := s.put(batch.Data[base:end], nil, messages[first:], base); err != nil {
		return err
	}
	return s.spool.Append(batch.Tail())
}

// needsNewFile says whether a message of that size, coming after queued bytes, belongs in another file.
func (s *Sink) needsNewFile(queued, size int64, sequence uint32) bool {
	if s.out == nil {
		return true
	}
	queued -= s.out.ahead()
	offset := s.out.size + queued
	if s.opts.Codec != nil {
		size = frames.Bound(queued+size) - queued // what it will be is not known yet
	}
	switch {
	case queued < 0:
		return false // the last run has already put it here
	case s.pattern.rotation == bySequence:
		return uint64(sequence) != s.sequence
	case queued == 0 && s.wasFinished():
		return true
	case offset == 0, s.hasRoom(offset + size):
		return false
	case s.pattern.rotation == byTime && s.timedName() == s.at.File:
		if !s.warnedOversize && offset+size > s.opts.MaxSize {
			s.warnedOversize = true
			s.opts.Log.Warn(`the output file grows past "max-file-size" until "timestamp-format" gives a new name`, "file", s.out.path)
		}
		return false
	}
	return true
}

func (s *Sink) hasRoom(size int64) bool {
	return size <= s.opts.MaxSize && (s.opts.Append || !s.inherited)
}

// wasFinished reports whether an earlier run went on from this file to the next. A run from an older copy of the state cannot
// work that out where it depended on the sizes of frames, or, after a reset, on other settings.
func (s *Sink) wasFinished() bool {
	if s.opts.Codec == nil && !s.at.Reset || s.out.grown || s.out.size == 0 || s.pattern.rotation != byNumber {
		return false
	}
	n, _ := s.pattern.number(s.at.File)
	size, _ := sizeOf(s.opts.FS, filepath.Join(s.dir, s.pattern.numbered(n+1)))
	return size > 0
}

// takesCompressed reports whether the open file takes all of a batch, as the frames that a worker has made of it.
func (s *Sink) takesCompressed(batch *message.Batch) bool {
	if len(batch.Compressed) == 0 || s.out == nil || !s.out.grown || s.spool.Len() > 0 || len(batch.Tail()) > 0 {
		return false
	}
	if s.pattern.rotation == bySequence {
		return !slices.ContainsFunc(batch.Messages, func(m message.Message) bool { return uint64(m.Sequence) != s.sequence })
	}
	keepsName := s.pattern.rotation == byTime && s.warnedOversize && s.timedName() == s.at.File
	return keepsName || s.hasRoom(s.out.size+int64(len(batch.Compressed)))
}

func (s *Sink) timedName() string {
	if now := s.opts.Now(); now.Unix() != s.stampSecond || s.stamp == "" {
		s.stampSecond, s.stamp = now.Unix(), s.pattern.timed(s.opts.TimeFormat, now)
	}
	return s.stamp
}

// rotate moves to the file for a message of that size and log sequence.
func (s *Sink) rotate(size int64, sequence uint32) error {
	s.inherited = false
	if s.pattern.rotation == byNumber {
		return s.rotateNumber(size)
	}
	name := s.pattern.numbered(uint64(sequence))
	if s.pattern.rotation == byTime {
		name = s.timedName()
	}
	if !s.opts.Append {
		path := filepath.Join(s.dir, name)
		if held, err := sizeOf(s.opts.FS, path); err != nil {
			return err
		} else if held > 0 {
			return fmt.Errorf(`%s exists and append is false; move it away, or set append to true`, path)
		}
	}
	return s.moveTo(name)
}

// rotateNumber moves to the next number. The first file of all is the one with the highest number in
// the folder, if that file has room.
func (s *Sink) rotateNumber(size int64) error {
	if n, numbered := s.pattern.number(s.at.File); numbered {
		return s.moveToStartOf(s.pattern.numbered(n + 1))
	}
	names, err := s.opts.FS.ReadDir(s.dir)
	if err != nil {
		return err
	}
	var n uint64
	for _, name := range names {
		if found, ok := s.pattern.number(name); ok {
			n = max(n, found)
		}
	}
	held, err := sizeOf(s.opts.FS, filepath.Join(s.dir, s.pattern.numbered(n)))
	if err != nil {
		return err
	}
	if held > 0 && (!s.opts.Append || held+size > s.opts.MaxSize) {
		n++
	}
	return s.moveTo(s.pattern.numbered(n))
}

// moveToStartOf goes on in a file that should be new. If the state is an older copy, the file already
// holds the stream's continuation, which is then compared and not written again.
func (s *Sink) moveToStartOf(name string) (err error) {
	if err := errors.Join(s.sync(), s.closeFile()); err != nil {
		return err
	}
	s.at.startFile(name)
	if err := s.saveJournal(); err != nil {
		return err
	}
	s.out, err = openOutput(&s.opts, filepath.Join(s.dir, name))
	if err != nil {
		return err
	}
	s.opts.Log.Info("opened output file", "file", s.out.path, "bytes", s.out.size)
	return s.out.seek(place{})
}
