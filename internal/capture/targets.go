package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/delivery"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// runTarget is one of the configuration's targets, with what the state says of it.
type runTarget struct {
	// Target is unwrapped with metrics around it. Only unwrapped has the optional interfaces, such as Renumberer.
	target.Target
	unwrapped target.Target
	name      string

	// joinedSCN is set for a target that was added to a capture under way. It takes the later commits.
	joinedSCN oracle.SCN
	// joining says that no checkpoint has the target yet.
	joining bool
	// replacesOnlyTarget says that the run and the last checkpoint have one target each, so that this one goes
	// on from that one's position whatever its name.
	replacesOnlyTarget bool
}

func (r *run) setupOf(index int) wiring.TargetSetup {
	return wiring.TargetSetup{
		Config: r.cfg, Target: &r.cfg.Targets[index], FS: r.FS, State: r.state,
		Budget: *r.Budget, Log: r.Log, Metrics: r.Metrics,
	}
}

func (r *run) buildTargets(ctx context.Context) error {
	for i := range r.cfg.Targets {
		setup := r.setupOf(i)
		t := &runTarget{name: setup.Target.Name}
		built, err := r.BuildTarget(setup, ctx)
		if err != nil {
			return r.blame(t, err)
		}
		t.unwrapped = built
		t.Target = r.observe(built, setup.Target)
		r.targets = append(r.targets, t)
	}
	return nil
}

func (r *run) closeTargets() (err error) {
	for _, t := range r.targets {
		err = errors.Join(err, r.blame(t, t.Close()))
	}
	return err
}

// blame names the target of a failure, if there are several. It returns nil if err is nil.
func (r *run) blame(t *runTarget, err error) error {
	if err == nil || len(r.cfg.Targets) == 1 {
		return err
	}
	return &delivery.TargetError{Name: t.name, Err: err}
}

// eachTarget calls a method of every target, until one fails.
func (r *run) eachTarget(ctx context.Context, method func(target.Target, context.Context) error) error {
	for _, t := range r.targets {
		if err := method(t, ctx); err != nil {
			return r.blame(t, err)
		}
	}
	return nil
}

// pipelineTargets returns the targets as they go on from a checkpoint.
func (r *run) pipelineTargets(from *checkpoint.Checkpoint, wanted []target.Start) (targets []delivery.Target) {
	for i, t := range r.targets {
		targets = append(targets, delivery.Target{
			Target: t.Target, From: *r.partOf(from, t), Numbering: r.settingsDigest(i),
			After: wanted[i].After, CompleteSCN: r.completeSCN(t, wanted[i].After),
		})
	}
	return targets
}

// completeSCN returns an SCN up to which a target with a position needs nothing more, or 0. When another
// target makes the run go back, this one then gets nothing again, though its filter may have changed since.
func (r *run) completeSCN(t *runTarget, after message.Position) oracle.SCN {
	furthest := r.furthestCheckpoint()
	if len(r.targets) == 1 || furthest == nil {
		return 0
	}
	part := r.partOf(furthest, t)
	if part == nil || after.Compare(part.Position) < 0 {
		return 0
	}
	return max(furthest.HighSCN, 1) - 1 // more commits can have HighSCN itself
}

// partOf returns what a checkpoint knows of a target, or nil if the target cannot go on from it.
func (r *run) partOf(c *checkpoint.Checkpoint, t *runTarget) *checkpoint.Target {
	if part := c.Target(t.name); part != nil {
		return part
	}
	if t.replacesOnlyTarget && len(c.Targets) == 1 {
		part := c.Targets[0]
		part.Name = t.name
		return &part
	}
	if t.joinedSCN != 0 && t.joinedSCN >= c.HighSCN {
		return &checkpoint.Target{Name: t.name, JoinedSCN: t.joinedSCN}
	}
	return nil
}

var errHasOutput = errors.New("the target is new to this capture, yet it holds the position of an earlier one, " +
	"so the changes since then would be missing\nGive it the name that it had, or point it at an empty place. " +
	"If another configuration has used this state folder, give each configuration its own")

