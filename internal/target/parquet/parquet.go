// Package parquet is the target that writes each table's changes to Parquet files, in a folder or in S3.
//
// Files become visible together, in a commit, which happens only between transactions:
//
//  1. Every file begun since the last commit is finished and staged, under a name that readers pass over.
//  2. The manifest is replaced. It has the position, and the names that those files are to have.
//  3. The files are given those names, and the views are brought up to date.
//
// Step 2 decides. After a crash before it, the staged files are removed and their transactions come again.
// After a crash behind it, step 3 is done again. So no file that a reader has seen is ever withdrawn.
package parquet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/message"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/parquet/columnar"
	"redoflow/internal/target/parquet/store"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/value/charset"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
)

// Events is what the target must be sent besides rows.
var Events = view.Events{
	DDL: true, Reshape: true, Truncate: true, NoPartitionEvent: true, FillsDefaults: true, FollowsRowIDs: true, HoldsRows: true,
}

// Options configure a Target.
type Options struct {
	Store store.Store
	// FS has the store's work folder.
	FS vfs.FS
	// Capture is the capture's name. A store that another capture has written to is refused.
	Capture string
	// CopiesAtFirstStart says that a new state folder expects to copy every table.
	CopiesAtFirstStart bool
	// AcceptedGaps and ReportGaps say whether a value may be unavailable.
	AcceptedGaps []change.Acceptance
	ReportGaps   bool
	// MaxFileSize is the size from which a file takes no more row groups. MaxFileAge is how long a change may
	// wait for its commit.
	MaxFileSize int64
	MaxFileAge  time.Duration
	// TextColumns are written as text. Each is a table's full name, a dot, and the column's name.
	TextColumns []string
	// Charset, when set, is what users' text in the database character set is really in.
	Charset *charset.Decoder
	// Memory is the target's share of the budget, in bytes.
	Memory int

	Log     *slog.Logger
	Metrics *metrics.Run
}

// Target implements target.Target.
type Target struct {
	opts    Options
	layouts *layouts
	lock    io.Closer
	files   *files

	// manifest is as the next commit will store it.
	manifest *manifest
	// numbering is the digest in force.
	numbering string
	start     reconcile.Start
	outcome   reconcile.Outcome
	// unmatched are the TextColumns that have named nothing so far.
	unmatched reconcile.Unmatched
	// lost is inventory.lost, without the tables that have been seen to. It is nil until the first Prepare.
	lost map[change.TableID]string
	// leaving are the tables of the catalog that have left the filter, until that is recorded.
	leaving []*catalog.Table
	// replay is set while some tables are ahead of the stream's definitions.
	replay *reconcile.Replay
	// repeated are transactions at the manifest's SCN that the store has, and that will come again.
	repeated map[oracle.XID]bool
	durable  message.Position

	// uncommittedSince is when the first record after the last commit was written, or zero.
	uncommittedSince time.Time
	uncommittedRows  uint64
	uncommittedCopy  bool
	inTransaction    bool
	// failed says that the files and the manifest may be at odds, so that nothing more may be committed.
	failed bool
	// viewsHash is that of the catalog from which this run last wrote the views.
	viewsHash [sha256.Size]byte
}

// placement is where a layout's last record went.
type placement struct {
	manifest *manifest
	table    *catalog.Table
	version  *catalog.Version
	file     *file
}

// New returns a Target. It touches nothing before Open.
func New(opts Options) *Target {
	const leastMemory = 4 << 20
	opts.Memory = max(opts.Memory, leastMemory)
	t := &Target{opts: opts}
	t.layouts = newLayouts(&t.opts)
	return t
}

// Needs implements target.Target.
func (t *Target) Needs() target.Needs { return target.Needs{} }

// NewBatch implements target.Target.
func (t *Target) NewBatch(handOver func() error) target.Batch {
	const leastRowBytes = 4 << 20
	b := &batch{opts: &t.opts, handOver: handOver}
	b.layouts.Make = t.layouts.get
	b.values.maxBytes = min(max(t.opts.Memory/4, leastRowBytes), maxRowBytes)
	return b
}

// Write implements target.Target.
func (t *Target) Write(ctx context.Context, filled target.Batch) (last message.Position, err error) {
	b := filled.(*batch)
	if len(b.records) > 0 {
		t.noteUncommitted()
		t.forgetLeavers()
	}
	start := 0
	for i := range b.records {
		r := &b.records[i]
		if err := t.writeRecord(ctx, r, b.data[start:r.end]); err != nil {
			return message.Position{}, t.fail(err)
		}
		if r.effect == commits {
			last = r.position
		}
		start = r.end
	}
	b.collectFlaws()
	for _, count := range b.flaws {
		t.opts.Metrics.InvalidValues.Add(count.Values)
		t.opts.Metrics.InvalidTextBytes.Add(count.TextBytes)
	}
	b.Discard()
	return last, t.Flush(ctx)
}

