// Package snapshot copies the existing rows of tables into the stream, while capture goes on.
//
// A table is read in chunks, each as of its own recent SCN. A chunk enters the stream after every change
// to its table up to that SCN, and before every later one, so its rows are exactly as the stream has left
// them. While a chunk is being read, a later commit to its table waits for it.
//
// A heap table is cut by ROWID, which no update changes. A row that moves is a delete and an insert in
// redo, and so is one of an index-organized table whose key changes. So every row is either inserted by
// the stream or found by the chunk that it lies in.
//
//   - A target that knows rows by a key gets every change meanwhile, and a copied row replaces what it holds.
//   - A target without a key could not tell a copied row from the same row inserted. It gets no change to
//     a row that is yet to be copied: the chunk has that change's effect.
//
// When a chunk is ready is not in the redo, yet it decides the positions of all that follows. So its rows,
// and the place at which it entered, are in the journal before any of it is sent, and a run from an earlier
// checkpoint sends it again from there.
package snapshot

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
	"redoflow/internal/tableread"
	"redoflow/internal/view"
)

// Settings say what is copied, and how hard the source may be worked. With the zero Settings, nothing is.
type Settings struct {
	// Open returns the reader of the container with an index. It is called when a table is first read,
	// and is nil in a run without a connection.
	Open func(ctx context.Context, container int) (Reader, error)
	// LogOn, if set, makes the connection that Open will need. Open reports any failure.
	LogOn func(ctx context.Context, container int)
	// NewTables copies a table when it comes into a target's filter, and all tables for an added target.
	NewTables bool
	// Heal reads rows again where redo does not give them.
	Heal bool
	// Recopies are begun once the run has caught up.
	Recopies []Recopy
	// LastChunks has, by name, the last chunk that a target says it has, as the Sequence of its XID.
	LastChunks map[string]uint32
	// FillsTargets says that a first start copies the tables. Otherwise the user has loaded them.
	FillsTargets bool
	// Sessions is how many chunks are read at once. RowsPerSecond limits them all; 0 does not.
	Sessions      int
	RowsPerSecond int64
	// SpoolBytes bounds the chunks on disk.
	SpoolBytes int64
	// GarbageBytes is how much more garbage the heap may gather while tables are read.
	GarbageBytes int64
	// SpoolKey returns the key for the chunks of a table with encrypted columns. It is nil without a wallet.
	SpoolKey func(*tabledef.Encryption) ([]byte, error)
}

// Reader gives the rows of a container's tables. See tableread.Reader.
type Reader interface {
	Check(context.Context, *change.Table) error
	CurrentSCN(context.Context) (oracle.SCN, error)
	Layout(context.Context, *change.Table) (*tableread.Layout, error)
	FirstKeys(ctx context.Context, table *change.Table, keys tableread.Range, rows int64) (tableread.Range, error)
	Read(ctx context.Context, q tableread.Query, row func(*change.Event) error) error
}

// Options are the run that a Copier is part of.
type Options struct {
	Settings
	Containers []*view.Container
	// Targets are their names, in the order of each container's views.
	Targets []string
	From    *checkpoint.Checkpoint
	// State is nil in a run that keeps none, and so copies nothing.
	State   *checkpoint.Store
	Metrics *metrics.Run
	Log     *slog.Logger
}

// Stream is the serial stage, into which chunks go.
type Stream interface {
	// HighSCN is the highest that any event has been given.
	HighSCN() oracle.SCN
	// IsNewAt reports whether an event that is added at an SCN would lie past all that the targets have.
	IsNewAt(oracle.SCN) (bool, error)
	AddChunk(*Chunk) error
	AddGap(change.Gap)
	// Flush sends on what has been added.
	Flush()
	// OldestOpen returns the SCN at which a container's oldest open transaction began, or oracle.NoSCN.
	OldestOpen(container int) oracle.SCN
	// Reading returns the log that is being read.
	Reading() (thread uint16, sequence uint32)
}

// Copier keeps track of what is left to copy, has it read, and puts it in the stream. Its methods belong
// to the serial stage, but for those that name another caller.
type Copier struct {
	opts    Options
	stream  Stream
	step    checkpoint.Step
	journal *journal
	pool    *pool
	inbox   *inbox

	// busy says that each step needs more than counting. Other goroutines may only set it.
	busy atomic.Bool
	// created is when the run began.
	created time.Time
	// live says that the journal has been replayed, so that new entries may be made.
	live bool

	copies map[change.TableID]*checkpoint.Copy
	// definitions are those of the tables in copies, and versions those of the dictionaries that gave them.
	definitions map[change.TableID]*tabledef.Table
	versions    []uint64
	// segments has the data object ids of the tables and partitions that NoteRows has met since the last DDL.
	segments  map[change.TableID]uint32
	taken     takenTables
	cancelled []string
	// aheadOfJournal names the targets that have chunks which the journal lacks, until that is mended.
	aheadOfJournal []string
	// repeated are the copies that those targets need again.
	repeated []Recopy
	// healsSkip says that every table is copied for the redo that the checkpoint has skipped.
	healsSkip bool

	// nextEntry is the number of the next entry to apply, and unsaved what has been applied since a checkpoint.
	nextEntry uint64
	unsaved   usage
	// changed says that a copy has begun or ended since then.
	changed bool

	// idleStep is the step at which the stream has been waiting since idleSince.
	idleStep                       checkpoint.Step
	idleSince, reported, collected time.Time
}

