package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"redoflow/internal/oracle"
	"redoflow/internal/sink/file/frames"
)

// This file looks at the files that another program has rotated out of the output. One with later messages than
// the state knows of shows that the state is an older copy.

// rotatedEnding is what logrotate and its like add to a name: a number or a date, and perhaps a kind of compression.
// Any other ending could be that of another target's file.
var rotatedEnding = regexp.MustCompile(`^[._-]\d[\d._:TZ-]*(\.gz|\.zstd?)?$`)

// checkNoLaterRotated refuses a cursor if a rotated file goes further than the cursor and its own file do.
// own is that file, or nil.
func (s *Sink) checkNoLaterRotated(at *cursor, own *output) error {
	if !s.isInOutput(at) || at.Reset || at.isFirstReleases() {
		return nil
	}
	latest, err := s.latestRotated(at.File)
	if err != nil || latest.lastSCN <= at.knownSCN() {
		return err
	}
	if own != nil && latest.lastSCN <= s.reachedSCN(own) {
		return nil // it is that file, or a copy
	}
	return fmt.Errorf("the state is an older copy: it does not know of %s, whose messages up to SCN %d would be written again\n"+
		"Restore the newest state. If this capture has not written that file, move it to another folder. Or, %s",
		latest.path, latest.lastSCN, s.repeatsRemedy())
}

// latestRotated returns the rotated file of a name that has the highest SCN, or the zero earlierOutput.
func (s *Sink) latestRotated(name string) (latest earlierOutput, err error) {
	names, err := s.opts.FS.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return latest, nil
	}
	for _, other := range names {
		ending, isLonger := strings.CutPrefix(other, name)
		if !isLonger || !rotatedEnding.MatchString(ending) {
			continue
		}
		o, _ := s.openToRead(filepath.Join(s.dir, other)) // it may be rotated on just now, or belong to another user
		if o == nil {
			continue
		}
		if scn := s.reachedSCN(o); scn > latest.lastSCN {
			latest = earlierOutput{o.path, scn}
		}
		_ = o.file.Close() // it was only read
	}
	return latest, err
}

// reachedSCN returns the SCN of a file's last whole message, as far as a little of it tells, or 0.
func (s *Sink) reachedSCN(o *output) oracle.SCN {
	if s.opts.Binary {
		return 0
	}
	if kind := frames.KindOf(o.path); kind != "" && o.codec == nil {
		return lastSCNIn(s.wholeLines(o.unpackStart(kind)))
	}
	if o.codec != nil {
		content, err := o.lastFrame()
		if err != nil { // a crash has torn it
			content = o.unpackStart(o.codec.Kind)
		}
		return lastSCNIn(s.wholeLines(content))
	}
	whole := *o
	if s.opts.Terminator != "" { // the message of an unfinished line is still to come
		whole.size, _ = o.endOfLastLine(0)
	}
	scn, _ := whole.lastSCN()
	return scn
}

func (s *Sink) wholeLines(text []byte) []byte {
	if s.opts.Terminator == "" {
		return text
	}
	return text[:bytes.LastIndexByte(text, '\n')+1]
}

// unpackStart returns the first content of a compressed file. To reach its end would take too long at each start.
func (o *output) unpackStart(kind string) []byte {
	const searched = 256 << 10
	packed := io.NewSectionReader(o.file, 0, o.size)
	var content io.Reader
	if kind == frames.Gzip {
		reader, err := gzip.NewReader(packed)
		if err != nil {
			return nil
		}
		content = reader
	} else {
		reader, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil
		}
		defer reader.Close()
		content = reader
	}
	start, _ := io.ReadAll(io.LimitReader(content, searched)) // what comes before a fault will do
	return start
}

// acceptOtherFiles notes how far the files beside the cursor's go, so that later starts do not take them for the
// output of a newer state. They are an earlier stream's, or the user has agreed to repeat them.
func (s *Sink) acceptOtherFiles() error {
	name := s.at.File
	if s.pattern.rotation == never {
		name = s.pattern.prefix
	} else if s.at.Reset {
		newest, err := s.findEarlierOutput()
		if err != nil {
			return err
		}
		if newest != nil {
			s.at.Accepted = max(s.at.Accepted, newest.lastSCN)
		}
	}
	if name == "" {
		return nil
	}
	latest, err := s.latestRotated(name)
	s.at.Accepted = max(s.at.Accepted, latest.lastSCN)
	return err
}
