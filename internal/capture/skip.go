package capture

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/source"
	"redoflow/internal/startpoint"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
	"redoflow/internal/words"
)

// SkipOptions say where Skip gets the new dictionary, whose SCN is where capture goes on.
type SkipOptions struct {
	// Schemas has a dictionary file for each container. Without any, the online reader's database is asked.
	Schemas []string
	// SCN is as of when the database is asked; 0 is now. In schemaless mode it is all that is needed.
	SCN oracle.SCN
	// Force skips although no log is missing.
	Force bool
}

// Skip saves a checkpoint that goes on after redo which cannot be read, and returns the gap that it
// has recorded. The checkpoint keeps each target's position, and has no open transactions.
func Skip(ctx context.Context, cfg *config.Config, o SkipOptions, env Env) (gap change.Gap, err error) {
	env.setDefaults()
	r := &run{Env: env, cfg: cfg}
	if err := r.openState(ctx); err != nil {
		return gap, err
	}
	defer func() { err = errors.Join(err, r.state.Close()) }()
	last := r.lastSaved()
	if last == nil {
		return gap, fmt.Errorf("%s: there is no saved position to go on from\n"+
			"A first run starts at the SCN of its dictionary: export a later one", cfg.State.Path)
	}
	next, err := r.checkpointAfterSkip(ctx, last, o)
	if err != nil {
		return gap, err
	}
	gone, err := r.gapsOfGoneTables(last, next)
	if err != nil {
		return gap, err
	}
	gap = next.Gaps[len(next.Gaps)-1]
	return gap, r.saveSkip(next, gone)
}

// saveSkip saves the checkpoint of a skip, with the gaps that its healing will leave open.
func (r *run) saveSkip(next *checkpoint.Checkpoint, open []change.Gap) error {
	for _, gap := range open {
		r.Log.Warn("gap: "+gap.Reason, "kind", gap.Kind, "table", gap.Scope(), "scn", gap.SCN)
		r.Metrics.CountGap(string(gap.Kind), gap.Identity())
	}
	addGaps(next, open)
	next.ID = r.state.NewID()
	return r.state.Save(next)
}

