package file

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

// This file judges output of which the state knows nothing. To add to it could repeat its messages, or leave a
// hole after them that no reader would notice.

// earlierOutput is the newest file that has messages.
type earlierOutput struct {
	path string
	// lastSCN is that of its last commit, or 0 if that cannot be read.
	lastSCN oracle.SCN
}

// checkEarlierOutput refuses to begin in a place whose files have messages, unless the stream goes on from those.
func (s *Sink) checkEarlierOutput(saved target.Saved) error {
	earlier, err := s.findEarlierOutput()
	switch {
	case earlier == nil:
		return err
	case saved.Joining:
		return fmt.Errorf("the target is new to this capture, yet its file is not empty: %s\n"+
			"If it has written that file, give it the name that it had. If not, move the file away", earlier.path)
	case saved.Started && saved.Mark == nil && s.opts.HandoverSCN != 0 && !s.journalIsReset():
		return cmp.Or(earlier.checkReaches(saved.Position.SCN), s.checkHandover(earlier))
	case saved.Started:
		return earlier.checkReaches(saved.Position.SCN)
	case s.journalIsReset():
		return nil
	}
	return earlier.checkFirstStart(s.opts.StartSCN)
}

// checkFirstStart allows only a start that the user has set at the end of the output or later. One that lies
// before was most likely there all along.
func (e *earlierOutput) checkFirstStart(start oracle.SCN) error {
	if e.lastSCN == 0 {
		return fmt.Errorf("the state folder has no checkpoint, but %s is not empty. A new start could repeat or leave out changes\n"+
			"Restore the state folder. Or move the output away, to begin a new stream", e.path)
	}
	if start >= e.lastSCN-1 {
		return nil
	}
	return fmt.Errorf("the state folder has no checkpoint, but %s has messages up to SCN %d. "+
		"A new start would repeat or leave out changes\n"+
		"Restore the state folder. Or set start-scn to %d, to go on with that SCN; this needs a dictionary and logs as old. "+
		"Or move the output away, to begin a new stream", e.path, e.lastSCN, e.lastSCN-1)
}

// checkHandover refuses output that goes further than the state of the program that is taken over from. That program
// was killed, or the state that has followed its own is lost.
func (s *Sink) checkHandover(e *earlierOutput) error {
	highest, err := s.highestSCN(e)
	if err != nil || highest <= s.opts.HandoverSCN {
		return err
	}
	return fmt.Errorf("OpenLogReplicator's position is at SCN %d, but %s has messages up to SCN %d, "+
		"which would be written again\n"+
		"If redoflow has written them, restore its state. If OpenLogReplicator was killed or got SIGTERM, move the state's file "+
		"that ends in -chkpt.json away, and set start-scn to %d: only the commits after that SCN come again. "+
		"Or, to have all since its position again, %s",
		s.opts.HandoverSCN, e.path, highest, highest-1, s.resetRemedy())
}

// highestSCN returns the highest c_scn near the end of a file. OpenLogReplicator's is a transaction's begin, so its
// last one need not be its highest.
func (s *Sink) highestSCN(e *earlierOutput) (oracle.SCN, error) {
	const searched = 4 << 20
	o, err := s.openToRead(e.path)
	if o == nil {
		return e.lastSCN, err
	}
	defer o.file.Close()
	n := min(o.size, searched)
	end, err := o.read(o.size-n, int(n))
	highest := e.lastSCN
	for _, match := range commitSCN.FindAll(end, -1) {
		highest = max(highest, lastSCNIn(match))
	}
	return highest, err
}

// checkReaches refuses output that ends before an SCN up to which the stream has been delivered.
func (e *earlierOutput) checkReaches(delivered oracle.SCN) error {
	if e.lastSCN >= delivered {
		return nil
	}
	holds := "is not empty"
	if e.lastSCN != 0 {
		holds = fmt.Sprintf("has messages up to SCN %d", e.lastSCN)
	}
	return fmt.Errorf("%s %s, but those up to SCN %d have gone elsewhere, so it would lack some\n"+
		"If another configuration has used this state folder, give each its own. To go on from here all the same, move the output away",
		e.path, holds, delivered)
}

