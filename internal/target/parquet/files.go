package parquet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/parquet/columnar"
	"redoflow/internal/target/parquet/store"
)

// files is the data files that have been begun since the last commit.
//
// Rows wait in memory, in chunks, until their file has a row group's worth or the memory is needed. A
// goroutine then encodes them, and the row group is appended to the file in the work folder. No file stays
// open, so the number of tables is not bound by that of descriptors.
type files struct {
	opts *Options
	// The shares of Options.Memory.
	maxWaiting, maxGroup, maxFooters int
	// run and count make the names in the work folder, which no other process can have.
	run   string
	count int

	open map[fileKey]*file
	// finished are whole, and staged.
	finished []*file

	waitingBytes, footerBytes int
	freeChunks                [][]byte
	idleEncoders              []*columnar.Encoder
	// encoding are the row groups under way, oldest first.
	encoding []*encoding
}

type fileKey struct {
	version *catalog.Version
	day     int64
}

// file is a data file that can take more rows.
type file struct {
	store.File
	key     fileKey
	columns []columnar.Column
	footer  columnar.Footer
	chunks  [][]byte
	// waiting is the memory of the chunks.
	waiting int
	closed  bool
}

// encoding is a row group that a goroutine is making. group and err are set once done is closed.
type encoding struct {
	file    *file
	chunks  [][]byte
	encoder *columnar.Encoder
	done    chan struct{}
	group   *columnar.RowGroup
	err     error
}

const (
	chunkBytes    = 8 << 10
	secondsPerDay = 24 * 60 * 60
)

// newFiles gives half of the memory to waiting rows and an eighth to footers. The rest is for the row groups
// under way, each of which takes up to three times the size of its rows.
func newFiles(opts *Options, run string) (*files, error) {
	const largestGroup, mostEncoders = 4 << 20, 8
	encoders := min(runtime.GOMAXPROCS(0), mostEncoders, max(1, opts.Memory/(16<<20)))
	f := &files{opts: opts, run: run, open: map[fileKey]*file{}, maxWaiting: opts.Memory / 2, maxFooters: opts.Memory / 8}
	f.maxGroup = int(min(largestGroup, int64(opts.Memory/8/encoders), opts.MaxFileSize))
	for range encoders {
		encoder, err := columnar.NewEncoder()
		if err != nil {
			return nil, err
		}
		f.idleEncoders = append(f.idleEncoders, encoder)
	}
	return f, nil
}

// fileFor returns the open file of a version and a day. It begins one whose first record is at first.
func (f *files) fileFor(key fileKey, columns []columnar.Column, first message.Position) *file {
	found := f.open[key]
	if found == nil {
		f.count++
		found = &file{key: key, columns: columns}
		found.Name = fmt.Sprintf("%s-%d.part", f.run, f.count)
		found.Path = key.version.Path(time.Unix(key.day*secondsPerDay, 0), first)
		f.open[key] = found
	}
	return found
}

// add appends a packed row to a file, which may be closed afterwards.
func (f *files) add(ctx context.Context, to *file, row []byte) error {
	if last := len(to.chunks) - 1; last >= 0 && len(row) <= cap(to.chunks[last])-len(to.chunks[last]) {
		to.chunks[last] = append(to.chunks[last], row...)
		return nil
	}
	chunk := append(f.newChunk(len(row)), row...)
	to.chunks = append(to.chunks, chunk)
	to.waiting += cap(chunk)
	f.waitingBytes += cap(chunk)
	if to.waiting < f.maxGroup && f.waitingBytes < f.maxWaiting {
		return nil
	}
	if err := f.makeRoom(to); err != nil {
		return err
	}
	return f.closeFull(ctx)
}

func (f *files) newChunk(rowBytes int) []byte {
	last := len(f.freeChunks) - 1
	switch {
	case rowBytes > chunkBytes/4: // such rows would leave much of a chunk unused
		return make([]byte, 0, rowBytes)
	case last < 0:
		return make([]byte, 0, chunkBytes)
	}
	chunk := f.freeChunks[last]
	f.freeChunks = f.freeChunks[:last]
	return chunk[:0]
}

