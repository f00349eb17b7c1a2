package file

import (
	"bytes"
	"regexp"
	"strconv"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

// settingsChange is how the run that left the open file differs from this one, if it is known to.
// A known change explains why the end of the file is not what this run produces.
type settingsChange int

const (
	noKnownChange settingsChange = iota
	// otherSpelling was another release, or had other masks or options. It wrote other bytes for the messages, but
	// gave them the same positions.
	otherSpelling
	// otherNumbering had another filter or format, and so gave the messages another c_idx.
	otherNumbering
)

func earlierSettings(found cursor, saved target.Saved) settingsChange {
	sameNumbering := found.Settings == saved.Numbering.Digest
	respelled := found.Spelling != "" && found.Spelling != saved.Numbering.Spelling
	switch {
	case found.File == "" || sameNumbering && !respelled:
		return noKnownChange
	case !sameNumbering && saved.Numbering.Matches(found.Settings):
		return otherSpelling
	case saved.Position == message.Position{}:
		return noKnownChange // a first run that is tried again may have an earlier start, so it sends all
	case sameNumbering:
		return otherSpelling
	}
	return otherNumbering
}

// adoptEarlierOutput goes on after the last line of a run that had other settings and was killed, so
// that what it wrote since its checkpoint is not written again. It returns false if that line is not
// known to end an unbroken run of messages.
func (s *Sink) adoptEarlierOutput() (bool, error) {
	change := s.earlier
	s.earlier = noKnownChange
	if change == noKnownChange || !s.inherited {
		return false, nil
	}
	line, err := s.out.lastLineStart(s.at.Offset)
	if err != nil {
		return false, err
	}
	last, found := positionIn(line)
	if !found {
		return false, nil
	}
	if change == otherNumbering {
		s.opts.Log.Warn("the filter or format has changed since an unclean stop, "+
			"so the messages of one SCN are written again", "scn", last.SCN)
		last.Index = 0
	}
	s.at.After = later(s.at.After, last)
	return true, s.moveTo(s.at.File)
}

// headerBytes is enough of a line to hold its position.
const headerBytes = 1024

// lastLineStart returns the first bytes of the last line, if that lies after floor. It returns nil
// if there are zeros after floor, which are the holes that a loss of power leaves.
func (o *output) lastLineStart(floor int64) ([]byte, error) {
	if o.codec != nil {
		_, start, err := o.lastLineInFrames(floor)
		return start, err
	}
	start := floor
	end := o.size - 1 // without the last line's own newline
	for at := floor; at < end; at += compareStep {
		data, err := o.read(at, int(min(end-at, compareStep)))
		if err != nil || bytes.IndexByte(data, 0) >= 0 {
			return nil, err
		}
		if newline := bytes.LastIndexByte(data, '\n'); newline >= 0 {
			start = at + int64(newline) + 1
		}
	}
	if start >= end {
		return nil, nil
	}
	return o.read(start, int(min(end-start, headerBytes)))
}

// headerPosition matches before any nested value, where no column's name can stand.
var headerPosition = regexp.MustCompile(`^\{[^{\[]*"c_scn":(\d+),"c_idx":(\d+)[,}]`)

func positionIn(line []byte) (at message.Position, found bool) {
	match := headerPosition.FindSubmatch(line)
	if match == nil {
		return at, false
	}
	scn, scnErr := strconv.ParseUint(string(match[1]), 10, 64)
	index, indexErr := strconv.ParseUint(string(match[2]), 10, 64)
	return message.Position{SCN: oracle.SCN(scn), Index: index}, scnErr == nil && indexErr == nil
}
