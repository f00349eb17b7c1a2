package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"redoflow/internal/checkpoint"
	"redoflow/internal/source"
	"redoflow/internal/txn"
	"redoflow/internal/view"
)

// saver decides when a checkpoint is due, and remembers what one checkpoint shares with the next.
type saver struct {
	// selectsNothing says that the run is a first one, and that its filter has selected no table so far.
	selectsNothing bool

	due bool
	// lastAt is when the last checkpoint was made. redoBytes have been read since, of which the first
	// were written at firstRedoTime, in Unix seconds.
	lastAt        time.Time
	redoBytes     int64
	firstRedoTime int64
	// gapCount is the number of gaps that had been reported at the last checkpoint.
	gapCount uint64
	// progressAt is when the progress file was last written.
	progressAt time.Time

	// containers name the dictionaries' files, and versions has the version of the dictionary in each.
	containers      []checkpoint.Container
	versions        []uint64
	dbID, resetlogs uint32
}

func newSaver(opts *Options) saver {
	from := opts.From
	return saver{
		selectsNothing: isUnread(from) && len(from.Containers) > 0 && !opts.Policy.Schemaless,
		containers:     slices.Clone(from.Containers), versions: make([]uint64, len(from.Containers)),
		dbID: from.DBID, resetlogs: from.Resetlogs, lastAt: time.Now(),
	}
}

// identify checks that a log is of the database that the state belongs to.
func (v *saver) identify(log *source.Log) error {
	if err := CheckIdentity(log, v.dbID, v.resetlogs); err != nil {
		return err
	}
	v.dbID, v.resetlogs = log.DBID, log.Resetlogs
	return nil
}

// CheckIdentity checks that a log is of a checkpoint's database and incarnation, if those are known.
func CheckIdentity(log *source.Log, dbID, resetlogs uint32) error {
	if dbID == 0 || dbID == log.DBID && resetlogs == log.Resetlogs {
		return nil
	}
	return fmt.Errorf("%s: sequence %d, block 1: the log is of database %d, incarnation %d, and the saved state of database %d, incarnation %d\n"+
		"Point the reader at that database's logs, or state.path at a new folder", log.Name, log.Sequence, log.DBID, log.Resetlogs, dbID, resetlogs)
}

// isUnread reports whether a checkpoint is the one that a first run saves before it reads.
func isUnread(c *checkpoint.Checkpoint) bool {
	return c.DBID == 0 && c.HighSCN == 0 && c.Skipped == 0
}

// reset begins the interval to the next checkpoint.
func (v *saver) reset(gapCount uint64) {
	v.due = false
	v.lastAt = time.Now()
	v.redoBytes, v.firstRedoTime = 0, 0
	v.gapCount = gapCount
}

// checkInterval makes a checkpoint due if the redo since the last one is long enough, in time or in bytes.
func (v *saver) checkInterval(redoTime int64, interval Interval) {
	if v.firstRedoTime == 0 {
		v.firstRedoTime = redoTime
	}
	elapsed := time.Duration(redoTime-v.firstRedoTime) * time.Second
	enoughTime := interval.Redo > 0 && elapsed >= interval.Redo
	enoughBytes := interval.Bytes > 0 && v.redoBytes >= interval.Bytes
	v.due = v.due || enoughTime || enoughBytes
}

// checkpointIfDue makes a checkpoint if one is due. Between checkpoints, it renews the progress file.
func (s *serial) checkpointIfDue() error {
	// A gap must soon show in 'redoflow status', yet a run of them must not use up the checkpoints kept.
	const gapDelay = 10 * time.Second
	v := &s.saver
	age := time.Since(v.lastAt)
	gapUnsaved := age >= gapDelay && s.opts.Metrics.GapsPassed.Load() != v.gapCount
	if gapUnsaved || v.due && age >= s.opts.Interval.Least {
		return s.checkpoint()
	}
	now := v.lastAt.Add(age) // spares each LWN a second look at the clock
	if s.opts.State != nil && age >= checkpoint.ReportInterval && now.Sub(v.progressAt) >= checkpoint.ReportInterval {
		s.reportProgress(now)
	}
	return nil
}

func (s *serial) reportProgress(now time.Time) {
	open := s.sequencers.Transactions()[:s.sequencers.OpenCount()]
	s.opts.State.Report(&checkpoint.Progress{Threads: s.places(), Clock: s.host.Record(), OpenSummary: checkpoint.Summarize(open)})
	// With very many transactions, or a starved CPU, reports must not take more than a twentieth of the time.
	s.saver.progressAt = now.Add(20 * time.Since(now))
}

func (s *serial) places() (threads []checkpoint.Thread) {
	for _, c := range s.cursors {
		threads = append(threads, c.place())
	}
	return threads
}

// checkpoint writes out the state of the serial stage, and sends a checkpoint for it down the
// pipeline. The writer saves it once the targets have made all earlier output durable.
func (s *serial) checkpoint() error {
	state, v := s.opts.State, &s.saver
	if state == nil {
		return nil
	}
	// A filter that selects nothing is probably a slip. No position is saved then, so that a run with the
	// mended filter starts where this one did.
	capturesAnyTable := func(c *view.Container) bool { return c.Dictionary.CapturesAnyTable() }
	if s.dispatcher.Commits() > 0 || s.paused || v.selectsNothing && slices.ContainsFunc(s.opts.Containers, capturesAnyTable) {
		v.selectsNothing = false
	}
	if v.selectsNothing {
		v.reset(s.opts.Metrics.GapsPassed.Load())
		return nil
	}
	if err := s.saveChangedDictionaries(); err != nil {
		return err
	}
	from := s.opts.From
	c := &checkpoint.Checkpoint{
		ID: state.NewID(), DBID: v.dbID, Resetlogs: v.resetlogs, Threads: s.places(), Clock: s.host.Record(),
		FirstSCN: from.FirstSCN, NeededAfter: from.NeededAfter, Skipped: from.Skipped, RefuseEarly: s.opts.Policy.RefuseEarly,
		Containers: slices.Clone(v.containers), Filter: s.opts.Filter, Retired: from.Retired,
	}
	s.opts.Copier.Save(c)
	open := s.sequencers.Transactions()
	if err := s.saveTransactions(c, open); err != nil {
		return err
	}
	v.reset(s.opts.Metrics.GapsPassed.Load())
	return s.dispatcher.AddCheckpoint(c, open)
}

func (s *serial) saveChangedDictionaries() error {
	v := &s.saver
	for i := range v.containers {
		d := s.opts.Containers[i].Dictionary
		if d.Version() == v.versions[i] {
			continue
		}
		file, err := s.opts.State.SaveDictionary(d)
		if err != nil {
			return err
		}
		v.containers[i].Dictionary = file
		v.versions[i] = d.Version()
	}
	return nil
}

func (s *serial) saveTransactions(c *checkpoint.Checkpoint, open []*txn.Txn) (err error) {
	if len(open) == 0 {
		return nil
	}
	state := s.opts.State
	c.OpenSummary = checkpoint.Summarize(open[:s.sequencers.OpenCount()])
	c.Transactions, err = s.opts.Store.Save(s.ctx, open, c.ID, state.TransactionsPath(c.ID), s.opts.Definition)
	if err != nil && !errors.As(err, new(*txn.StorageError)) {
		return state.WriteError(err)
	}
	return err
}
