package file

import (
	"cmp"
	"fmt"
	"path/filepath"

	"redoflow/internal/message"
	"redoflow/internal/target"
)

// This file decides how the stream goes on after messages that an earlier run wrote and this one cannot compare.

// settings are the digests of a target.Numbering.
type settings struct {
	Numbering string `json:"settings"`
	Spelling  string `json:"spelling"`
	// Failed says that the run with these settings has ended with an error, which another such run may meet again.
	Failed bool `json:"failed,omitempty"`
}

// settingsChange is how the run that wrote past a cursor differs from this one, if it is known to.
// A known change explains why the end of the file is not what this run produces.
type settingsChange int

const (
	noKnownChange settingsChange = iota
	// otherSpelling had other masks or options. It wrote other bytes, but for the same messages.
	otherSpelling
	// firstRelease gave its messages the same positions, but had fewer kinds of them.
	firstRelease
	// otherNumbering had another filter or format, and so gave the messages another c_idx.
	otherNumbering
)

// writtenWith returns the settings of whatever File holds past the cursor.
func (c *cursor) writtenWith() settings {
	if c.Earlier != nil {
		return *c.Earlier
	}
	return settings{Numbering: c.Settings, Spelling: c.Spelling, Failed: c.End != nil}
}

func (c *cursor) changeTo(now target.Numbering) settingsChange {
	was := c.writtenWith()
	switch {
	case was.Numbering == now.Digest && (was.Spelling == now.Spelling || was.Spelling == ""):
		return noKnownChange
	case now.MatchesDigest(was.Numbering):
		return otherSpelling
	case now.Matches(was.Numbering):
		return firstRelease
	}
	return otherNumbering
}

// isRenumbered reports whether the cursor lies past the checkpoint, perhaps inside a transaction, by a count of
// messages that no longer holds.
func (c *cursor) isRenumbered(saved target.Saved) bool {
	counted := c.Pass > 0 || c.After.Index > 0 && c.After.Compare(saved.Position) > 0
	return counted && !saved.Numbering.Matches(c.Settings)
}

// lacksMessages reports whether none of the messages to come can be in a file's rest.
func (s *Sink) lacksMessages(at *cursor, r *rest, saved target.Saved) bool {
	switch {
	case r.size == 0, at.After.SCN < saved.SkippedSCN && r.lastSCN <= saved.SkippedSCN:
		return true
	case s.opts.Binary || r.holes || r.messages > 0:
		return false
	case beginsMessage(r.unfinished):
		return s.opts.Terminator != ""
	}
	return at.changeTo(saved.Numbering) == noKnownChange // else the text may be messages in another format
}

// isWholeMessages reports whether each line of a file's rest is one message.
func (s *Sink) isWholeMessages(r *rest) bool {
	return !s.opts.Binary && s.opts.Terminator != "" && !r.holes && r.lines > 0 && r.messages == r.lines
}

// passRest makes a cursor pass over the messages in a file's rest, and reports whether it could. They must be known
// to be the stream's continuation, and must have positions. A count of lines would not do: a mask on a key, for one,
// makes one message of the two for a change of that key, and later changes would be passed in their place.
func (s *Sink) passRest(at *cursor, r *rest, saved target.Saved) bool {
	if !s.isWholeMessages(r) || at.changeTo(saved.Numbering) == otherNumbering || r.last.Compare(at.After) <= 0 {
		return false
	}
	// The last position is counted off, since the file may lack the second of two messages that share it.
	at.After, at.Pass = message.Position{SCN: r.last.SCN, Index: r.last.Index - 1}, r.atLast
	return true
}

