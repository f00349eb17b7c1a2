package parquet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/target/parquet/store"
	"redoflow/internal/target/reconcile"
)

// mark is what a checkpoint keeps for the target.
type mark struct {
	Stream string `json:"parquet-stream"`
}

const thenStartAnew = "To start anew, give the target another name and an empty place"

// Open implements target.Target.
func (t *Target) Open(ctx context.Context, saved target.Saved) (target.Start, error) {
	if err := t.open(ctx, saved); err != nil {
		return target.Start{}, t.fail(err)
	}
	t.failed = false
	return target.Start{After: t.durable}, nil
}

func (t *Target) open(ctx context.Context, saved target.Saved) error {
	if t.lock == nil {
		// Looking first leaves nothing behind in a place that turns out to be someone else's.
		if _, err := t.inspect(ctx, saved); err != nil {
			return err
		}
		lock, err := t.opts.Store.Lock()
		if err != nil {
			return err
		}
		t.lock = lock
	}
	m, err := t.inspect(ctx, saved)
	if err != nil {
		return err
	}
	m.Run = strings.ToLower(rand.Text()[:12])
	t.manifest = m
	t.uncommittedSince, t.uncommittedRows = time.Time{}, 0
	t.inTransaction = false
	if t.files, err = newFiles(&t.opts, m.Run); err != nil {
		return err
	}
	if err := t.resume(ctx, saved); err != nil {
		return err
	}
	if err := t.writeManifest(ctx); err != nil {
		return err
	}
	if err := t.opts.Store.Publish(ctx, m.Files); err != nil {
		return err
	}
	return t.opts.Store.Clean(ctx)
}

// Check returns the error that Open or Prepare would give for what the store holds, or else what they would do about
// stale tables. It changes nothing, and may be called beside a running capture, on a Target that is used for nothing else.
func (t *Target) Check(ctx context.Context, saved target.Saved, start reconcile.Start, tables []*change.Table) ([]string, error) {
	m, err := t.inspect(ctx, saved)
	if err != nil {
		return nil, err
	}
	found, err := takeInventory(ctx, t.opts.Store, m)
	if err != nil {
		return nil, err
	}
	if found.newer != "" {
		later, err := t.inspect(ctx, saved)
		if err != nil {
			return nil, err
		}
		if later.Position == m.Position { // otherwise a running capture has written it
			return nil, found.refuseNewer(t.opts.Store, m)
		}
	}
	t.manifest, t.lost = m, found.lost
	return t.reconcileCatalog(start, tables)
}

// inspect returns the store's manifest, or a first one, if the store goes with the saved state.
func (t *Target) inspect(ctx context.Context, saved target.Saved) (*manifest, error) {
	place := t.opts.Store
	m, err := readManifest(ctx, place)
	if err != nil {
		return nil, err
	}
	var marked mark
	_ = json.Unmarshal(saved.Mark, &marked) // there may be none, or that of another kind of target
	switch {
	case m == nil && (marked.Stream == "" || saved.Position == message.Position{}):
		m = &manifest{Version: manifestVersion, Capture: t.opts.Capture, Stream: marked.Stream}
		m.Position, m.Numbering = saved.Position, saved.Numbering.Digest
		if m.Stream == "" {
			m.Stream = rand.Text()
		}
		return m, checkEmpty(ctx, place)
	case m == nil:
		return nil, fmt.Errorf("%s has no %s, and the state says that changes through SCN %v were written there\n"+
			"Correct the target's path, or bring the files back. %s", place, manifestName, saved.Position.SCN, thenStartAnew)
	case m.Capture != t.opts.Capture || marked.Stream != "" && marked.Stream != m.Stream:
		return nil, fmt.Errorf("%s holds the files of another capture, named %q\n"+
			"Give each capture a place of its own", place, m.Capture)
	case m.Position.SCN < saved.Oldest.SCN:
		return nil, fmt.Errorf("%s holds changes through SCN %v, and the oldest checkpoint is at SCN %v\n"+
			"Bring back its newer files and %s. %s", place, m.Position.SCN, saved.Oldest.SCN, manifestName, thenStartAnew)
	case !saved.Started && !saved.Joining && m.Position.SCN != 0 && t.opts.CopiesAtFirstStart:
		return nil, fmt.Errorf("the state folder is new, and %s holds changes through SCN %v. "+
			"Only the old state knew whether all tables had been copied\nRestore the state folder. Or set source.start-scn to %v, "+
			"and snapshot to auto or never; if a copy may have been under way, then run 'redoflow snapshot --truncate' for its tables. %s",
			place, m.Position.SCN, m.Position.SCN-1, thenStartAnew)
	case saved.Started && marked.Stream == "" && m.Position.SCN != 0 && saved.FirstSCN > m.Position.SCN:
		return nil, fmt.Errorf("%s holds changes through SCN %v, and this run would start at SCN %v, leaving out those between\n"+
			"Start at or before that SCN. %s", place, m.Position.SCN, saved.FirstSCN, thenStartAnew)
	}
	return m, nil
}

// checkEmpty refuses a place that has anything but what systems leave in an empty one.
func checkEmpty(ctx context.Context, place store.Store) error {
	names, err := place.List(ctx, "")
	if err != nil {
		return err
	}
	for _, name := range names {
		if name != store.Private && name != "lost+found" && !strings.HasPrefix(name, ".") {
			return fmt.Errorf("%s holds %q, which this capture has not written\n"+
				"Nothing was changed. Name an empty or a new folder, such as one inside it", place, name)
		}
	}
	return nil
}

// resume decides where the stream goes on.
//
// The index of the stored position holds only if the same transactions are counted again. Where that is in
// doubt, all of its SCN is asked for, and the transactions that the store has are known by their XIDs.
func (t *Target) resume(ctx context.Context, saved target.Saved) error {
	m := t.manifest
	t.numbering = saved.Numbering.Digest
	t.repeated = nil
	stateLost := !saved.Started && saved.Begin != nil && m.Position.SCN > 0
	if stateLost {
		t.opts.Log.Warn("there is no checkpoint, so the run starts where the Parquet files end", "scn", m.Position.SCN)
		if _, err := saved.Begin(ctx, target.StartPoint{SCN: m.Position.SCN - 1}); err != nil {
			return err
		}
	}
	otherFilter := len(saved.Checkpoints) > 0 && saved.Checkpoints[len(saved.Checkpoints)-1].OtherFilter
	if m.Position.SCN > 0 && (stateLost || otherFilter || !saved.Numbering.Matches(m.Numbering)) {
		t.repeated = map[oracle.XID]bool{}
		for _, xid := range m.Transactions {
			// Copies come again, which changes no view: their XIDs do not say which rows they have.
			t.repeated[xid] = xid.Segment != change.CopySegment
		}
		m.Position.Index, m.Numbering = 0, ""
		if saved.Position.SCN == m.Position.SCN {
			m.Position = saved.Position
		}
	}
	t.durable = m.Position
	return nil
}
