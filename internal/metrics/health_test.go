package metrics

import (
	"testing"
	"time"
)

func TestHealth(t *testing.T) {
	start := time.Now()
	waiting := func(waits ...Wait) func(*Run) {
		return func(r *Run) { r.Follow(func() []Wait { return waits }) }
	}
	missing := Wait{Thread: 2, Since: start, Stalled: true}
	const redoAge = time.Hour
	for name, c := range map[string]struct {
		state       State
		arrange     func(*Run)
		soon, later Status
		stalls      bool
	}{
		"a slow start":         {Starting, waiting(), StatusStarting, StatusStarting, true},
		"no client":            {Ready, waiting(), StatusNoClient, StatusNoClient, true},
		"a silent database":    {Replicating, waiting(Wait{Thread: 1}, Wait{Thread: 2}), StatusIdle, StatusNoRedo, false},
		"no new archive":       {Replicating, waiting(Wait{Unarchived: true}, Wait{Unarchived: true}), StatusIdle, StatusNoRedo, false},
		"a missing log":        {Replicating, waiting(Wait{Thread: 1}, missing), StatusRedoStalled, StatusRedoStalled, true},
		"a missing thread":     {Replicating, func(r *Run) { r.AwaitThread(&missing) }, StatusRedoStalled, StatusRedoStalled, true},
		"a read that hangs":    {Replicating, waiting(Wait{Thread: 1}), StatusCapturing, StatusStuck, true},
		"a quiet thread":       {Replicating, func(r *Run) { r.Merging(2, []uint16{2}) }, StatusHeldBack, StatusHeldBack, true},
		"a stop that lasts":    {Finishing, func(r *Run) { r.Enter(Replicating) }, StatusStopping, StatusStopping, true},
		"the sink comes first": {Replicating, func(r *Run) { waiting(missing)(r); r.AwaitSink("open") }, StatusSinkBlocked, StatusSinkBlocked, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := new(Run)
			r.RedoTime.Store(start.Add(-redoAge).Unix())
			r.Enter(c.state)
			r.Merging(2, nil)
			c.arrange(r)
			const patience = time.Hour
			if h := r.Health(start.Add(patience/2), patience); h.Status != c.soon || h.Stalled {
				t.Errorf("at first: %+v", h)
			}
			if h := r.Health(start.Add(2*patience), patience); h.Status != c.later || h.Stalled != c.stalls || h.Lag <= redoAge {
				t.Errorf("later: %+v", h)
			}
		})
	}
}

func TestARunThatKeepsUpIsCapturingWithNoLag(t *testing.T) {
	r := new(Run)
	r.Enter(Replicating)
	r.Follow(func() []Wait { return []Wait{{Thread: 1}} })
	if h := r.Health(r.current().progress.Add(moment/2), time.Minute); h.Status != StatusCapturing || h.Lag != 0 {
		t.Errorf("%+v", h)
	}
}

func TestLagGrowsBeforeAnyRedoHasBeenRead(t *testing.T) {
	r := new(Run)
	r.Enter(Starting)
	if h := r.Health(r.current().began.Add(time.Hour), time.Minute); h.Lag != time.Hour {
		t.Errorf("%+v", h)
	}
}

func TestTheLastGapHasTheTimeAtWhichItWasMet(t *testing.T) {
	var run Run
	if !run.LastGap().IsZero() {
		t.Errorf("a run without a gap has met one at %v", run.LastGap())
	}
	before := time.Now()
	run.CountGap("logs", "the first")
	after := time.Now()
	if met := run.LastGap(); met.Before(before) || met.After(after) || run.Gaps.Load() != 1 {
		t.Errorf("%d gaps, the last at %v, want one between %v and %v", run.Gaps.Load(), met, before, after)
	}
}