// passDiffering goes on after the open file's rest, which is not what the stream has at next. next is zero if it is not known.
// It refuses if a message could be written twice.
func (s *Sink) passDiffering(next message.Position) error {
	if later, err := s.laterFile(s.at.File); err != nil {
		return err
	} else if later != "" && s.pattern.rotation == byNumber {
		return s.repeatIfReset(later)
	}
	if s.opts.Codec != nil && !s.opts.Binary { // whole frames go, and so perhaps whole lines, which must not be counted
		if err := s.cutTornLine(); err != nil {
			return err
		}
	}
	r, err := s.out.readRest(s.at.place)
	if err != nil {
		return err
	}
	change := s.at.changeTo(s.saved.Numbering)
	sameStart := !s.saved.Provisional || next.SCN != 0 && next.SCN == r.firstSCN
	switch {
	case s.lacksMessages(&s.at, r, s.saved):
		s.opts.Log.Warn("the output file was edited, or ends in what this run does not produce. Writing goes on at its end",
			"file", s.out.path, "offset", s.at.Offset)
	case change != noKnownChange && sameStart && s.passRest(&s.at, r, s.saved):
		s.opts.Log.Info("passing over what the last run wrote under other settings", "file", s.out.path, "messages", r.lines)
	case change == otherNumbering && s.isWholeMessages(r) && r.last.SCN != 0 && next.SCN > r.last.SCN && !s.saved.Provisional:
		s.opts.Log.Info("the last run's output ends with messages that are now left out", "file", s.out.path)
	default:
		// To go on at the rest's last SCN would pass over changes that only the new settings send.
		return s.repeatIfReset(s.at.File)
	}
	if err := s.cutTornLine(); err != nil {
		return err
	}
	return s.moveTo(s.at.File)
}

func (s *Sink) cutTornLine() error {
	if s.opts.Terminator == "" {
		return nil
	}
	return s.out.cutTornLine(s.at.place)
}

// repeatIfReset goes on at the end of a file, if the user has agreed to repeats.
func (s *Sink) repeatIfReset(name string) error {
	if !s.at.Reset {
		return s.refuseDiffering(&s.at, s.at.changeTo(s.saved.Numbering))
	}
	if s.at.After == s.opened {
		// No message has agreed, so nothing shows that the cursor's c_idx is still counted alike.
		s.at.After = later(s.saved.Position, message.Position{SCN: s.at.After.SCN})
	}
	s.at.Pass = 0
	s.opts.Log.Warn("the output holds other bytes than this run produces. Writing goes on at its end, so messages may repeat",
		"file", s.out.path, "offset", s.at.Offset, "after", s.at.After)
	if err := s.cutTornLine(); err != nil {
		return err
	}
	return s.moveTo(name)
}

func (s *Sink) refuseDiffering(at *cursor, change settingsChange) error {
	path := filepath.Join(s.dir, at.File)
	if change != noKnownChange {
		return fmt.Errorf("%w, and the settings or the release have changed since. "+
			"To go on in %s would repeat messages or leave out changes\n%s", ErrUnfinished, path, s.earlierSettingsRemedy(at))
	}
	return fmt.Errorf("%s holds other messages than this run produces, from byte %d on, so some would be written twice. "+
		"Either the state is an older copy, or the file was edited\n%s", path, at.Offset, s.olderStateRemedy())
}

func (s *Sink) earlierSettingsRemedy(at *cursor) string {
	if at.writtenWith().Failed {
		return "Run with the earlier settings until the run has caught up, with another remedy for any error that it meets, " +
			"and make the change after a clean stop. Or, to accept the repeats, " + s.resetRemedy()
	}
	return "Run once as before until it has caught up, stop cleanly, and then make the change. Or, to accept the repeats, " + s.resetRemedy()
}

func (s *Sink) olderStateRemedy() string {
	return "Restore the newest state, or the file as it was written. Or, " + s.repeatsRemedy()
}

func (s *Sink) repeatsRemedy() string {
	return "to accept the repeats, " + s.resetRemedy() +
		"; then run redoflow snapshot --truncate for the tables without a key, or their consumers keep rows twice"
}

func (s *Sink) resetRemedy() string {
	return fmt.Sprintf("write the word %s into %s", resetWord, s.opts.Journal)
}

// passOver returns what is left of a batch without the messages that the cursor has yet to pass.
func (s *Sink) passOver(batch *message.Batch) (*message.Batch, error) {
	messages, left := batch.Messages, new(message.Batch)
	if len(messages) == 0 {
		return left, nil
	}
	// Messages that share a position end in one batch.
	at, sharing := s.at.After.Next(s.at.After.SCN), 0
	for sharing < len(messages) && messages[sharing].Position == at {
		sharing++
	}
	passed := min(s.at.Pass, sharing)
	if passed == sharing {
		s.at.After, s.at.Pass = at, 0
	}
	if passed == 0 { // an earlier batch may have had the start of the first message, which is wanted after all
		return left, cmp.Or[error](s.saveJournal(), &target.Rewind{Reason: "the output's last message is no longer produced"})
	}
	base := messages[passed-1].End
	left.Data = batch.Data[base:]
	for _, m := range messages[passed:] {
		m.End -= base
		left.Messages = append(left.Messages, m)
	}
	return left, nil
}
