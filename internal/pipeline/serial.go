package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/delivery"
	"redoflow/internal/frame"
	"redoflow/internal/hostclock"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/sequence"
	"redoflow/internal/source"
	"redoflow/internal/view"
)

// serial is the goroutine that merges the redo threads by SCN, and feeds their Items to the sequencers.
type serial struct {
	// ctx ends when another stage has failed.
	ctx        context.Context
	opts       *Options
	sequencers *sequence.Group
	dispatcher *delivery.Dispatcher
	host       *hostclock.Host
	saver      saver

	// reading ends with the run, and with it the readers. untilStop ends once the run is asked to stop, and
	// bounds the calls to the source that can wait for a log.
	reading, untilStop context.Context
	readers            sync.WaitGroup
	// wake is signalled when a reader has a frame ready.
	wake    chan struct{}
	cursors []*cursor
	// current is the thread whose Item is being processed.
	current *cursor

	idlePeriods idlePeriods
	// enabled has for each thread the first SCN of the latest log that lists it as enabled.
	enabled       map[uint16]oracle.SCN
	archivesAlone bool
	// hole is missing redo of a thread that has no cursor yet.
	hole      *source.Hole
	holeSince time.Time
	missing   missingLog
	// endedFirst is the thread at the end of whose logs a batch reader has stopped, with redo of others left.
	endedFirst *cursor

	// logSwitches and lwns are counted for Options.Stop.
	logSwitches, lwns uint64
	// stopping ends the run after the present record. paused says that Options.Pause is the reason.
	stopping, paused bool
	// replaying says that some target may have the present events from an earlier run.
	replaying bool
	// heartbeats says that some target takes heartbeats.
	heartbeats  bool
	unpublished unpublished
}

func newSerial(ctx context.Context, opts *Options, dispatcher *delivery.Dispatcher, host *hostclock.Host) *serial {
	s := &serial{
		ctx: ctx, opts: opts, dispatcher: dispatcher, host: host, saver: newSaver(opts), idlePeriods: loadIdlePeriods(opts.State),
		wake: make(chan struct{}, 1), enabled: map[uint16]oracle.SCN{},
	}
	s.replaying = dispatcher.ReplayEnd() != 0
	s.heartbeats = opts.AnyView(func(v *view.View) bool { return v.Events.Heartbeats })
	var containers []sequence.Container
	for i, c := range opts.Containers {
		container := sequence.Container{ID: c.Database.Container, Dictionary: c.Dictionary, StartSCN: opts.From.StartSCN()}
		if i < len(opts.From.Containers) {
			container.StartSCN = max(container.StartSCN, opts.From.Containers[i].FirstSCN)
		}
		containers = append(containers, container)
	}
	s.sequencers = sequence.NewGroup(opts.Policy, containers, opts.Store, s, opts.Log)
	return s
}

// sourceError is a failure to read or scan redo. It comes between two records, so a last checkpoint can be saved.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// run works until the logs end or stop is cancelled.
func (s *serial) run(stop context.Context) error {
	var endReading, endWaits context.CancelFunc
	s.reading, endReading = context.WithCancel(s.ctx)
	s.untilStop, endWaits = context.WithCancel(s.reading)
	forgetStop := context.AfterFunc(stop, endWaits)
	awaitCopier := s.opts.Copier.Start(s.untilStop, copyStream{s.dispatcher, s}, s.wake)
	defer func() {
		forgetStop()
		endReading()
		s.readers.Wait()
		awaitCopier()
		for _, c := range s.cursors {
			c.reader.Close()
		}
	}()

	err := s.merge(stop)
	if errors.Is(err, errStopped) {
		err = nil
	}
	s.publishMetrics()
	if err == nil || errors.As(err, new(sourceError)) {
		err = errors.Join(err, s.checkpoint())
	}
	endOfLogs := err == nil && stop.Err() == nil && !s.paused
	s.dispatcher.Finish(endOfLogs)
	if s.ctx.Err() != nil {
		return nil // another stage has failed, and says why
	}
	if err == nil && s.endedFirst != nil {
		err = s.checkRest()
	}
	if errors.Is(err, source.ErrNoLog) && s.opts.State != nil {
		return fmt.Errorf("%w\n%s", err, source.SkipRemedy)
	}
	// If an OPEN RESETLOGS has ended every thread, the caller can go on in the new incarnation.
	endedOtherwise := func(c *cursor) bool { return c.resetlogs == nil }
	if err == nil && len(s.cursors) > 0 && !slices.ContainsFunc(s.cursors, endedOtherwise) {
		return s.cursors[0].resetlogs
	}
	return err
}