// New returns the Copier of a run, with the copies that its checkpoint and its settings call for.
func New(opts Options) (*Copier, error) {
	from := &opts.From.Copies
	c := &Copier{
		opts: opts, step: opts.From.Step, nextEntry: from.NextEntry, created: time.Now(),
		copies: map[change.TableID]*checkpoint.Copy{}, definitions: map[change.TableID]*tabledef.Table{},
		versions: make([]uint64, len(opts.Containers)), segments: map[change.TableID]uint32{},
	}
	c.inbox = newInbox(from.Stale)
	c.inbox.recopies = c.namedRecopies()
	var err error
	c.journal, err = openJournal(opts.State, opts.From)
	if err != nil {
		return nil, err
	}
	c.aheadOfJournal = c.targetsAheadOfJournal()
	c.pool = newPool(&c.opts, c.journal)
	for _, saved := range from.Tables {
		own := *saved
		own.Recipients = slices.Clone(saved.Recipients)
		if c.isSoleHeir() {
			own.Recipients[0].Name = opts.Targets[0]
		}
		if opts.From.JustSkipped { // chunks may have been sent after the checkpoint, and no replay will find them
			for i := range own.Recipients {
				own.Recipients[i].FromEmpty, own.Recipients[i].Held = false, nil
			}
		}
		c.copies[saved.Table] = &own
	}
	c.followDictionaries(true)
	c.beginNewTables()
	c.healsSkip = opts.From.JustSkipped && c.healSkippedLogs()
	c.busy.Store(len(c.copies)+len(from.Stale)+len(opts.Recopies) > 0 || c.journal.hasWork(c.nextEntry))
	return c, nil
}

// isSoleHeir reports whether the run and its checkpoint have one target each. They are then the same, even
// under another name.
func (c *Copier) isSoleHeir() bool { return len(c.opts.Targets) == 1 && len(c.opts.From.Targets) == 1 }

// isFor reports whether an entry was made for the target with an index.
func (c *Copier) isFor(e *entry, target int) bool {
	return c.isSoleHeir() || slices.Contains(e.Targets, c.opts.Targets[target])
}

// Start starts the goroutines that read tables and take requests. They send on wake when the serial stage
// has something to do, and end with ctx. The result waits for them.
func (c *Copier) Start(ctx context.Context, stream Stream, wake chan<- struct{}) (wait func()) {
	c.stream = stream
	alert := func() {
		c.busy.Store(true)
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	c.inbox.setAlert(alert)
	c.pool.start(ctx, alert)
	if c.opts.State != nil && (c.opts.Open != nil || c.busy.Load()) {
		c.inbox.findRequests(c.opts.State.Folder)
		c.pool.running.Go(func() { c.inbox.watch(ctx, c.opts.State.Folder) })
	}
	return func() {
		c.pool.running.Wait()
		c.pool.discardAll()
		c.opts.Metrics.Copying.Store(nil)
	}
}

// Busy reports whether BeforeCommit and Poll have anything to do.
func (c *Copier) Busy() bool { return c.busy.Load() }

// Passed counts the end of a log write or of a log.
func (c *Copier) Passed(scn oracle.SCN) { c.step.Advance(scn) }

// Committing is called before a commit is processed. A copy that the commit begins must not read as of an earlier SCN.
func (c *Copier) Committing(scn oracle.SCN) { c.step.LastCommit = max(c.step.SCN, scn) }

// Committed counts a commit, whether or not it was delivered.
func (c *Copier) Committed(scn oracle.SCN) { c.step.Advance(scn) }

// containerOf returns the index of the container that holds a table, or -1.
func (c *Copier) containerOf(id change.TableID) int {
	for i, container := range c.opts.Containers {
		if container.Database.Container == id.Container {
			return i
		}
	}
	return -1
}

// table is a captured table as the dictionary has it now.
type table struct {
	*view.Container
	index      int // of the container
	definition *tabledef.Table
}

func (t table) id() change.TableID {
	return change.TableID{Container: t.Database.Container, Obj: t.definition.Obj}
}

func (t table) name() string { return t.definition.FullName() }

// seenBy returns the table as the target with an index sees it.
func (t table) seenBy(target int) *change.Table { return &t.Views[target].Of(t.definition).Table }

// takers returns the indexes of the targets that take the table.
func (t table) takers() (targets []int) {
	for i := range t.Views {
		if t.seenBy(i).Captured {
			targets = append(targets, i)
		}
	}
	return targets
}

// canEmpty reports whether the target with an index acts on a TRUNCATE.
func (t table) canEmpty(target int) bool { return t.Views[target].Events.CanEmpty() }

// find returns a table, and reports whether it is one of a user that is captured.
func (c *Copier) find(id change.TableID) (table, bool) {
	index := c.containerOf(id)
	if index < 0 {
		return table{}, false
	}
	return c.tableOf(index, c.opts.Containers[index].Dictionary.Object(id.Obj).Table)
}

func (c *Copier) tableOf(container int, definition *tabledef.Table) (table, bool) {
	return table{c.opts.Containers[container], container, definition}, definition != nil && definition.Captured && !definition.System
}

// eachTable calls visit for every captured table of a user.
func (c *Copier) eachTable(visit func(table)) {
	for i, container := range c.opts.Containers {
		for definition := range container.Dictionary.Tables() {
			if t, ok := c.tableOf(i, definition); ok {
				visit(t)
			}
		}
	}
}