// checkNoLaterOutput refuses a cursor from an older copy of the state, if the output has since gone on in files
// that will not be compared, and so would get their messages again.
func (s *Sink) checkNoLaterOutput(found *start) error {
	at := &found.cursor
	if s.isInOutput(at) && !found.inPlace {
		if err := s.checkReplacement(at); err != nil {
			return err
		}
	}
	if s.pattern.rotation == never || s.comparesLaterFiles(found) || at.Reset || at.Pattern != filepath.Base(s.opts.Output) {
		return nil
	}
	if at.File != "" {
		if err := s.checkNoLaterSCN(at); err != nil {
			return err
		}
	}
	if at.isFirstReleases() { // or a cursor that no run has stored
		return nil
	}
	later, err := s.laterFile(at.Latest)
	if later == "" {
		return err
	}
	files := "the output"
	if at.Latest != "" {
		files = "the files after " + filepath.Join(s.dir, at.Latest)
	}
	return fmt.Errorf("the state is an older copy: it does not know of %s, whose messages would be written again\n"+
		"Restore the newest state. Or move %s away, to have the messages written anew. Or, to accept the repeats, %s",
		filepath.Join(s.dir, later), files, s.resetRemedy())
}

// comparesLaterFiles reports whether a replay comes to each later file in turn: they are numbered, and none is missing.
func (s *Sink) comparesLaterFiles(found *start) bool {
	if s.pattern.rotation != byNumber || !found.inPlace {
		return false
	}
	newest, err := s.laterFile(found.File)
	first, _ := s.pattern.number(found.File)
	last, _ := s.pattern.number(newest)
	for n := first + 1; n < last; n++ {
		if size, _ := sizeOf(s.opts.FS, filepath.Join(s.dir, s.pattern.numbered(n))); size <= 0 {
			return false
		}
	}
	return err == nil
}

// laterFile returns the newest of the output's files that follow a name and begin with a message, or "".
func (s *Sink) laterFile(after string) (string, error) {
	names, err := s.namesNewestFirst()
	for _, name := range names {
		if compareNames(name, after) <= 0 {
			break
		}
		o, err := s.openToRead(filepath.Join(s.dir, name))
		if err != nil {
			return "", err
		}
		if o == nil {
			continue
		}
		first, err := o.read(0, 1)
		_ = o.file.Close() // it was only read
		if err != nil {
			return "", err
		}
		if s.opts.Binary || s.opts.Codec != nil || beginsMessage(first) {
			return name, nil
		}
	}
	return "", err
}

// checkReplacement refuses a file that has taken the place of the cursor's, unless its messages end where those did.
func (s *Sink) checkReplacement(found *cursor) error {
	path := filepath.Join(s.dir, found.File)
	o, err := s.openToRead(path)
	if o == nil {
		return err
	}
	defer o.file.Close()
	last, err := o.lastSCN()
	switch {
	case err != nil:
		return err
	case !found.Reset && (s.opts.Binary || last > found.After.SCN):
		return fmt.Errorf("%s is not the file that was left, and may have messages after %v, which would be written again. "+
			"Either the state is an older copy, or the file was edited\n%s", path, found.After, s.olderStateRemedy())
	case last == 0:
		return nil
	}
	return (&earlierOutput{path, last}).checkReaches(found.After.SCN)
}

