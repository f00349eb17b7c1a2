package delivery

import (
	"cmp"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
)

// A target can hold output from past the last checkpoint, and a restart then passes over all before that by position.
// If the restart does not meet a gap there again, as when a size limit has been lifted or a key supplied, the change
// would be neither delivered nor reported. So each gap is stored before any output that follows it is written.

const gapJournalName = "gaps.json"

var gapRecord = sink.Record[[]change.Gap]{
	Kind: "gaps", Version: 1,
	Remedy: "It lists the gaps since the last checkpoint. Restore it from a backup. " +
		"Or remove it, and run with the last run's settings until that has caught up",
}

// gapJournal keeps the latest gaps through a crash. The zero gapJournal stores nothing.
type gapJournal struct {
	state *checkpoint.Store
	// stored are the latest gaps of this run and earlier ones, by SCN.
	stored []change.Gap
	// owed are those of earlier runs that lie in what this run passes over, and that it has not met itself.
	owed []change.Gap
}

func loadGapJournal(opts *Options) (gapJournal, error) {
	if opts.State == nil {
		return gapJournal{}, nil
	}
	journal := gapJournal{state: opts.State}
	stored, err := gapRecord.Get(opts.State.Files, gapJournalName, opts.State.Local().Path(gapJournalName))
	if stored == nil {
		return journal, err
	}
	journal.stored = *stored
	for _, gap := range journal.stored {
		followsCheckpoint := gap.SCN >= opts.From.HighSCN && !hasGap(opts.From.Gaps, gap)
		if followsCheckpoint && opts.AnyTarget(func(t *Target) bool { return t.passesOver(gap.SCN) }) {
			journal.owed = append(journal.owed, gap)
		}
	}
	return journal, nil
}

// note makes gaps durable that this run has met. It may be given the same ones again.
func (j *gapJournal) note(gaps []change.Gap) error {
	if len(gaps) == 0 || j.state == nil {
		return nil
	}
	j.owed = slices.DeleteFunc(j.owed, func(gap change.Gap) bool { return hasGap(gaps, gap) })
	known := len(j.stored)
	for _, gap := range latestGaps(gaps) {
		if !hasGap(j.stored, gap) {
			gap.State = "" // a run that does not meet the gap does not heal it either
			j.stored = append(j.stored, gap)
		}
	}
	if len(j.stored) == known {
		return nil
	}
	slices.SortStableFunc(j.stored, func(a, b change.Gap) int { return cmp.Compare(a.SCN, b.SCN) })
	j.stored = latestGaps(j.stored)
	return gapRecord.Put(j.state.Files, gapJournalName, j.stored)
}

// takeOwed returns the gaps up to an SCN that only earlier runs have met, each once.
func (j *gapJournal) takeOwed(through oracle.SCN) []change.Gap {
	n := 0
	for n < len(j.owed) && j.owed[n].SCN <= through {
		n++
	}
	taken := j.owed[:n]
	j.owed = j.owed[n:]
	return taken
}

// hasGap does not compare the reasons. They name the log, which a later run may read from another copy.
func hasGap(gaps []change.Gap, gap change.Gap) bool {
	return slices.ContainsFunc(gaps, func(other change.Gap) bool {
		return other.Kind == gap.Kind && other.SCN == gap.SCN && other.XID == gap.XID && other.Table == gap.Table
	})
}

// latestGaps returns as many as a checkpoint lists.
func latestGaps(gaps []change.Gap) []change.Gap {
	return gaps[max(0, len(gaps)-checkpoint.MaxGapsListed):]
}
