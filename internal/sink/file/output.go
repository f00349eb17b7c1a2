package file

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"redoflow/internal/sink/file/frames"
	"redoflow/internal/vfs"
)

var (
	errDiffers  = errors.New("holds other bytes than this run produces")
	errReplaced = errors.New("was moved, removed, truncated or written by another program")
)

// compareStep is how much of an earlier run's output is read at a time.
const compareStep = 256 << 10

// place is a place in a file's content.
type place struct {
	Offset int64 `json:"offset"`
	// Skip is 0 in a plain file. In a compressed one, Offset is that of a frame, and the place lies after
	// so many bytes of content from there on.
	Skip int64 `json:"skip,omitempty"`
}

// output is one open file.
type output struct {
	fsys vfs.FS
	path string
	file vfs.File
	size int64
	// place is where the stream's next byte belongs. Its Offset is below size while an earlier run's
	// output is being replayed.
	place
	// codec is nil for a plain file.
	codec   *frames.Codec
	earlier earlierFrames
	// direct is nil unless direct I/O is asked for. While it is busy, the file has less than size.
	direct *directWriter
	// grown says that this run has added to the file.
	grown   bool
	flusher flusher
	dirty   bool
	scratch []byte
}

// openOutput opens or creates a file, durably, with its place at its end.
func openOutput(opts *Options, path string) (*output, error) {
	fsys := opts.FS
	f, err := fsys.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err == nil {
		err = fsys.SyncDir(filepath.Dir(path))
	}
	var direct *directWriter
	if err == nil && opts.DirectBuffer > 0 {
		direct, err = openDirect(fsys, path, opts.DirectBuffer)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &output{
		fsys: fsys, path: path, file: f,
		size: size, place: place{Offset: size}, codec: opts.Codec, direct: direct, dirty: size > 0,
		flusher: flusher{hinted: size, flushed: size},
	}, nil
}

// sizeOf returns the size of a file, or -1 if there is none.
func sizeOf(fsys vfs.FS, path string) (int64, error) {
	size, err := vfs.Size(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	}
	return size, err
}

func (o *output) replaying() bool { return o.Offset < o.size }

// ahead returns how much content an earlier run has left after the place.
func (o *output) ahead() int64 {
	if o.codec != nil {
		return o.earlier.left
	}
	return o.size - o.Offset
}

// seek goes to a place, so that the content after it is replayed.
func (o *output) seek(to place) error {
	if o.codec != nil {
		return o.seekFrames(to)
	}
	o.place = to
	return nil
}

// past returns the place that lies n bytes of content after another.
func (o *output) past(from place, n int) place {
	if o.codec != nil {
		return place{from.Offset, from.Skip + int64(n)}
	}
	return place{Offset: from.Offset + int64(n)}
}

// write returns how much of data is now known to be in the file. compressed is nil, or all of data as frames.
func (o *output) write(data, compressed []byte) (n int, err error) {
	// Looking before the write avoids repeats when a file is rotated away. Looking after it avoids
	// loss when the file was removed in between.
	if err := o.checkInPlace(); err != nil {
		return 0, err
	}
	for o.replaying() && n < len(data) {
		same, err := o.replay(data[n:])
		n += same
		if err != nil {
			return n, err
		}
	}
	if n == len(data) {
		return n, nil
	}
	o.dirty, o.grown = true, true
	o.scratch = nil // the replay is over
	stored := data[n:]
	if o.codec != nil {
		if n > 0 || len(compressed) == 0 {
			compressed = o.codec.Append(nil, stored)
		}
		stored = compressed
	}
	if err := o.append(stored); err != nil {
		return n, err
	}
	if err := o.checkInPlace(); err != nil && (!errors.Is(err, errReplaced) || !o.isRenamed()) {
		return n, err
	}
	return len(data), nil
}

// isRenamed reports whether the file lies whole in its folder, under its name with something added.
func (o *output) isRenamed() bool {
	dir, own := filepath.Split(o.path)
	names, _ := o.fsys.ReadDir(filepath.Clean(dir))
	return slices.ContainsFunc(names, func(name string) bool {
		if !strings.HasPrefix(name, own) {
			return false
		}
		found, _ := vfs.IsAt(o.fsys, o.file, filepath.Join(dir, name), o.size)
		return found
	})
}

func (o *output) append(stored []byte) (err error) {
	if o.direct != nil {
		err = o.direct.add(o.file, o.size, stored)
	} else if _, err = o.file.Write(stored); err == nil {
		err = o.flusher.grown(o.file, o.size+int64(len(stored)))
	}
	if err == nil {
		o.size += int64(len(stored))
		o.Offset = o.size
	}
	return err
}

// drain waits until the file has all that was written.
func (o *output) drain() error {
	if !o.direct.isBusy() {
		return nil
	}
	if err := o.direct.drain(o.file); err != nil {
		return err
	}
	err := o.checkInPlace()
	if errors.Is(err, errReplaced) {
		return errReplacedUnseen
	}
	return err
}

func (o *output) checkInPlace() error {
	if o.direct.isBusy() {
		return nil // drain will
	}
	inPlace, err := vfs.IsAt(o.fsys, o.file, o.path, o.size)
	if err == nil && !inPlace {
		return errReplaced
	}
	return err
}

// replay compares some of data with the content at the place, and returns how much agrees.
func (o *output) replay(data []byte) (int, error) {
	if o.codec != nil {
		return o.replayFrames(data)
	}
	data = data[:min(int64(len(data)), o.ahead(), compareStep)]
	found, err := o.read(o.Offset, len(data))
	if err != nil {
		return 0, err
	}
	same := agreeing(found, data)
	if err := o.rewrite(data[:same], o.Offset); err != nil {
		return 0, err
	}
	o.Offset += int64(same)
	if same < len(data) {
		return same, errDiffers
	}
	return same, nil
}

// rewrite writes again what a replay has found. That fills the holes, and stores pages which the kernel
// still shows but gave up on when a sync failed.
func (o *output) rewrite(stored []byte, offset int64) error {
	f, err := o.fsys.OpenFile(o.path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return errReplaced
	}
	if err != nil {
		return err
	}
	if err := o.checkInPlace(); err != nil { // after a rotation, the name has opened the next file
		return errors.Join(err, f.Close())
	}
	o.dirty = true
	_, err = f.WriteAt(stored, offset)
	return errors.Join(err, f.Close())
}

// agreeing returns the length of the common prefix, or the whole length if found differs from want
// only by zeros, which are the holes that a loss of power leaves.
func agreeing(found, want []byte) int {
	prefix := commonPrefix(found, want)
	for i := prefix; i < len(want); i++ {
		if found[i] != want[i] && found[i] != 0 {
			return prefix
		}
	}
	return len(want)
}

// commonPrefix returns how many of the first bytes are the same in two slices of one length.
func commonPrefix(a, b []byte) (n int) {
	if bytes.Equal(a, b) {
		return len(a)
	}
	for a[n] == b[n] {
		n++
	}
	return n
}

// read returns n bytes, which are valid until the next call.
func (o *output) read(offset int64, n int) ([]byte, error) {
	if len(o.scratch) < n {
		o.scratch = make([]byte, n)
	}
	_, err := o.file.ReadAt(o.scratch[:n], offset)
	return o.scratch[:n], err
}

// cutTornLine removes an unfinished last line, but nothing before floor.
func (o *output) cutTornLine(floor place) error {
	end, err := o.endOfLastLine(floor.Offset)
	if err != nil || end == o.size || end == floor.Offset && floor.Skip > 0 {
		return err
	}
	return o.truncate(end)
}

func (o *output) endOfLastLine(floor int64) (end int64, err error) {
	if o.codec != nil {
		return o.endOfLastLineInFrames(floor)
	}
	for end = o.size; end > floor; {
		start := max(floor, end-compareStep)
		data, err := o.read(start, int(end-start))
		if err != nil {
			return 0, err
		}
		newline := bytes.LastIndexByte(data, '\n')
		end = start + int64(newline+1)
		if newline >= 0 {
			break
		}
	}
	return end, nil
}

func (o *output) truncate(size int64) error {
	o.size, o.place = size, place{Offset: size}
	o.earlier = earlierFrames{}
	o.dirty = true
	return o.file.Truncate(size)
}

// endsLine reports whether a file that is not empty ends with a whole line. A compressed one must end with a whole frame.
func (o *output) endsLine() (bool, error) {
	last, err := o.read(o.size-1, 1)
	if err == nil && o.codec != nil {
		last, err = o.lastFrame()
	}
	return bytes.HasSuffix(last, []byte("\n")), err
}

// tailSum gives 0 if the file has been truncated, which the next write or restart finds out.
func (o *output) tailSum(offset int64) (uint32, error) {
	sum, err := tailSum(o.file, offset)
	if errors.Is(err, io.EOF) {
		return 0, nil
	}
	return sum, err
}

func (o *output) sync() error {
	if !o.dirty {
		return nil
	}
	if err := o.drain(); err != nil {
		return err
	}
	o.dirty = false
	if err := o.flusher.wait(); err != nil {
		return err
	}
	return o.file.Sync()
}

func (o *output) close() error {
	return errors.Join(o.direct.close(), o.flusher.wait(), o.file.Close())
}