// checkNoLaterSCN is checkNoLaterOutput by the SCNs in the files that follow the cursor's.
func (s *Sink) checkNoLaterSCN(found *cursor) error {
	names, err := s.namesNewestFirst()
	if err != nil {
		return err
	}
	if own := slices.Index(names, found.File); own >= 0 {
		names = names[:own]
	}
	newest, err := s.firstWithMessages(names)
	if newest == nil || newest.lastSCN <= found.knownSCN() {
		return err
	}
	return fmt.Errorf("the state is an older copy: it ends in %s, but %s has messages up to SCN %d, "+
		"which would be written again\n"+
		"Restore the newest state. Or move the files after %[1]s away, to have them written anew. "+
		"Or remove the checkpoints and %[4]s, and set start-scn to %[5]d, to go on with that SCN",
		filepath.Join(s.dir, found.File), newest.path, newest.lastSCN, s.opts.Journal, newest.lastSCN-1)
}

// findEarlierOutput returns nil if the output's newest file has no messages.
func (s *Sink) findEarlierOutput() (*earlierOutput, error) {
	names, err := s.namesNewestFirst()
	if err != nil {
		return nil, err
	}
	return s.firstWithMessages(names)
}

// firstWithMessages judges the first of some files that is not empty. It returns nil if that has no messages.
func (s *Sink) firstWithMessages(names []string) (*earlierOutput, error) {
	for _, name := range names {
		o, err := s.openToRead(filepath.Join(s.dir, name))
		if err != nil {
			return nil, err
		}
		if o == nil {
			continue
		}
		last, err := o.lastSCN()
		_ = o.file.Close() // it was only read
		isOtherText := last == 0 && s.opts.Codec == nil && !s.opts.Binary
		if err != nil || isOtherText {
			return nil, err
		}
		return &earlierOutput{o.path, last}, nil
	}
	return nil, nil
}

// namesNewestFirst lists the files that fit the pattern. Times are taken to sort as text, as the default's do.
func (s *Sink) namesNewestFirst() ([]string, error) {
	p := s.pattern
	if p.rotation == never {
		return []string{p.prefix}, nil
	}
	names, err := s.opts.FS.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	timedLength := len(p.timed(s.opts.TimeFormat, time.Now()))
	names = slices.DeleteFunc(names, func(name string) bool {
		if p.rotation == byTime {
			return len(name) != timedLength || !strings.HasPrefix(name, p.prefix) || !strings.HasSuffix(name, p.suffix)
		}
		_, numbered := p.number(name)
		return !numbered
	})
	slices.SortFunc(names, func(a, b string) int { return compareNames(b, a) })
	return names, err
}

// compareNames orders the names that a pattern gives, oldest first.
func compareNames(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// openToRead returns nil for a file that is missing or empty.
func (s *Sink) openToRead(path string) (*output, error) {
	size, err := sizeOf(s.opts.FS, path)
	if err != nil || size <= 0 {
		return nil, err
	}
	f, err := s.opts.FS.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	return &output{path: path, file: f, size: size, codec: s.opts.Codec}, nil
}

// commitSCN matches in every JSON format. It cannot match inside a text, where quotes are escaped.
var commitSCN = regexp.MustCompile(`"(?:c_scn":|commit_scn":")(\d{1,19})\D`)

// lastSCN returns the last commit SCN that a file names, or 0. Of a compressed file, only the last frame is searched.
func (o *output) lastSCN() (oracle.SCN, error) {
	const step, overlap = 256 << 10, 64
	if o.codec != nil {
		content, err := o.lastFrame()
		return lastSCNIn(content), err
	}
	for end := o.size; end > 0; end -= step - overlap {
		start := max(0, end-step)
		data, err := o.read(start, int(end-start))
		if scn := lastSCNIn(data); scn != 0 || err != nil {
			return scn, err
		}
	}
	return 0, nil
}

func lastSCNIn(data []byte) oracle.SCN {
	matches := commitSCN.FindAllSubmatch(data, -1)
	if matches == nil {
		return 0
	}
	scn, _ := strconv.ParseUint(string(matches[len(matches)-1][1]), 10, 64) // 19 digits always fit
	return oracle.SCN(scn)
}
