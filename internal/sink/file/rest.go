package file

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink/file/frames"
)

// rest describes what a file holds past a cursor, for when it cannot be compared with the stream.
type rest struct {
	size int64
	// lines counts the whole lines, and messages those of them that begin as a JSON message does.
	lines, messages int
	// unfinished is the start of a last line that has no end.
	unfinished []byte
	// holes says that there are zeros, as a loss of power leaves them.
	holes bool
	// firstSCN is the first commit SCN that is named near the start, and lastSCN the last in the file. Each may be 0.
	firstSCN, lastSCN oracle.SCN
	// last is the position of the last whole line, or zero if that has none. atLast counts the lines that share it.
	last   message.Position
	atLast int
}

// headerBytes is enough of a line to hold its position.
const headerBytes = 1024

// readRest reads a file from a place to its end, or to the frame that a crash has torn.
func (o *output) readRest(from place) (r *rest, err error) {
	r = new(rest)
	if o.codec != nil {
		_, err = o.eachFrame(from.Offset, func(content []byte, _ int64) {
			skipped := min(from.Skip, int64(len(content)))
			from.Skip -= skipped
			r.add(content[skipped:])
		})
		r.lastSCN = r.last.SCN
		if errors.Is(err, frames.ErrNoFrame) {
			return r, nil
		}
	}
	for at := from.Offset; o.codec == nil && at < o.size && err == nil; at += compareStep {
		var data []byte
		data, err = o.read(at, int(min(o.size-at, compareStep)))
		r.add(data)
	}
	if err == nil && r.size > 0 {
		r.lastSCN, err = o.lastSCN()
	}
	return r, err
}

func (r *rest) add(data []byte) {
	if r.size == 0 {
		r.firstSCN = lastSCNIn(commitSCN.Find(data))
	}
	r.holes = r.holes || bytes.IndexByte(data, 0) >= 0
	for piece := range bytes.Lines(data) {
		r.size += int64(len(piece))
		r.unfinished = append(r.unfinished, piece[:min(len(piece), headerBytes-len(r.unfinished))]...)
		if piece[len(piece)-1] == '\n' {
			r.endLine()
		}
	}
}

func (r *rest) endLine() {
	r.lines++
	if beginsMessage(r.unfinished) {
		r.messages++
	}
	at := positionIn(r.unfinished)
	if at != r.last {
		r.last, r.atLast = at, 0
	}
	r.atLast++
	r.unfinished = r.unfinished[:0]
}

func beginsMessage(text []byte) bool { return bytes.HasPrefix(text, []byte("{")) }

// headerPosition matches before any nested value, where no column's name can stand.
var headerPosition = regexp.MustCompile(`^\{[^{\[]*"c_scn":(\d{1,19}),"c_idx":([1-9]\d{0,18})[,}]`)

// positionIn returns the position at the start of a line, or zero.
func positionIn(line []byte) message.Position {
	match := headerPosition.FindSubmatch(line)
	if match == nil {
		return message.Position{}
	}
	scn, _ := strconv.ParseUint(string(match[1]), 10, 64) // 19 digits always fit
	index, _ := strconv.ParseUint(string(match[2]), 10, 64)
	return message.Position{SCN: oracle.SCN(scn), Index: index}
}