// restore gives the sequencers the checkpoint's open transactions, and opens each thread at its saved place.
func (s *serial) restore() error {
	places, err := s.restoreTransactions()
	if err != nil {
		return err
	}
	for _, thread := range places {
		if err := s.open(thread); err != nil {
			return err
		}
	}
	if s.opts.From.JustSkipped {
		s.opts.Metrics.CountGap(string(change.GapLogs), change.Gap{Kind: change.GapLogs, SCN: s.opts.From.Skipped}.Identity())
	}
	s.publishMetrics()
	if err := s.pollCopies(false); err != nil {
		return err
	}
	return s.addThreads()
}

func (s *serial) open(thread checkpoint.Thread) error {
	stream, err := s.openStream(source.Position{Thread: thread.Thread, Sequence: thread.Sequence, Block: thread.Block})
	if err != nil {
		return err
	}
	thread.Next = max(thread.Next, thread.SCN)
	reader := frame.NewReader(stream, frame.Options{
		Budget: &s.opts.Budget, SkipChecksums: s.opts.SkipChecksums, Inspect: s.opts.Inspect, Wake: s.wake,
	})
	c := &cursor{Thread: thread, reader: reader}
	s.cursors = append(s.cursors, c)
	for range s.opts.Budget.Workers {
		s.readers.Go(func() { c.reader.Work(s.reading) })
	}
	return nil
}

// prefetchDistance is how many Items ahead the bytes of a change are prefetched. They lie in the cache of the
// core that read the frame, so the copy would otherwise wait for them.
const prefetchDistance = 6

// process feeds the sequencers the rest of c's frame. It returns early at an Item that comes after the head of
// the thread until, if that is not nil.
func (s *serial) process(c, until *cursor) error {
	s.current = c
	if len(c.items) == 0 {
		return s.endLog(c)
	}
	for len(c.items) > 0 {
		if until == nil && !s.stopping {
			c.items = c.items[s.sequencers.PassOverIgnored(c.items):] // the end of an LWN is always left
		}
		it := &c.items[0]
		if until != nil && !c.before(it.SCN, until) {
			return nil
		}
		c.items = c.items[1:]
		if len(c.items) > prefetchDistance {
			s.sequencers.Prefetch(&c.input, &c.items[prefetchDistance])
		}
		var err error
		switch it.Kind {
		case op.KindEndOfLWN:
			c.Next, c.Ended = it.SCN, false
			err = s.endLWN(c)
		case op.KindCommit:
			s.observeClock(c, it.UTC)
			err = s.processCommit(c, it)
			if s.sequencers.StopTableChanged || reached(s.dispatcher.Commits(), s.opts.Stop.Transactions) {
				s.stopping = true
			}
			if s.replaying && err == nil {
				err = s.pauseIfAsked()
			}
		default:
			err = s.sequencers.Process(&c.input, it)
		}
		if err != nil {
			return err
		}
		// A checkpoint cannot name a place inside a record.
		if s.stopping && (len(c.items) == 0 || c.items[0].Record != it.Record || it.Kind == op.KindEndOfLWN) {
			return nil
		}
	}
	return nil
}

