package pipeline

import (
	"context"
	"time"
)

// merge processes the Items of all threads in SCN order, until the logs end or the run is to stop.
func (s *serial) merge(stop context.Context) error {
	if err := s.restore(); err != nil {
		return err
	}
	for !s.stopping && stop.Err() == nil {
		if err := s.pauseIfAsked(); err != nil || s.paused {
			return err
		}
		if err := s.fillCursors(); err != nil {
			return err
		}
		next, err := s.nextTurn()
		if err != nil {
			return err
		}
		switch {
		case next.mustWait:
			err = s.wait(stop)
		case next.thread == nil:
			return nil
		default:
			err = s.process(next.thread, next.until)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fillCursors gives each thread that has used up its frame the next one, if that is ready.
func (s *serial) fillCursors() error {
	for i := 0; i < len(s.cursors); i++ { // enterFrame can add a cursor
		c := s.cursors[i]
		for !c.hasHead() && !c.outOfLogs {
			ready, err := c.advance()
			if err != nil {
				return sourceError{err}
			}
			if !ready {
				break
			}
			if err := s.enterFrame(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// turn says which thread's Items come next. The zero turn is the end of the logs.
type turn struct {
	// thread has the earliest Item, and may go on up to the head of until. until is nil if no thread limits it.
	thread, until *cursor
	// mustWait says that some thread may have a still earlier Item, and has not shown its next one yet.
	mustWait bool
}

func (s *serial) nextTurn() (turn, error) {
	next := turn{mustWait: s.hole != nil}
	// endsFirst is the thread whose logs end earliest, of those that have no more.
	var endsFirst *cursor
	anyIdle := false
	for _, c := range s.cursors {
		if err := s.trackIdle(c); err != nil {
			return turn{}, err
		}
		switch {
		case c.hasHead() && (next.thread == nil || c.before(c.head(), next.thread)):
			next.thread, next.until = c, next.thread
		case c.hasHead():
			if next.until == nil || c.before(c.head(), next.until) {
				next.until = c
			}
		case s.isIdle(c):
			anyIdle = anyIdle || !c.outOfLogs
		case !c.outOfLogs:
			next.mustWait = true
		case endsFirst == nil || c.before(c.Next, endsFirst):
			endsFirst = c
		}
	}
	if next.thread == nil && anyIdle {
		next.mustWait = true
	}
	if next.mustWait || next.thread == nil || endsFirst == nil {
		return next, nil
	}
	// What follows the end of one thread's logs may have to come after redo which the batch reader was not given.
	if !next.thread.mayPass(endsFirst) {
		s.endedFirst = endsFirst
		return turn{}, nil
	}
	if next.until == nil || endsFirst.before(endsFirst.Next, next.until) {
		next.until = endsFirst
	}
	return next, nil
}

// enterFrame does what is due once for each frame.
func (s *serial) enterFrame(c *cursor) error {
	f := c.frame
	if f.Log == nil {
		return nil
	}
	if c.log == nil || c.log.Sequence != f.Log.Sequence {
		if err := s.saver.identify(f.Log); err != nil {
			return err
		}
		c.log = f.Log
		s.dispatcher.NoteLog(f.Log)
		s.noteEnabled(f.Log)
		s.opts.Log.Debug("reading", "log", f.Log.Name, "thread", f.Log.Thread, "sequence", f.Log.Sequence)
	}
	s.saver.redoBytes += int64(len(f.Data))
	s.opts.Metrics.BytesRead.Add(uint64(len(f.Data)))
	s.publishMetrics()

	// Another instance can end the log of a closed thread, which stays closed and does not say so again.
	c.closed = c.closed && len(f.Data) == 0 && f.Log.LastOfThread
	if err := s.addThreads(); err != nil {
		return err
	}
	return s.dispatcher.MakeRoom()
}

// wait sends on the transactions that have gathered, and sleeps until a frame is ready. When none comes
// for a while, it does the work that frames otherwise prompt.
func (s *serial) wait(stop context.Context) error {
	const quietAfter = 250 * time.Millisecond
	if err := s.pollCopiesWhileWaiting(); err != nil {
		return err
	}
	s.dispatcher.Flush()
	select {
	case <-s.wake:
	case <-s.opts.Copier.NextPoll():
	case <-stop.Done():
	case <-s.ctx.Done():
		return s.ctx.Err()
	case <-time.After(quietAfter):
		s.dispatcher.Reap()
		s.opts.Store.Trim(s.opts.MinMemory)
		s.publishWaiting()
		if err := s.checkMissingLog(); err != nil {
			return err
		}
		if err := s.addThreads(); err != nil { // every known thread may be closed
			return err
		}
		return s.checkpointIfDue()
	}
	return nil
}
