package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/metrics"
	"redoflow/internal/redo/op"
	"redoflow/internal/sequence"
	"redoflow/internal/source"
	"redoflow/internal/source/follow"
)

// No Item is processed until every enabled thread is known to have no earlier one. A thread is learnt of
// from the checkpoint, from its logs, or from the set of enabled threads in another thread's log.

// errStopped is a question to the source that was cut short because the run is to stop.
var errStopped = errors.New("the run is stopping")

func (s *serial) cursorOf(thread uint16) *cursor {
	for _, c := range s.cursors {
		if c.Thread.Thread == thread {
			return c
		}
	}
	return nil
}

// noteEnabled learns from the header of a log that is about to be read.
func (s *serial) noteEnabled(log *source.Log) {
	if log.NextSCN <= s.opts.From.NeededSCN() {
		return
	}
	for _, thread := range log.Enabled.Threads() {
		s.enabled[thread] = max(s.enabled[thread], log.FirstSCN)
	}
	s.archivesAlone = s.opts.Source.ArchivesAlone()
}

// isIdle reports whether the thread holds no other back. A disabled one does again once a later log
// lists it as enabled, unless its online logs would show what it writes.
func (s *serial) isIdle(c *cursor) bool {
	if c.resetlogs != nil {
		return true
	}
	return c.closed && (!s.archivesAlone || s.enabled[c.Thread.Thread] <= c.Next)
}

// addThreads opens the threads that have appeared. While one's first logs are missing, it sets s.hole.
func (s *serial) addThreads() error {
	found, err := s.opts.Source.Threads(s.untilStop)
	if err != nil {
		return s.sourceError(err)
	}
	var unread []uint16
	for _, oldest := range found {
		if s.cursorOf(oldest.Thread) == nil {
			unread = append(unread, oldest.Thread)
		}
	}
	for thread := range maps.Keys(s.enabled) {
		if s.cursorOf(thread) == nil {
			unread = append(unread, thread)
		}
	}
	slices.Sort(unread)

	var missing *source.Hole
	known := len(s.cursors)
	for _, thread := range slices.Compact(unread) {
		err := s.join(thread)
		if hole, ok := errors.AsType[*source.Hole](err); ok {
			missing = cmp.Or(missing, hole)
		} else if err != nil {
			return s.sourceError(err)
		}
	}
	if err := s.awaitHole(missing); err != nil || len(s.cursors) == known {
		return err
	}
	return s.checkpoint() // the new thread's first log may be gone by the time of a restart
}

func (s *serial) sourceError(err error) error {
	if s.untilStop.Err() != nil {
		return errStopped
	}
	return sourceError{err}
}

func (s *serial) join(thread uint16) error {
	_, enabled := s.enabled[thread]
	at, err := s.opts.Source.Join(s.untilStop, thread, s.opts.From.NeededSCN(), enabled)
	if errors.Is(err, source.ErrThreadClosed) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.open(checkpoint.StartOf(thread, at.Sequence)); err != nil {
		return err
	}
	s.cursors[len(s.cursors)-1].added = true
	s.opts.Log.Info("a redo thread has been added", "thread", thread, "sequence", at.Sequence)
	return nil
}

// awaitHole holds the merge until the missing redo is there, or with nil lets it go on. Where no more
// logs can arrive, the hole is an error.
func (s *serial) awaitHole(hole *source.Hole) error {
	if hole == s.hole {
		return nil
	}
	began := s.hole == nil
	s.hole = hole
	if hole == nil {
		s.opts.Metrics.AwaitThread(nil)
		return nil
	}
	if _, follows := s.opts.Source.(*follow.Follower); !follows {
		remedy := fmt.Sprintf("Add the missing logs of thread %d, then start again.", hole.Thread)
		return sourceError{fmt.Errorf("%w\n%s", hole, remedy)}
	}
	if began {
		s.holeSince = time.Now()
		s.opts.Log.Warn("waiting for redo", "thread", hole.Thread, "reason", hole.Error())
	}
	s.opts.Metrics.AwaitThread(&metrics.Wait{Thread: hole.Thread, Since: s.holeSince, Stalled: true, Text: hole.Error()})
	return nil
}

// mayPass reports whether the next Item of c lies before all that can follow the last log given of
// another thread. The end of a log may always pass, so that the next batch does not need that log again.
func (c *cursor) mayPass(ended *cursor) bool { return len(c.items) == 0 || c.before(c.head(), ended) }

// checkRest looks through the redo that lies beyond the end of s.endedFirst's logs. It is an error if
// that has a commit. It uses up the cursors.
func (s *serial) checkRest() error {
	short := s.endedFirst
	remedy := fmt.Sprintf("Add the logs of thread %d from sequence %d on, keep those of the other threads, and start again.",
		short.Thread.Thread, short.Sequence)
	isCommit := func(it op.Item) bool { return it.Kind == op.KindCommit }
	for _, c := range s.cursors {
		for !c.outOfLogs {
			if c.frame != nil && slices.ContainsFunc(c.items, isCommit) {
				return fmt.Errorf("thread %d, sequence %d: %w: the thread's logs end at SCN %v, so the later commits in %s are not sent yet\n%s",
					short.Thread.Thread, short.Sequence, source.ErrNoLog, short.Next, c.frame.Log.Name, remedy)
			}
			ready, err := c.advance()
			if err != nil {
				return err
			}
			if !ready && !c.outOfLogs {
				select {
				case <-s.wake:
				case <-s.untilStop.Done():
					return nil
				}
			}
		}
	}
	s.opts.Log.Info("the logs of one thread end before those of the others, which the next run needs again",
		"thread", short.Thread.Thread, "scn", short.Next)
	return nil
}

// reportIfLate records a gap at the first commit that comes after later ones of other threads. That
// takes a thread which nothing had announced when those were sent.
func (s *serial) reportIfLate(commit *sequence.Commit) {
	c := s.current
	if commit.SCN+1 >= c.MinMergeSCN || c.reportedLateSCN == c.MinMergeSCN {
		return
	}
	c.reportedLateSCN = c.MinMergeSCN
	s.Gap(change.Gap{Kind: change.GapOrder, SCN: commit.SCN, XID: commit.Txn.XID, Reason: fmt.Sprintf(
		"thread %d was noticed late, so its commits up to SCN %v follow later ones of other threads; load again the tables that both changed",
		c.Thread.Thread, c.MinMergeSCN-1)})
}