// Commit implements sequence.Output.
func (s *serial) Commit(c *sequence.Commit) error {
	if s.predecessorHasSent(c) {
		s.opts.Store.Release(c.Txn)
		return nil
	}
	s.dispatcher.RaiseSCN(s.current.MinMergeSCN)
	s.reportIfLate(c)
	if err := s.noteCommit(c); err != nil {
		return err
	}
	return s.dispatcher.AddCommit(c)
}

// EarlyDDL implements sequence.Output.
func (s *serial) EarlyDDL(c *sequence.Commit) { s.dispatcher.AddEarlyDDL(c) }

// Gap implements sequence.Output.
func (s *serial) Gap(gap change.Gap) { s.dispatcher.AddGap(gap) }

func reached(count, limit uint64) bool { return limit > 0 && count >= limit }

// endLWN moves the thread's place past an LWN, which is where a checkpoint usually falls.
func (s *serial) endLWN(c *cursor) error {
	ended := c.lwns[0]
	c.lwns = c.lwns[1:]
	if len(c.lwns) > 0 {
		c.input.Time = c.lwns[0].Time
	}
	blocks := ended.End - max(c.Block, c.frame.Block)
	c.Block = ended.End
	c.SCN, c.Time = ended.SCN, uint32(ended.Time)
	s.countLWN(c, blocks)
	if err := s.addHeartbeat(c, false); err != nil {
		return err
	}
	if err := s.trackIdle(c); err != nil {
		return err
	}
	if ended.SCN > s.opts.From.StartSCN() {
		s.lwns++
		s.stopping = s.stopping || reached(s.lwns, s.opts.Stop.LWNs)
	}
	if s.opts.State == nil {
		s.stopping = s.stopping || s.opts.Policy.Inquiry.IsPast(ended.SCN)
		return nil
	}
	s.opts.Copier.Passed(c.Next)
	if err := s.pollCopies(false); err != nil {
		return err
	}
	if s.replaying {
		if err := s.pauseIfAsked(); err != nil {
			return err
		}
	}
	s.saver.checkInterval(s.timeOf(c, ended.Time), s.opts.Interval)
	return s.checkpointIfDue()
}

// endLog moves the thread's place to the start of its next log, and makes a checkpoint due.
func (s *serial) endLog(c *cursor) error {
	log := c.frame.Log
	if c.Block != 0 {
		if err := s.addHeartbeat(c, true); err != nil {
			return err
		}
	}
	c.frame.Last = false // the frame has no head now, so the cursor takes the next one
	c.Sequence, c.Block = log.Sequence+1, 0
	c.Next, c.Ended = log.NextSCN, log.EndsThread()
	s.sequencers.EndLog(log.Thread, log.FirstSCN)
	s.countLog(c)
	s.logSwitches++
	if reached(s.logSwitches, s.opts.Stop.LogSwitches) || s.opts.Policy.Inquiry.IsPast(log.NextSCN) {
		s.stopping = true
	}
	s.saver.due = true
	s.opts.Copier.Passed(c.Next)
	if err := s.pollCopies(false); err != nil {
		return err
	}
	return s.checkpointIfDue()
}

// addHeartbeat sends a heartbeat for the LWN or log that c has just finished.
func (s *serial) addHeartbeat(c *cursor, endOfLog bool) error {
	s.dispatcher.PassTakeover(c.SCN)
	if !s.heartbeats || c.SCN <= s.opts.From.StartSCN() {
		return nil
	}
	origin := change.Origin{
		SCN: c.SCN, Time: s.timeOf(c, oracle.Clock(c.Time)),
		Sequence: c.Sequence, Offset: int64(c.Block) * int64(c.frame.Log.BlockSize),
	}
	heartbeat := &change.Event{Op: change.Heartbeat, Origin: origin, Thread: c.Thread.Thread, EndOfLog: endOfLog}
	return s.dispatcher.AddHeartbeat(heartbeat, c.MinMergeSCN)
}