// Forecast is how a run would go on from the saved checkpoints.
type Forecast struct {
	// From is the checkpoint whose logs it would need: the newest that has every target. It is nil for a first run.
	From *checkpoint.Checkpoint
	// Saved has what each target's Open would be given, without Checkpoints. Its Begin must not be called.
	Saved []target.Saved
}

// Foresee returns the Forecast, or the error with which a run would refuse to match its targets to the checkpoints.
// It opens no target, and so cannot know of one that has lost output since.
func Foresee(cfg *config.Config, folder checkpoint.Folder, saved []*checkpoint.Checkpoint) (f Forecast, err error) {
	if err := refuseSecondConfiguration(cfg, folder.Local(), saved); err != nil {
		return f, err
	}
	r := &run{cfg: cfg}
	for i := range cfg.Targets {
		r.targets = append(r.targets, &runTarget{name: cfg.Targets[i].Name})
	}
	if err := r.matchTargets(saved); err != nil {
		return f, err
	}
	var handover *config.Handover
	if len(saved) == 0 {
		handover, _ = wiring.Handover(cfg) // its fault is reported where the start is worked out
	}
	var wanted []target.Start
	if unsent, _ := unsentRecord.Get(folder.Local(), unsentName, unsentName); unsent != nil { // its fault stops the run itself
		r.unsent = *unsent
	}
	for i, t := range r.targets {
		known := r.savedIn(saved, t)
		known.Numbering = r.numberingIn(folder, saved, &cfg.Targets[i])
		known.Started = known.Started || handover != nil
		f.Saved, wanted = append(f.Saved, known), append(wanted, target.Start{After: known.Position})
	}
	if len(saved) == 0 || saved[len(saved)-1].Provisional {
		return f, nil
	}
	f.From, err = r.newestSuitable(saved, &start{wanted: wanted})
	return f, err
}

// matchTargets finds each target in the saved checkpoints by its name, and decides where a new one begins.
func (r *run) matchTargets(saved []*checkpoint.Checkpoint) error {
	if len(saved) == 0 {
		return nil
	}
	last := saved[len(saved)-1]
	var joining []*runTarget
	for i, t := range r.targets {
		// A returning target was taken out of the configuration, and has been put back.
		returning := slices.Contains(last.Retired, t.name)
		// One writer of messages can replace another, and goes on from its position.
		t.replacesOnlyTarget = len(r.targets) == 1 && len(last.Targets) == 1 && !returning && r.cfg.Targets[i].Format() != nil
		t.joinedSCN, t.joining = 0, false
		if returning && !slices.ContainsFunc(saved, func(c *checkpoint.Checkpoint) bool { return c.Target(t.name) != nil }) {
			return r.blame(t, errors.New("the target was taken out of the capture, and no checkpoint of that time is left\n"+
				"It cannot be given the changes since. Give it a new name and an empty place, so that it starts afresh"))
		}
		if returning {
			if err := r.refuseRenumberedReplay(last, t); err != nil {
				return err
			}
		}
		if part := r.partOf(last, t); part != nil {
			t.joinedSCN = part.JoinedSCN
		} else if !returning && !last.Provisional {
			joining = append(joining, t)
		}
	}
	if gone := r.goneTargets(last); len(joining) > 0 && len(gone) > 0 && len(r.targets)+len(last.Targets) > 2 {
		return r.renameError(gone[0], joining[0].name)
	}
	if len(joining) == len(r.targets) && !r.cfg.CopiesNewTables() {
		return fmt.Errorf("%s has the position of a capture to another target, so the target %s would get only the commits after SCN %v\n"+
			"Use a new state folder, with a copy of any dictionary file. If the later commits are all that it needs, "+
			"run it once beside that target, and then take that one out", r.cfg.State.Path, joining[0].name, last.ReachedSCN())
	}
	for _, t := range joining {
		t.joinedSCN, t.joining = max(last.ReachedSCN(), 1), true
	}
	return nil
}