func (t *Target) noteUncommitted() {
	if t.uncommittedSince.IsZero() {
		t.uncommittedSince = time.Now()
	}
}

func (t *Target) writeRecord(ctx context.Context, r *record, row []byte) error {
	if r.effect == committedBefore {
		if err := t.follow(r.position.SCN, *r.redefined); err != nil {
			return err
		}
		return t.endReplay(ctx, r.position.SCN)
	}
	if err := t.endReplay(ctx, r.position.SCN); err != nil {
		return err
	}
	m := t.manifest
	if r.position.SCN > m.Position.SCN && !t.inTransaction {
		m.Records, m.Transactions = 0, m.Transactions[:0]
		t.repeated = nil
	}
	t.inTransaction = r.effect != commits
	isRepeated := len(t.repeated) > 0 && t.repeated[r.xid]
	if r.effect == commits {
		m.Position = r.position
		if r.redefined != nil {
			if err := t.follow(r.position.SCN, *r.redefined); err != nil {
				return err
			}
		}
		if r.xid.Segment == change.CopySegment {
			t.uncommittedCopy, m.LastChunk = true, r.xid.Sequence
		}
		if !isRepeated {
			m.Transactions = append(m.Transactions, r.xid)
		}
		return nil
	}
	if isRepeated {
		return nil
	}
	m.Records++
	t.uncommittedRows++
	columnar.SetFirstInt64(row, int64(m.Records))
	placed := t.place(r)
	key := fileKey{placed.version, r.committed / secondsPerDay}
	if placed.file == nil || placed.file.closed || placed.file.key != key {
		placed.file = t.files.fileFor(key, r.layout.columns, message.Position{SCN: r.position.SCN, Index: m.Records})
	}
	switch r.effect {
	case givesUpName, dropsTable:
		placed.table.Remove(r.effect == dropsTable)
	case truncatesTable:
		placed.table.Truncate(placed.version, placed.file.Path)
		if r.beginsCopy && placed.table.State == catalog.AwaitsCopy {
			placed.table.State = ""
		}
	}
	return t.files.add(ctx, placed.file, row)
}

// place finds the version of its table that a record belongs to.
func (t *Target) place(r *record) *placement {
	placed, id := &r.layout.placed, r.layout.table.ID()
	if placed.manifest == t.manifest && placed.table.Holds(id, placed.version) {
		return placed
	}
	*placed = placement{manifest: t.manifest}
	if r.effect == changesRow || r.effect == truncatesTable {
		placed.table, placed.version = t.manifest.Catalog.OfRow(id, &r.layout.definition, r.began)
	} else {
		placed.table, placed.version = t.manifest.Catalog.Define(id, &r.layout.definition, r.position.SCN)
	}
	return placed
}

// Flush implements target.Target. It commits if the oldest change has waited long enough.
func (t *Target) Flush(ctx context.Context) error {
	if t.uncommittedSince.IsZero() || time.Since(t.uncommittedSince) < t.opts.MaxFileAge {
		return nil
	}
	return t.commit(ctx)
}

// Mark implements target.Target. As a rule it commits nothing, since a checkpoint at each log switch would make
// files small. But the copy of a table cannot get far ahead of the last checkpoint that was saved.
func (t *Target) Mark(ctx context.Context) (json.RawMessage, error) {
	if t.uncommittedCopy || len(t.leaving) > 0 {
		t.forgetLeavers()
		if err := t.commit(ctx); err != nil {
			return nil, err
		}
	}
	return json.Marshal(mark{Stream: t.manifest.Stream})
}

// Durable implements target.Target.
func (t *Target) Durable() message.Position { return t.durable }

// Drain implements target.Target.
func (t *Target) Drain(ctx context.Context) error {
	if t.uncommittedSince.IsZero() {
		return nil
	}
	return t.commit(ctx)
}

// Close implements target.Target. It publishes what came before a failure elsewhere, if that is whole transactions.
func (t *Target) Close() error {
	if t.lock == nil {
		return nil
	}
	err := t.drainBriefly()
	if t.files != nil {
		t.files.abandon()
	}
	err = errors.Join(err, t.lock.Close())
	t.lock = nil
	return err
}

// drainBriefly is Drain for callers that have no context.
func (t *Target) drainBriefly() error {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return t.Drain(ctx)
}

// fail records that the target can commit no more.
func (t *Target) fail(err error) error {
	t.failed = true
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w\nNothing is lost. Make room on that disk, and start again", err)
	}
	return err
}