// gapsOfGoneTables returns a gap for each table whose name has gone in skipped redo, and whose rows a target of
// messages would keep: healing truncates only the tables that exist. PostgreSQL and Parquet find such a table
// themselves. Without healing, the gap of the skip stays open for every table.
func (r *run) gapsOfGoneTables(last, next *checkpoint.Checkpoint) (gaps []change.Gap, err error) {
	if !r.cfg.CanReadTables() || !r.cfg.Snapshot.Heal {
		return nil, nil
	}
	before, err := r.quietContainers(last)
	if err != nil {
		return nil, err
	}
	after, err := r.quietContainers(next)
	if err != nil {
		return nil, err
	}
	gone := map[string]bool{}
	for i := range r.cfg.Targets {
		if r.cfg.Targets[i].Format() == nil {
			continue
		}
		remaining := map[string]bool{}
		for _, table := range view.TablesOf(after, i) {
			remaining[table.FullName()] = true
		}
		for _, table := range view.TablesOf(before, i) {
			if !remaining[table.FullName()] {
				gone[table.FullName()] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		gaps = append(gaps, change.Gap{Kind: change.GapRows, SCN: next.Skipped, Table: name, State: change.GapOpen,
			Reason: "the table was dropped or renamed in redo that was skipped, and no message tells of that; drop it at the target"})
	}
	return gaps, nil
}

var errNothingMissing = errors.New("no log is missing")

func (r *run) checkpointAfterSkip(ctx context.Context, last *checkpoint.Checkpoint, o SkipOptions) (*checkpoint.Checkpoint, error) {
	fresh, err := r.dictionariesForSkip(ctx, last, o)
	if err != nil {
		return nil, err
	}
	scn, db := o.SCN, dict.Database{Resetlogs: last.Resetlogs}
	if len(fresh) > 0 {
		scn, db = fresh[0].SCN, fresh[0].Database
	}
	for _, file := range fresh {
		scn = max(scn, file.SCN)
	}
	if last.Resetlogs != 0 && db.Resetlogs != 0 && db.Resetlogs != last.Resetlogs {
		o.Force = true // the old incarnation's logs cannot be looked for
	} else if reached := last.ReachedSCN(); scn <= reached {
		return nil, fmt.Errorf("SCN %v is not after SCN %v, which capture has reached, so nothing has been skipped\n"+
			"Give a later dictionary", scn, reached)
	}
	logs, err := wiring.OpenLogs(ctx, r.cfg, db, r.Log)
	if err != nil {
		return nil, err
	}
	defer logs.Close()
	cover, err := logs.Cover(ctx, startpoint.NeedOf(scn, fresh, true))
	if errors.Is(err, source.ErrNoLog) {
		return nil, fmt.Errorf("%w\n%s", err, "Capture can only go on from an SCN at which every thread has its logs. Give a later dictionary.")
	} else if err != nil {
		return nil, err
	}
	missing := missingLogs(ctx, logs, last, cover)
	if missing == "" && !o.Force {
		return nil, fmt.Errorf("%w between the saved position and SCN %v, so nothing has been skipped\n"+
			"Start the run again. If it cannot get past a damaged log or a change to the dictionary, add --force", errNothingMissing, scn)
	}

	gap := change.Gap{Kind: change.GapLogs, SCN: scn, Reason: skipReason(last, scn, missing)}
	next := &checkpoint.Checkpoint{
		DBID: last.DBID, Resetlogs: max(last.Resetlogs, db.Resetlogs), FirstSCN: last.FirstSCN, Skipped: scn, JustSkipped: true,
		Retired: last.Retired, HighSCN: last.HighSCN, Clock: last.Clock, Filter: filterDigest(r.cfg),
		GapCount: last.GapCount + 1, Gaps: append(slices.Clone(last.Gaps[max(0, len(last.Gaps)+1-checkpoint.MaxGapsListed):]), gap),
	}
	next.Step, next.Copies = last.Step, last.Copies
	startpoint.StartAt(next, cover)
	for _, t := range last.Targets {
		t.Announced, t.AnnouncedOld = nil, nil // the definitions are new
		next.Targets = append(next.Targets, t)
	}
	for _, container := range last.Containers {
		saved, err := r.replaceDictionary(container.Dictionary, fresh)
		if err != nil {
			return nil, err
		}
		next.Containers = append(next.Containers, checkpoint.Container{Dictionary: saved})
	}
	return next, nil
}

// dictionariesForSkip returns none for a run that has no dictionary.
func (r *run) dictionariesForSkip(ctx context.Context, last *checkpoint.Checkpoint, o SkipOptions) (files []*dict.File, err error) {
	switch {
	case len(o.Schemas) > 0:
		for _, path := range o.Schemas {
			file, err := dict.Load(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file)
		}
		return files, nil
	case r.cfg.Source.Reader == config.ReaderOnline:
		return wiring.ExportDictionaries(ctx, r.cfg, r.Log, o.SCN)
	case len(last.Containers) > 0:
		return nil, errors.New("a new dictionary is needed, since DDL in the missing logs may have outdated the saved one\n" +
			"Export one as of an SCN after them, with 'redoflow schema' or export-dictionary.sql, and name it with --schema")
	case o.SCN == 0:
		return nil, errors.New("a run without a dictionary needs --scn, to say where to go on")
	}
	return nil, nil
}

// missingLogs names the first log of each thread that keeps a run from getting from last to the cover.
func missingLogs(ctx context.Context, logs source.Source, last *checkpoint.Checkpoint, cover source.Cover) string {
	var missing []string
	for _, start := range cover.Starts {
		i := slices.IndexFunc(last.Threads, func(t checkpoint.Thread) bool { return t.Thread == start.Thread })
		from := source.Position{Thread: start.Thread}
		if i >= 0 {
			from.Sequence = last.Threads[i].Sequence
		} else if joined, err := logs.Join(ctx, start.Thread, last.NeededSCN(), true); err == nil {
			from = joined
		} else {
			missing = append(missing, fmt.Sprintf("the first logs of thread %d", start.Thread))
			continue
		}
		if sequence, found := source.FirstMissing(ctx, logs, from, start.Sequence); found {
			missing = append(missing, fmt.Sprintf("thread %d, sequence %d", start.Thread, sequence))
		}
	}
	for _, thread := range last.Threads {
		if !thread.Ended && !slices.ContainsFunc(cover.Starts, func(p source.Position) bool { return p.Thread == thread.Thread }) {
			missing = append(missing, fmt.Sprintf("the last logs of thread %d", thread.Thread))
		}
	}
	return strings.Join(missing, "; ")
}

func skipReason(last *checkpoint.Checkpoint, scn oracle.SCN, missing string) string {
	from := max(last.StartSCN(), last.DictionarySCN())
	reason := fmt.Sprintf("the commits from SCN %v to %v were skipped", from, scn)
	if missing != "" {
		reason += " (missing: " + missing + ")"
	}
	if last.OpenCount > 0 {
		reason += ", and the changes so far of " + words.Count(last.OpenCount, "open transaction")
	}
	return reason + "; load the captured tables again at the target"
}

// replaceDictionary saves the candidate of the same container in place of a saved dictionary, and with what
// the saved one knew of hidden columns.
func (r *run) replaceDictionary(saved *checkpoint.Dictionary, candidates []*dict.File) (*checkpoint.Dictionary, error) {
	old, err := r.state.LoadDictionary(saved)
	if err != nil {
		return nil, err
	}
	fresh := candidates[0]
	if len(candidates) > 1 || len(r.cfg.Source.Containers) > 1 {
		i := slices.IndexFunc(candidates, func(file *dict.File) bool { return file.ConName == old.ConName })
		if i < 0 {
			return nil, fmt.Errorf("none of the new dictionaries is of container %s\nName one for each container with --schema", old.ConName)
		}
		fresh = candidates[i]
	}
	if old.DBID != 0 && fresh.DBID != 0 && old.DBID != fresh.DBID {
		return nil, fmt.Errorf("the new dictionary is of database %d, and the saved one of %d\n"+
			"Export it from the database that is captured", fresh.DBID, old.DBID)
	}
	earlier, err := wiring.NewQuietContainer(r.cfg, old)
	if err != nil {
		return nil, err
	}
	earlier.Dictionary.HandOver(fresh)
	later, err := wiring.NewContainer(r.cfg, fresh, r.Log)
	if err != nil {
		return nil, err
	}
	return r.state.SaveDictionary(later.Dictionary)
}
