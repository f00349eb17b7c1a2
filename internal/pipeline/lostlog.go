package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"redoflow/internal/source"
	"redoflow/internal/source/follow"
	"redoflow/internal/view"
)

// This file decides when a run gives up waiting for a missing log.

// LostLogPolicy says when a run ends with ErrLogLost, so that its caller goes past the log and every table is
// copied again. Under the zero policy it never does.
type LostLogPolicy struct {
	// Wait is how long a lost log may take to be restored. With OnlyIfRestorable, there is no wait for one
	// that the database has deleted without a backup.
	Wait             time.Duration
	OnlyIfRestorable bool
	// Targets are their names, in the order of each container's views.
	Targets []string
}

// ErrLogLost is the error of a run whose LostLogPolicy has given up a log.
var ErrLogLost = errors.New("the log is lost")

// Outlook is what a run does about a missing log.
type Outlook struct {
	At source.Position
	// Obstacle says why the run does not go past it. If that is nil, it does after Wait.
	Obstacle error
	Wait     time.Duration
}

// Outlook looks into why a log is missing, and whether the targets could do without it.
func (p LostLogPolicy) Outlook(ctx context.Context, logs *follow.Follower, at source.Position, containers []*view.Container) Outlook {
	if err := p.checkTargets(containers); err != nil {
		return Outlook{At: at, Obstacle: err}
	}
	record, err := logs.ConfirmLoss(ctx, at)
	if record.Destroyed && p.OnlyIfRestorable {
		return Outlook{At: at, Obstacle: err}
	}
	return Outlook{At: at, Obstacle: err, Wait: p.Wait}
}

func (p LostLogPolicy) checkTargets(containers []*view.Container) error {
	for _, container := range containers {
		for i, v := range container.Views {
			if !v.Events.CanEmpty() {
				return fmt.Errorf("target %s is not sent a TRUNCATE, and so would keep the rows that were deleted meanwhile", p.Targets[i])
			}
		}
	}
	return nil
}

// Words says what will happen. when completes "unless it is restored".
func (o Outlook) Words(when string) string {
	const healing = "and every table is truncated at the targets and copied again"
	log := fmt.Sprintf("sequence %d of thread %d", o.At.Sequence, o.At.Thread)
	switch {
	case o.Obstacle != nil:
		return fmt.Sprintf("the run waits for %s, and does not go past it by itself: %v", log, o.Obstacle)
	case o.Wait == 0:
		return fmt.Sprintf("the database has deleted %s without a backup, so the run goes past it at once, %s", log, healing)
	}
	return fmt.Sprintf("%s is lost: unless it is restored %s, the run goes past it, %s", log, when, healing)
}

// Remedy says what the user can do.
func (o Outlook) Remedy() string {
	switch {
	case o.Obstacle != nil:
		return "Mend that, or restore the log, and nothing is lost. " + source.SkipRemedy
	case o.Wait == 0:
		return "Nothing is lost only if the log is restored before a run comes to it. To have runs wait, set snapshot.lost-log-wait."
	}
	return "Restore the log, and nothing is lost. To gain time, stop the run, or restart it with a longer snapshot.lost-log-wait."
}

// missingLog is the merge's wait for one log.
type missingLog struct {
	at source.Position
	// lostSince is when its loss was first confirmed, and nextLook when it is looked into again.
	lostSince, nextLook time.Time
	// outlook is what the user was last told.
	outlook string
}

// openStream opens a thread. A run that may go past a log waits even for one that is older than all others.
func (s *serial) openStream(at source.Position) (source.Stream, error) {
	stream, err := s.opts.Source.Open(s.untilStop, at)
	follower, follows := s.opts.Source.(*follow.Follower)
	if !follows || !errors.Is(err, source.ErrNoLog) || s.opts.LostLogs.Wait == 0 {
		return stream, err
	}
	if obstacle := s.opts.LostLogs.checkTargets(s.opts.Containers); obstacle != nil {
		return nil, fmt.Errorf("%w\nThe run cannot go past it and copy the tables again: %w", err, obstacle)
	}
	return follower.OpenWaiting(s.untilStop, at), nil
}

// checkMissingLog is called while the merge waits. It tells the user what will become of a missing log, and
// returns an ErrLogLost once that has been waited for long enough.
func (s *serial) checkMissingLog() error {
	const lookEvery = 10 * time.Second
	follower, follows := s.opts.Source.(*follow.Follower)
	if !follows || s.opts.LostLogs.Wait == 0 {
		return nil
	}
	at, isMissing := s.awaitedLog(follower)
	if !isMissing {
		s.missing = missingLog{}
		s.opts.Metrics.SetOutlook("")
		return nil
	}
	m := &s.missing
	if m.at != at {
		*m = missingLog{at: at}
	}
	if time.Now().Before(m.nextLook) {
		return nil
	}
	outlook := s.opts.LostLogs.Outlook(s.untilStop, follower, at, s.opts.Containers)
	if s.untilStop.Err() != nil {
		return errStopped
	}
	now := time.Now()
	if outlook.Obstacle != nil {
		m.lostSince = time.Time{} // the whole wait is for a log that is known to be lost
	} else if m.lostSince.IsZero() {
		m.lostSince = now
	}
	deadline := m.lostSince.Add(outlook.Wait)
	if words := outlook.Words("by " + deadline.UTC().Format(time.RFC3339)); words != m.outlook {
		m.outlook = words
		s.opts.Metrics.SetOutlook(words)
		s.opts.Log.Warn(words, "remedy", outlook.Remedy())
	}
	pause := min(lookEvery, s.opts.LostLogs.Wait)
	if outlook.Obstacle == nil {
		pause = min(pause, deadline.Sub(now))
	}
	if pause <= 0 {
		return sourceError{fmt.Errorf("thread %d, sequence %d: %w", at.Thread, at.Sequence, ErrLogLost)}
	}
	m.nextLook = now.Add(pause)
	return nil
}

// awaitedLog returns the log that holds up the merge, and is not there though later ones are.
func (s *serial) awaitedLog(follower *follow.Follower) (at source.Position, isMissing bool) {
	if s.hole != nil && s.hole.Next != nil {
		return s.hole.LastMissing()
	}
	for _, w := range follower.Waits() {
		isHeldUp := func(c *cursor) bool { return c.Thread.Thread == w.At.Thread && !c.hasHead() && c.reader.IsDrained() }
		if w.Missing && slices.ContainsFunc(s.cursors, isHeldUp) {
			return source.Position{Thread: w.At.Thread, Sequence: w.At.Sequence}, true
		}
	}
	return at, false
}
