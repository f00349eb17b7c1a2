package file

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"redoflow/internal/sink/file/frames"
)

// Where a frame ends depends on how the work was shared out, so a compressed file differs from run to run,
// and only its content is the same. A restart therefore compares the content of the frames that it finds.

// frameReader steps through the frames of a file.
type frameReader struct {
	out *output
	// end is the offset after the last frame that was read, and window the file's bytes from there on.
	end             int64
	window, buffer  []byte
	stored, content []byte // of the last frame
}

// next reads a frame. At the end of the file, as at a torn frame, its error is frames.ErrNoFrame.
func (r *frameReader) next() error {
	left := r.out.size - r.end
	if int64(len(r.window)) < min(left, frames.MaxSize) {
		if r.buffer == nil {
			r.buffer = make([]byte, min(left, 2*frames.MaxSize))
		}
		r.window = r.buffer[:min(left, int64(len(r.buffer)))]
		if _, err := r.out.file.ReadAt(r.window, r.end); err != nil {
			return err
		}
	}
	content, size, err := r.out.codec.First(r.content, r.window)
	if err != nil {
		return err
	}
	r.stored, r.content = r.window[:size], content
	r.window = r.window[size:]
	r.end += int64(size)
	return nil
}

// eachFrame gives visit the content of each frame from an offset on, with the offset of its end.
func (o *output) eachFrame(from int64, visit func(content []byte, end int64)) (*frameReader, error) {
	r := &frameReader{out: o, end: from}
	for r.end < o.size {
		if err := r.next(); err != nil {
			return r, err
		}
		visit(r.content, r.end)
	}
	return r, nil
}

// earlierFrames is what an earlier run has left in a compressed file, from the place of the stream on.
type earlierFrames struct {
	reader frameReader
	// unread is the end of the reader's content that has not been compared yet, and left counts that and all later content.
	unread []byte
	left   int64
}

// seekFrames is seek in a compressed file. It removes what a crash has left after the last whole frame.
func (o *output) seekFrames(to place) error {
	var content int64
	r, err := o.eachFrame(to.Offset, func(frame []byte, _ int64) { content += int64(len(frame)) })
	torn := errors.Is(err, frames.ErrNoFrame)
	switch {
	case torn && (!o.codec.MayBeTorn(r.window) || content < to.Skip):
		return o.refuseEnd()
	case torn:
		err = o.truncate(r.end)
	case err == nil && content < to.Skip:
		return fmt.Errorf("%s lacks its end\n%s", o.path, cutShortRemedy)
	}
	if err != nil {
		return err
	}
	o.place = place{Offset: to.Offset}
	o.earlier = earlierFrames{reader: frameReader{out: o, end: to.Offset}, left: content}
	for skip := to.Skip; skip > 0; {
		if err := o.readEarlierFrame(); err != nil {
			return err
		}
		n := min(skip, int64(len(o.earlier.unread)))
		o.passEarlier(int(n))
		skip -= n
	}
	o.passEarlier(0)
	return nil
}

// checkEnd refuses a cursor's compressed file if Open would, for how it ends. It changes nothing.
func (s *Sink) checkEnd(at *cursor) error {
	if s.opts.Codec == nil {
		return nil
	}
	o, err := s.openToRead(filepath.Join(s.dir, at.File))
	if o == nil {
		return err
	}
	defer o.file.Close()
	if _, err = o.lastFrame(); err == nil || at.Pattern == "" || o.size < at.Offset {
		return err
	}
	// After the cursor, a crash or a running capture may have left half a frame.
	r, err := o.eachFrame(at.Offset, func([]byte, int64) {})
	if !errors.Is(err, frames.ErrNoFrame) {
		return err
	}
	if !o.codec.MayBeTorn(r.window) {
		return o.refuseEnd()
	}
	return nil
}

func (o *output) refuseEnd() error {
	return fmt.Errorf("%s does not end with a whole %s frame of this program's, so what is added to it could not be read\n"+
		"Move the file away, and start again", o.path, o.codec.Kind)
}

// readEarlierFrame reads the next frame that has content, unless some of the last one is unread.
func (o *output) readEarlierFrame() error {
	for e := &o.earlier; len(e.unread) == 0; {
		o.place = place{Offset: e.reader.end}
		if err := e.reader.next(); err != nil {
			return err
		}
		e.unread = e.reader.content
		if err := o.rewrite(e.reader.stored, o.Offset); err != nil {
			return err
		}
	}
	return nil
}

// passEarlier moves the place past n unread bytes.
func (o *output) passEarlier(n int) {
	e := &o.earlier
	e.unread = e.unread[n:]
	e.left -= int64(n)
	o.Skip += int64(n)
	if e.left == 0 {
		o.place = place{Offset: o.size}
		o.earlier = earlierFrames{}
	} else if len(e.unread) == 0 {
		o.place = place{Offset: e.reader.end}
	}
}

// replayFrames is replay in a compressed file.
func (o *output) replayFrames(data []byte) (int, error) {
	if err := o.readEarlierFrame(); err != nil {
		return 0, err
	}
	found := o.earlier.unread
	n := min(len(found), len(data))
	same := commonPrefix(found[:n], data[:n])
	o.passEarlier(same)
	if same < n {
		return same, errDiffers
	}
	return same, nil
}

// endOfLastLineInFrames returns the offset after the last frame from floor on that ends a line.
func (o *output) endOfLastLineInFrames(floor int64) (end int64, err error) {
	end = floor
	_, err = o.eachFrame(floor, func(content []byte, frameEnd int64) {
		if bytes.HasSuffix(content, []byte("\n")) {
			end = frameEnd
		}
	})
	if errors.Is(err, frames.ErrNoFrame) {
		err = o.refuseEnd()
	}
	return end, err
}

// lastFrame returns the content of the frame that the file ends with.
func (o *output) lastFrame() ([]byte, error) {
	n := min(o.size, frames.MaxSize)
	end, err := o.read(o.size-n, int(n))
	if err != nil {
		return nil, err
	}
	content, err := o.codec.Last(end)
	if err != nil {
		return nil, o.refuseEnd()
	}
	return content, nil
}
