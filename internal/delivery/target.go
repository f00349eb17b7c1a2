package delivery

import (
	"fmt"
	"math"

	"redoflow/internal/checkpoint"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

// Target is one place that the changes go to. The targets move in step: a checkpoint is saved once all
// of them have made its output durable.
type Target struct {
	target.Target
	// From is what Options.From knows of the target, with its name.
	From checkpoint.Target
	// After is what the target's Open has answered: the position of the last output that it has, or does not want.
	After message.Position
	// CompleteSCN, if not 0, says that the target wants no output up to and at that SCN, whatever After is.
	CompleteSCN oracle.SCN
	// Numbering is the digest of the settings that count the target's events in this run.
	Numbering string
}

// numberingAt returns the digest under which a replay can find the target's position in a checkpoint. While
// the stream is still at the SCN at which an earlier run left the target, that is the earlier run's digest.
func (t *Target) numberingAt(position message.Position, highSCN oracle.SCN) string {
	if t.From.Numbering != "" && position.SCN == t.From.Position.SCN && position.SCN == highSCN {
		return t.From.Numbering
	}
	return t.Numbering
}

// skip returns the position up to which the target's events are numbered and passed over.
func (t *Target) skip() message.Position {
	through := max(t.From.JoinedSCN, t.CompleteSCN) // a target that was added later takes nothing up to its JoinedSCN
	if through != 0 && through >= t.After.SCN {
		return message.Position{SCN: through, Index: math.MaxUint64}
	}
	return t.After
}

// passesOver reports whether the target has output from past its checkpoint, up to an SCN or further.
func (t *Target) passesOver(scn oracle.SCN) bool {
	return t.After.Compare(t.From.Position) > 0 && t.After.SCN >= scn
}

// TargetError is a failure of one target.
type TargetError struct {
	// Name is empty if the run has no other target.
	Name string
	Err  error
}

func (e *TargetError) Error() string {
	if e.Name == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("target %s: %v", e.Name, e.Err)
}

func (e *TargetError) Unwrap() error { return e.Err }

// Blame returns err as a failure of target i. It returns nil if err is nil.
func (o *Options) Blame(i int, err error) error {
	if err == nil {
		return nil
	}
	if len(o.Targets) == 1 {
		return &TargetError{Err: err}
	}
	return &TargetError{o.Targets[i].From.Name, err}
}

// positions holds one position for each target.
type positions []message.Position

// afterPositions returns each target's After.
func (o *Options) afterPositions() positions {
	all := make(positions, len(o.Targets))
	for i := range o.Targets {
		all[i] = o.Targets[i].After
	}
	return all
}

// raise moves position i up to p.
func (all positions) raise(i int, p message.Position) {
	if p.Compare(all[i]) > 0 {
		all[i] = p
	}
}

// AnyTarget reports whether something is true of any target.
func (o *Options) AnyTarget(has func(*Target) bool) bool {
	for i := range o.Targets {
		if has(&o.Targets[i]) {
			return true
		}
	}
	return false
}
