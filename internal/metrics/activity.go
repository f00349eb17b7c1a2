package metrics

import (
	"sync"
	"time"
)

// State is the stage that a process is at, by OpenLogReplicator's names.
type State string

// The states, in their usual order.
const (
	Initializing State = "initializing"
	// Ready waits for a client.
	Ready       State = "ready"
	Starting    State = "starting"
	Replicating State = "replicating"
	Finishing   State = "finishing"
	Aborting    State = "aborting"
)

// States lists every State.
var States = []State{Initializing, Ready, Starting, Replicating, Finishing, Aborting}

// Wait is a redo thread that has nothing to read.
type Wait struct {
	Thread uint16
	Since  time.Time
	// Stalled says that redo exists which cannot be read. Unarchived says that there may be some,
	// which will be read once it is archived. With neither, all has been read.
	Stalled, Unarchived bool
	// Text says what it waits for, and where it has looked.
	Text string
}

// activity is what a run is doing now.
type activity struct {
	mu sync.Mutex
	activityState
}

type activityState struct {
	state             State
	began             time.Time // of the first state
	entered, progress time.Time
	waits             func() []Wait
	missingThread     *Wait
	outlook           string
	threads           int
	holders           []uint16
	heldSince         time.Time
	sinkCall          string
	sinkSince         time.Time
}

// Enter notes a new state. Once a run is ending, only a failure changes it.
func (a *activity) Enter(state State) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if state == a.state || a.state == Aborting || a.state == Finishing && state != Aborting {
		return
	}
	a.state, a.entered, a.holders = state, time.Now(), nil
	if a.progress.IsZero() {
		a.began, a.progress = a.entered, a.entered
	}
}

// Follow names the function that says which threads are waiting. It may be nil.
func (a *activity) Follow(waits func() []Wait) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waits, a.missingThread, a.outlook = waits, nil, ""
}

// Progress notes that redo has been processed, or that the sink has taken output.
func (a *activity) Progress() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.progress, a.holders = time.Now(), nil
}

// Merging notes how many redo threads are being read, and those of them for which redo of the others
// is waiting. The wait lasts until the next Progress.
func (a *activity) Merging(threads int, holders []uint16) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.holders) == 0 {
		a.heldSince = time.Now()
	}
	a.threads, a.holders = threads, holders
}

// AwaitThread notes that the first logs of a thread are missing, or with nil that none are.
func (a *activity) AwaitThread(wait *Wait) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.missingThread = wait
}

// SetOutlook notes what the run will do about a missing log, or with "" that none is missing.
func (a *activity) SetOutlook(text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outlook = text
}

// AwaitSink notes what the sink is being asked to do, as in "take messages". With "", it has returned.
func (a *activity) AwaitSink(call string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sinkCall, a.sinkSince = call, time.Now()
}

func (a *activity) current() activityState {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.activityState
}