// makeRoom has the rows of a file encoded if they fill a row group, and otherwise those of the fullest files.
func (f *files) makeRoom(grown *file) error {
	if grown.waiting >= f.maxGroup {
		return f.encode(grown)
	}
	for _, fullest := range f.sorted(func(a, b *file) int { return b.waiting - a.waiting }) {
		if f.waitingBytes < f.maxWaiting-f.maxWaiting/8 {
			break
		}
		if err := f.encode(fullest); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) sorted(compare func(a, b *file) int) []*file {
	return slices.SortedFunc(maps.Values(f.open), func(a, b *file) int {
		return cmp.Or(compare(a, b), cmp.Compare(a.Name, b.Name))
	})
}

// encode starts a goroutine on a file's waiting rows.
func (f *files) encode(of *file) error {
	if len(of.chunks) == 0 {
		return nil
	}
	if len(f.idleEncoders) == 0 {
		if err := f.appendOldest(); err != nil {
			return err
		}
	}
	last := len(f.idleEncoders) - 1
	job := &encoding{file: of, chunks: of.chunks, encoder: f.idleEncoders[last], done: make(chan struct{})}
	f.idleEncoders = f.idleEncoders[:last]
	f.encoding = append(f.encoding, job)
	f.waitingBytes -= of.waiting
	of.chunks, of.waiting = nil, 0
	go func() {
		defer close(job.done)
		job.group, job.err = job.encoder.Encode(job.file.columns, job.chunks)
	}()
	return nil
}

// appendOldest waits for the oldest row group under way, and appends it to its file.
func (f *files) appendOldest() error {
	job := f.encoding[0]
	f.encoding = slices.Delete(f.encoding, 0, 1)
	<-job.done
	if job.err != nil {
		return job.err
	}
	to := job.file
	if err := f.appendBytes(to, job.group.Data); err != nil {
		return err
	}
	f.footerBytes -= to.footer.Size()
	if err := to.footer.Add(job.group, to.Size-int64(len(job.group.Data))); err != nil {
		return err
	}
	f.footerBytes += to.footer.Size()
	for i := range to.key.version.Columns {
		column := &to.key.version.Columns[i]
		column.Digits = column.Digits.Join(job.group.Digits[len(ownColumns)+i])
	}
	for _, chunk := range job.chunks {
		if cap(chunk) == chunkBytes && f.waitingBytes+len(f.freeChunks)*chunkBytes < f.maxWaiting {
			f.freeChunks = append(f.freeChunks, chunk)
		}
	}
	job.encoder.Shrink(2 * f.maxGroup)
	f.idleEncoders = append(f.idleEncoders, job.encoder)
	return nil
}

func (f *files) appendBytes(to *file, data []byte) error {
	opened, err := f.opts.FS.OpenFile(filepath.Join(f.opts.Store.WorkFolder(), to.Name), os.O_WRONLY|os.O_CREATE, store.FileMode)
	if err != nil {
		return err
	}
	size, err := opened.Size()
	switch {
	case err != nil:
	case size != to.Size:
		err = fmt.Errorf("%s in %s was removed or changed while it was being written", to.Name, f.opts.Store.WorkFolder())
	case size == 0:
		_, err = opened.WriteAt([]byte(columnar.Magic), 0)
		to.Size = int64(len(columnar.Magic))
	}
	if err == nil {
		_, err = opened.WriteAt(data, to.Size)
	}
	to.Size += int64(len(data))
	return errors.Join(err, opened.Close())
}

// closeFull closes and stages the files that have reached their size, and those with the largest footers
// while the footers take too much memory.
func (f *files) closeFull(ctx context.Context) error {
	const mostFooterBytes = 512 << 10 // this also keeps the row groups fewer than the 32,767 that a file can number
	var full []*file
	footerBytes := f.footerBytes
	for _, candidate := range f.sorted(func(a, b *file) int { return b.footer.Size() - a.footer.Size() }) {
		if candidate.Size >= f.opts.MaxFileSize || candidate.footer.Size() > mostFooterBytes || footerBytes > f.maxFooters {
			full = append(full, candidate)
			footerBytes -= candidate.footer.Size()
		}
	}
	return f.close(ctx, full)
}

// closeAll closes and stages every file, and returns all since the last call.
func (f *files) closeAll(ctx context.Context) ([]store.File, error) {
	if err := f.close(ctx, f.sorted(func(_, _ *file) int { return 0 })); err != nil {
		return nil, err
	}
	finished := f.finished
	f.finished = nil
	for _, each := range finished {
		each.key.version.Count(each.Path)
	}
	return storeFiles(finished), nil
}

func storeFiles(list []*file) (stored []store.File) {
	for _, each := range list {
		stored = append(stored, each.File)
	}
	return stored
}

// abandon removes the files that no manifest can name, which frees a full disk. Open removes any that remain.
func (f *files) abandon() {
	for _, unfinished := range f.open {
		f.finished = append(f.finished, unfinished)
	}
	for _, abandoned := range f.finished {
		_ = f.opts.FS.Remove(filepath.Join(f.opts.Store.WorkFolder(), abandoned.Name))
	}
}

func (f *files) close(ctx context.Context, list []*file) error {
	if len(list) == 0 {
		return nil
	}
	for _, closing := range list {
		if err := f.encode(closing); err != nil {
			return err
		}
	}
	for len(f.encoding) > 0 {
		if err := f.appendOldest(); err != nil {
			return err
		}
	}
	for _, closing := range list {
		footer, err := closing.footer.Encode(closing.columns)
		if err == nil {
			err = f.appendBytes(closing, footer)
		}
		if err != nil {
			return err
		}
		f.footerBytes -= closing.footer.Size()
		closing.footer, closing.closed = columnar.Footer{}, true
		closing.key.version.HasFiles = true
		delete(f.open, closing.key)
		f.finished = append(f.finished, closing)
	}
	return f.opts.Store.Stage(ctx, storeFiles(list))
}
