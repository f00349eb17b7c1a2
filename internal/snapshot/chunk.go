package snapshot

import (
	"bufio"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/sijms/go-ora/v2/converters"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
	"redoflow/internal/tableread"
)

// Chunk is rows of one table, to be sent as one transaction. Any goroutine may use it.
type Chunk struct {
	// Collected, if set, is all that the Chunk has: stale rows that a copy has taken over.
	Collected []checkpoint.StaleRow

	Container  int
	Definition *tabledef.Table
	// At is its place in the stream.
	At oracle.SCN
	// Tx has the SCN as of which the rows were read, and an XID that no transaction of Oracle's has.
	Tx      change.Transaction
	Targets []Share
	Rows    int64

	file     *chunkFile
	replayed bool
	// objects has the object id of each segment.
	objects map[uint32]uint32
	opts    *Options
}

// Share is what one target gets of a Chunk.
type Share struct {
	Wanted bool
	// Empty says that its table is to be truncated first.
	Empty  bool
	ranges []tableread.Range
}

// Takes reports whether the target gets a row. It may have some of them already.
func (s *Share) Takes(row *change.Event) bool {
	return s.Wanted && (s.ranges == nil || holds(s.ranges, row))
}

func (c *Copier) newChunk(t table, e *entry) *Chunk {
	file := e.Chunk
	chunk := &Chunk{
		Container: t.index, Definition: t.definition, At: e.At, Targets: make([]Share, len(c.opts.Targets)),
		Rows: file.Rows, file: file, replayed: !c.live, objects: map[uint32]uint32{}, opts: &c.opts,
	}
	chunk.Tx = change.Transaction{
		Database: t.Database, XID: oracle.XID{Segment: change.CopySegment, Sequence: uint32(e.Number + 1)},
		Thread: e.Thread, Sequence: e.Sequence, SessionLost: true,
		BeginSCN: file.SCN, CommitSCN: e.At, BeginTime: file.Time, CommitTime: file.Time,
	}
	if file.Range != nil {
		_, chunk.objects[file.Range.Segment] = t.Dictionary.DataObject(file.Range.Segment)
	}
	for _, row := range file.RowIDs {
		_, chunk.objects[row.DataObj] = t.Dictionary.DataObject(row.DataObj)
	}
	return chunk
}

func (c *Chunk) origin() change.Origin {
	return change.Origin{SCN: c.file.SCN, Time: c.file.Time, Sequence: c.Tx.Sequence}
}

// Truncation returns the statement that empties the table, with a transaction of its own.
func (c *Chunk) Truncation() (*change.Event, change.Transaction) {
	text := "TRUNCATE TABLE " + tabledef.QuoteName(c.Definition.Owner) + "." + tabledef.QuoteName(c.Definition.Name)
	statement := &change.Event{Op: change.Schema, Origin: c.origin(), Obj: c.Definition.Obj, Command: change.CommandTruncate, Text: []byte(text)}
	statement.BeginsCopy = !c.replayed
	if set := c.Tx.Database.Charset; set != nil && !set.IsUTF8() {
		if converter := converters.NewStringConverter(set.ID()); converter != nil {
			statement.Text = converter.Encode(text)
		}
	}
	tx := c.Tx
	tx.XID.Slot = 1
	return statement, tx
}

// Each fills in row for each of the chunk's rows, and calls yield. The cells are numbered as in the Definition.
func (c *Chunk) Each(row *change.Event, yield func() error) error {
	if c.file.Name == "" {
		return nil
	}
	path := c.opts.State.Local().Path(c.file.Name)
	file, err := c.opts.State.FS.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.ReaderAt = file
	if c.file.IV != nil {
		block, err := spoolCipher(c.opts, c.Definition)
		if err != nil {
			return err
		}
		content = decryptingReader{file, block, c.file.IV}
	}
	rows := newRowReader(content, c.file.Size, len(c.Definition.Columns))
	for {
		*row = change.Event{
			Op: change.Insert, Origin: c.origin(), Copied: true, Keyed: c.Definition.IndexOrganized,
			Obj: c.Definition.Obj, Cells: row.Cells[:0], LOBs: row.LOBs[:0],
		}
		more, err := rows.next(row)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if !more {
			return nil
		}
		if partition := c.objects[row.RowID.DataObj]; partition != 0 {
			row.Obj = partition
		}
		if err := yield(); err != nil {
			return err
		}
	}
}

// verify checks the file of an entry that an earlier run has made.
func (j *journal) verify(e *entry) error {
	if e.Chunk == nil || e.Chunk.Name == "" {
		return nil
	}
	sum := crc32.New(castagnoli)
	file, err := j.state.Files.Get(e.Chunk.Name)
	if err == nil {
		_, err = io.Copy(sum, bufio.NewReaderSize(file, bufferSize))
		_ = file.Close() // it was only read
	}
	if err == nil && sum.Sum32() != e.Chunk.CRC {
		err = fmt.Errorf("%s is damaged: checksum mismatch", j.state.Local().Path(e.Chunk.Name))
	}
	if err != nil {
		return fmt.Errorf("%w\nIt holds copied rows that %s lists. %s", err, j.state.Local().Path(journalName), journalRemedy)
	}
	return nil
}
