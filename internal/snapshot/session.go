package snapshot

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"redoflow/internal/catalog"
	"redoflow/internal/oracle"
	"redoflow/internal/tableread"
)

var errNoConnection = errors.New("tables are read over a connection, which only the online reader has")

// work is one session: it reads chunks until the run ends.
func (p *pool) work() {
	for k := p.claim(); k != nil; k = p.claim() {
		reader, selection, size, err := p.cut(k)
		p.mu.Lock()
		k.cutting = false
		if err != nil {
			p.noteFailure(k, nil, selection, err)
		}
		p.notifyLocked()
		p.mu.Unlock()
		if err == nil {
			p.read(reader, k, selection, size)
		}
	}
}

// cut takes the next chunk from what is left of a task, and returns it with its size.
func (p *pool) cut(k *task) (reader Reader, selection tableread.Selection, size int64, err error) {
	if p.opts.Open == nil {
		return nil, selection, 0, errNoConnection
	}
	if reader, err = p.opts.Open(p.ctx, k.container); err != nil {
		return nil, selection, 0, err
	}
	if err := p.prepare(reader, k); err != nil {
		return nil, selection, 0, err
	}
	p.mu.Lock()
	size = k.nextSize(max(1, p.opts.Sessions))
	if count := min(int64(len(k.rows)), size); count > 0 {
		selection.RowIDs, k.rows = k.rows[:count:count], k.rows[count:]
		p.mu.Unlock()
		return reader, selection, count, nil
	}
	start := k.ranges[0]
	p.mu.Unlock()
	if start.Segment != 0 {
		start = k.layout.FirstBlocks(start, size)
	} else if k.byKeys {
		if start, err = reader.FirstKeys(p.ctx, k.table, start, size*rowsPerBlock); err != nil {
			return nil, selection, 0, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	k.ranges = tableread.Without(k.ranges, start)
	return reader, tableread.Selection{Range: &start}, size, nil
}

// prepare checks a table before its first chunk, and asks where its blocks lie. Single rows need no layout.
func (p *pool) prepare(reader Reader, k *task) error {
	p.mu.Lock()
	prepared, hasRanges := k.layout != nil, len(k.ranges) > 0
	p.mu.Unlock()
	if prepared {
		return nil
	}
	layout := new(tableread.Layout)
	err := reader.Check(p.ctx, k.table)
	if err == nil && hasRanges {
		layout, err = reader.Layout(p.ctx, k.table)
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	k.layout, k.began = layout, time.Now()
	if hasRanges && p.ballast == nil && p.byTable[k.id] == k {
		p.ballast = make([]byte, p.opts.GarbageBytes)
	}
	return nil
}

// read reads one chunk into its file.
func (p *pool) read(reader Reader, k *task, selection tableread.Selection, size int64) {
	ctx, cancel := context.WithCancelCause(p.ctx)
	defer cancel(nil)
	var r *reading
	current, err := reader.CurrentSCN(ctx)
	if err == nil {
		if r = p.reserve(k, selection, current, cancel); r == nil {
			return
		}
		defer close(r.done)
		err = awaitSCN(ctx, reader, current, r.file.SCN)
	}
	began := time.Now()
	var file chunkFile
	if err == nil {
		file, err = p.spool(ctx, reader, r)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.notifyLocked()
	if r != nil && err == nil {
		r.file.Name, r.file.Size, r.file.CRC, r.file.IV, r.file.Rows = file.Name, file.Size, file.CRC, file.IV, file.Rows
		r.ready = true
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		if r != nil {
			p.drop(r, err)
		}
		p.noteFailure(k, r, selection, err)
		return
	}
	if selection.Range != nil && selection.Range.Segment != 0 {
		r.file.Blocks = k.layout.Blocks(*selection.Range)
		if r.file.Blocks < size { // the end of a segment says little of what a whole chunk costs
			size = 0
		}
	}
	if size > 0 {
		k.resize(size, &r.file, time.Since(began), p.opts.RowsPerSecond)
	}
	k.problem, k.failures, k.rowsRead = nil, 0, k.rowsRead+file.Rows
	if limit := p.opts.RowsPerSecond; limit > 0 {
		p.notBefore = slices.MaxFunc([]time.Time{p.notBefore, began}, time.Time.Compare).
			Add(time.Duration(float64(file.Rows) / float64(limit) * float64(time.Second)))
	}
	p.alert()
}

// awaitSCN waits until a standby has applied redo up to an SCN that the stream has come to.
func awaitSCN(ctx context.Context, reader Reader, current, wanted oracle.SCN) (err error) {
	for current < wanted && err == nil {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
		}
		current, err = reader.CurrentSCN(ctx)
	}
	return err
}

// spool writes the rows of a chunk to a durable file.
func (p *pool) spool(ctx context.Context, reader Reader, r *reading) (chunkFile, error) {
	file := chunkFile{Name: chunkPrefix + rand.Text()}
	sum := crc32.New(castagnoli)
	var readErr error
	errNoRows := errors.New("no file is needed")
	read := func(w io.Writer) error {
		w = io.MultiWriter(w, sum)
		if r.task.readsEncrypted() {
			block, err := spoolCipher(p.opts, r.task.definition)
			if err != nil {
				return err
			}
			file.IV = make([]byte, block.BlockSize()/2)
			_, _ = rand.Read(file.IV) // it never fails
			w = cipher.StreamWriter{S: keyStream(block, file.IV, 0), W: w}
		}
		rows := newRowWriter(w)
		query := tableread.Query{Table: r.task.table, SCN: r.file.SCN, Selection: r.file.Selection, Spool: rows.spool}
		if err := reader.Read(ctx, query, rows.row); err != nil {
			return err
		}
		if rows.rows == 0 {
			return errNoRows
		}
		file.Rows, file.Size = rows.rows, rows.size
		return rows.out.Flush()
	}
	err := p.opts.State.Files.Put(file.Name, func(w io.Writer) error {
		disk := &watchedWriter{Writer: w}
		if readErr = read(disk); disk.err != nil {
			readErr = nil
			return disk.err
		}
		return readErr
	})
	switch {
	case errors.Is(readErr, errNoRows):
		return chunkFile{}, nil
	case readErr != nil:
		return chunkFile{}, readErr // without the state's remedy, which is for a full disk
	}
	file.CRC = sum.Sum32()
	return file, err
}

// watchedWriter remembers the failure of a write.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, err error) {
	n, w.err = w.Writer.Write(p)
	return n, w.err
}

// noteFailure decides when a chunk is tried again, or that the run must stop. r is nil if it got no SCN.
func (p *pool) noteFailure(k *task, r *reading, selection tableread.Selection, err error) {
	// Oracle refuses a table for some seconds after DDL, even DDL that the stream does not show.
	const triesAtSmallest, triesAfterDDL, longestPause = 3, 7, 30 * time.Second
	if p.byTable[k.id] != k || p.ctx.Err() != nil {
		return
	}
	k.giveBack(selection)
	kind := kindOf(err)
	switch {
	case errors.Is(err, errTooSlow):
		if !k.shrink(selection) {
			k.patience *= 2
		}
		p.opts.Log.Warn("a chunk is given up, so that capture can go on", "table", k.table.FullName())
		return
	case r != nil && r.ofStream && (kind == tableread.TooOld || kind == tableread.Changed):
		k.refused = r.file.SCN
		return
	case kind == tableread.TooOld && k.shrink(selection):
		return
	}
	if k.failures == 0 || kindOf(k.problem) != kind {
		k.failures, k.failedAt = 0, p.complete
		if r != nil {
			k.failedAt = r.file.SCN
		}
	}
	k.failures++
	k.problem = err
	pause := min(100*time.Millisecond<<min(k.failures-1, 10), longestPause)
	final := kind == tableread.Final || kind == tableread.TooOld && k.failures >= triesAtSmallest ||
		kind == tableread.Changed && k.failures >= triesAfterDDL && r != nil && p.complete >= k.failedAt
	if final {
		k.problem = &blocked{table: k.table.FullName(), err: err}
		pause = longestPause
	}
	k.notBefore = time.Now().Add(pause)
	switch {
	case final && !k.optional:
		p.failed = k.problem
		p.alert()
	case final:
		p.opts.Log.Error("a copy cannot go on, and is tried again", "cause", k.problem, "pause", pause)
	case kind != tableread.Changed || k.failures > 3:
		p.opts.Log.Warn("a chunk is read again", "cause", err, "pause", pause)
	}
}

func kindOf(err error) tableread.Kind {
	if failure, ok := errors.AsType[*tableread.Error](err); ok {
		return failure.Kind
	}
	if failure, ok := errors.AsType[*catalog.Error](err); ok && failure.Transient() {
		return tableread.Unreachable
	}
	return tableread.Final
}

// blocked is a failure to read a table that needs a person.
type blocked struct {
	table string
	err   error
}

func (b *blocked) Error() string {
	text := b.err.Error()
	if !errors.As(b.err, new(*tableread.Error)) {
		text = fmt.Sprintf("table %s cannot be copied: %s", b.table, text)
	}
	return text + "\nNothing is lost: the copy goes on from where it is. To do without it: redoflow snapshot --cancel " + b.table
}

func (b *blocked) Unwrap() error { return b.err }
