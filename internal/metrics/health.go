package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Status says in one word why a run is, or is not, getting on.
type Status string

// The statuses that need nobody.
const (
	StatusCapturing Status = "capturing"
	// StatusIdle has read all that there is.
	StatusIdle Status = "idle"
)

// StatusNoRedo is an idle run that has been so for too long. Nothing here can tell a quiet database, or
// one that seldom archives, from one whose redo has stopped arriving, so it has an alert of its own.
const StatusNoRedo Status = "no-redo"

// The statuses that are a stall if they last.
const (
	StatusStarting    Status = "starting"
	StatusNoClient    Status = "no-client"
	StatusSinkBlocked Status = "sink-blocked"
	StatusRedoStalled Status = "redo-stalled"
	StatusHeldBack    Status = "held-back"
	// StatusStuck gets nothing done and gives no reason, as when a read from a dead mount hangs.
	StatusStuck    Status = "stuck"
	StatusStopping Status = "stopping"
)

// Statuses lists every Status.
var Statuses = []Status{
	StatusCapturing, StatusIdle, StatusNoRedo, StatusStarting, StatusNoClient, StatusSinkBlocked,
	StatusRedoStalled, StatusHeldBack, StatusStuck, StatusStopping,
}

// Health is how a run is faring at one moment.
type Health struct {
	State  State
	Status Status
	// Stalled says that the status is one of waiting, and has lasted too long. For is how long.
	Stalled bool
	For     time.Duration
	Detail  string
	// Threads are the redo threads that are stalled, or hold the others back.
	Threads []uint16
	// Lag is the age of the redo last processed, or before any, of the process. It is 0 at the end of
	// online logs that are being written.
	Lag           time.Duration
	SinceProgress time.Duration
}

// moment is how long a wait must last before it is told from ordinary work.
const moment = time.Second

// Health says how the run is faring. A wait is a stall once it has lasted for patience.
func (r *Run) Health(now time.Time, patience time.Duration) Health {
	d := r.current()
	var waits []Wait
	if d.waits != nil {
		waits = d.waits()
	}
	if d.missingThread != nil {
		waits = append(slices.Clone(waits), *d.missingThread)
	}
	h := Health{State: cmp.Or(d.state, Initializing)}
	if !d.progress.IsZero() {
		h.SinceProgress = max(now.Sub(d.progress), 0)
	}
	if since := d.classify(&h, waits, now, patience); !since.IsZero() {
		h.For = max(now.Sub(since), 0)
		h.Stalled = h.For >= patience
	}
	since := d.began
	if at := r.RedoTime.Load(); at != 0 {
		since = time.Unix(at, 0)
	}
	if !since.IsZero() {
		h.Lag = max(now.Sub(since).Truncate(time.Second), 0)
	}
	if h.Status == StatusIdle {
		h.classifyIdle(waits, patience, r.BytesParsed.Load() > 0)
	}
	return h
}

// classifyIdle tells a run that keeps up from one that gets no redo.
func (h *Health) classifyIdle(waits []Wait, patience time.Duration, hasRead bool) {
	written := h.Lag < patience || hasRead && h.SinceProgress < patience
	if written && !slices.ContainsFunc(waits, func(w Wait) bool { return w.Unarchived }) {
		h.Lag = 0
	}
	switch {
	case h.SinceProgress < moment: // a run that keeps up is nearly always between two writes
		h.Status = StatusCapturing
	case h.SinceProgress >= patience:
		h.Status, h.For = StatusNoRedo, h.SinceProgress
		var threads []uint16
		for _, w := range waits {
			threads = append(threads, w.Thread)
		}
		h.Detail = describe(waits, threads)
	}
}

// classify fills in the status, and returns since when it has been one of waiting. The sink comes
// first, since a blocked one stops the reading too.
func (d *activityState) classify(h *Health, waits []Wait, now time.Time, patience time.Duration) (since time.Time) {
	stalled := slices.DeleteFunc(slices.Clone(waits), func(w Wait) bool { return !w.Stalled || now.Sub(w.Since) < moment })
	switch {
	case h.State == Ready:
		h.Status, h.Detail = StatusNoClient, "no client has asked for the stream"
		return d.entered
	case d.sinkCall != "" && now.Sub(d.sinkSince) >= moment:
		h.Status, h.Detail = StatusSinkBlocked, "waiting for the sink to "+d.sinkCall
		return d.sinkSince
	case h.State == Finishing, h.State == Aborting:
		h.Status = StatusStopping
		return d.entered
	case h.State != Replicating:
		h.Status, h.Detail = StatusStarting, "loading the state and the dictionary, and looking for the first logs"
		for _, w := range waits {
			h.Detail += "; " + w.Text
		}
		return d.entered
	case len(stalled) > 0:
		for _, w := range stalled {
			h.Threads = append(h.Threads, w.Thread)
		}
		h.Status, h.Detail = StatusRedoStalled, describe(stalled, h.Threads)
		if d.outlook != "" {
			h.Detail = d.outlook + "; " + h.Detail
		}
		return slices.MinFunc(stalled, func(a, b Wait) int { return a.Since.Compare(b.Since) }).Since
	case len(d.holders) > 0 && now.Sub(d.heldSince) >= moment:
		h.Status, h.Threads = StatusHeldBack, d.holders
		h.Detail = fmt.Sprintf("commits of other threads wait for later redo of thread %s", strings.Trim(fmt.Sprint(d.holders), "[]"))
		if why := describe(waits, d.holders); why != "" {
			h.Detail += "; " + why
		}
		return d.heldSince
	case len(waits) > 0 && len(waits) >= d.threads:
		h.Status = StatusIdle
	case min(h.SinceProgress, now.Sub(d.entered)) >= patience:
		h.Status, h.Detail = StatusStuck, "no redo has been processed, though neither the logs nor the sink are known to be "+
			"waiting; a read or a write may hang"
		return d.progress
	default:
		h.Status = StatusCapturing
	}
	return time.Time{}
}

func describe(waits []Wait, threads []uint16) string {
	var texts []string
	for _, w := range waits {
		if slices.Contains(threads, w.Thread) {
			texts = append(texts, w.Text)
		}
	}
	return strings.Join(texts, "; ")
}