// settingsDigest is the numberingDigest of the target with an index, from the configuration alone.
func (r *run) settingsDigest(index int) string {
	return numberingDigest(r.cfg, &r.cfg.Targets[index], nil)
}

// refuseRenumberedReplay keeps a returning target from catching up in a run that changes how another's events
// are counted. That one's position would then lie elsewhere in its transaction, so rows would repeat or be lost.
func (r *run) refuseRenumberedReplay(last *checkpoint.Checkpoint, returning *runTarget) error {
	for i, t := range r.targets {
		part := last.Target(t.name)
		if part != nil && part.Numbering != "" && part.Numbering != r.settingsDigest(i) {
			return fmt.Errorf("target %s comes back, and the tables, events or format of target %s have changed\n"+
				"Use two restarts: let %[1]s catch up under the old settings, and then change them", returning.name, t.name)
		}
	}
	return nil
}

// withFormerName adds to a failure to open the only target that the state knows it by another name. A
// target's own state is kept under its name, so that is the likely cause.
func (r *run) withFormerName(index int, err error) error {
	configured := &r.cfg.Targets[index]
	if !r.targets[index].replacesOnlyTarget || errors.Is(err, context.Canceled) {
		return err
	}
	former := cmp.Or(r.lastSaved().Targets[0].Name, configured.Kind())
	if former == configured.Name {
		return err
	}
	return fmt.Errorf("the target is called %s, and the state knows it as %s. If it is the same, give it that name back: %w",
		configured.Name, former, err)
}

// renameError refuses to guess whether a new target is one that the state knows under another name.
func (r *run) renameError(gone, added string) error {
	if gone == "" {
		return fmt.Errorf("%s: the state is of a release that had one target, and does not say which of these it was\n"+
			"Run once with that target alone, and then add the others", r.cfg.State.Path)
	}
	return fmt.Errorf("%s: the state has a target %s that the configuration lacks, and lacks its target %s\n"+
		"If they are the same, give it its old name back. If not, take the one out and run, and then add the other",
		r.cfg.State.Path, gone, added)
}

// goneTargets returns the names of a checkpoint's targets that the run does not have.
func (r *run) goneTargets(c *checkpoint.Checkpoint) (names []string) {
	for _, part := range c.Targets {
		if !slices.ContainsFunc(r.targets, func(t *runTarget) bool { return t.name == part.Name || t.replacesOnlyTarget }) {
			names = append(names, part.Name)
		}
	}
	return names
}

// retiredTargets returns the names of all targets that the capture has had and the run does not have.
func (r *run) retiredTargets() []string {
	last := r.lastSaved()
	if last == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(last.Retired, r.goneTargets(last)), func(name string) bool {
		return name == "" || slices.ContainsFunc(r.targets, func(t *runTarget) bool { return t.name == name })
	})
}

// saveJoins saves a copy of a checkpoint that has the joining targets, before they are sent anything, and
// returns it. Without any, it returns the checkpoint itself.
func (r *run) saveJoins(ctx context.Context, from *checkpoint.Checkpoint, containers []*view.Container) (*checkpoint.Checkpoint, error) {
	if !slices.ContainsFunc(r.targets, func(t *runTarget) bool { return t.joining }) {
		return from, nil
	}
	joined := *from
	joined.Targets = nil
	for i, t := range r.targets {
		part := *r.partOf(from, t)
		if t.joining {
			if err := r.refuseUnsuitableTables(ctx, i, containers); err != nil {
				return nil, err
			}
			mark, err := t.Mark(ctx)
			if err != nil {
				return nil, r.blame(t, err)
			}
			part.Mark = mark
			r.Log.Info("a target has been added, and takes the commits after an SCN", "target", t.name, "scn", t.joinedSCN)
		}
		joined.Targets = append(joined.Targets, part)
	}
	joined.ID = r.state.NewID()
	if err := r.state.Save(&joined); err != nil {
		return nil, err
	}
	for _, t := range r.targets {
		t.joining = false
	}
	return &joined, nil
}
