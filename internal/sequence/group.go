package sequence

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"redoflow/internal/dict"
	"redoflow/internal/memory"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/txn"
)

// Container is one database that a Group captures.
type Container struct {
	// ID is the number that redo gives a pluggable database. With 0, the only Container takes all redo.
	ID         uint16
	Dictionary *dict.Dictionary
	// StartSCN is the SCN after which its commits are delivered.
	StartSCN oracle.SCN
}

// Counts are for the caller to read and clear.
type Counts struct {
	Commits, SkippedCommits, Rollbacks uint64
	Filtered, OtherContainer           uint64
}

// Group holds the open transactions of every captured container. Object ids mean nothing across
// containers, so each has a Sequencer of its own. A Group belongs to one goroutine.
type Group struct {
	Counts Counts
	// StopTableChanged is set once a change to the table in debug.stop-table has committed.
	StopTableChanged bool

	policy     Policy
	containers []Container
	store      *txn.Store
	sequencers []*Sequencer
	// passesOver says that the policy wants nothing of a change to an object that is not captured.
	passesOver bool
}

// NewGroup returns a Group that hands committed transactions to out. A transaction's
// ContainerIndex is the index of its container in containers.
func NewGroup(policy Policy, containers []Container, store *txn.Store, out Output, log *slog.Logger) *Group {
	g := &Group{policy: policy, containers: containers, store: store}
	g.passesOver = !policy.Schemaless && !policy.Inquiry.Redo && len(policy.DumpXIDs) == 0
	for i, c := range containers {
		g.sequencers = append(g.sequencers, &Sequencer{
			group: g, index: i, policy: policy, container: c.ID, startSCN: c.StartSCN, dict: c.Dictionary,
			missesDDL: !policy.Schemaless && c.Dictionary.MissesDDL(),
			store:     store, out: out, log: log,
			open: openTable{all: map[slot]*txn.Txn{}}, orphans: map[orphanKey]*txn.Txn{}, claims: map[orphanKey]*txn.Txn{},
			loading: map[*txn.Txn]struct{}{},
		})
	}
	return g
}

// Past returns a Group for reading older logs. It shares the dictionaries and the Store, changes no
// dictionary, delivers nothing, and is left holding the transactions that are still open.
func (g *Group) Past() *Group {
	return NewGroup(g.policy, g.containers, g.store, nil, slog.New(slog.DiscardHandler))
}

// Process takes the next Item in redo order. Every Sequencer is offered it, since pluggable databases
// without local undo share the root's, whose Items can concern any of them.
func (g *Group) Process(input *Input, it *op.Item) error {
	taken := false
	for _, s := range g.sequencers {
		if s.isForeign(it) {
			continue
		}
		taken = true
		if err := s.process(input, it); err != nil {
			return err
		}
	}
	if !taken {
		g.Counts.OtherContainer++
	}
	return nil
}

// PassOverIgnored does what Process would with the first Items, as long as they are changes to objects that
// are not captured. It returns how many those are. On most databases that is most of the redo.
func (g *Group) PassOverIgnored(items []op.Item) int {
	if len(g.sequencers) != 1 || !g.passesOver {
		return 0
	}
	s := g.sequencers[0]
	alsoIgnored := dict.RoleUnknown
	if s.sysChanges.open > 0 {
		alsoIgnored = dict.RoleIgnored // an unknown object may be a table that is being created
	}
	var rows uint64
	n := 0
	for ; n < len(items); n++ {
		it := &items[n]
		if it.Kind != op.KindChange || it.Container != s.container || it.RowContainer != s.container {
			break
		}
		if role := s.dict.Object(it.Obj).Role; role != dict.RoleIgnored && role != alsoIgnored {
			break
		}
		if it.UndoKind == op.UndoOfRow {
			rows++
		}
	}
	g.Counts.Filtered += rows
	return n
}

// Prefetch starts to bring the bytes of an Item into this core's cache, if Process will copy them.
func (g *Group) Prefetch(input *Input, it *op.Item) {
	if it.Kind != op.KindChange || it.UndoKind != op.UndoOfRow {
		return
	}
	for _, s := range g.sequencers {
		if s.dict.Object(it.Obj).Table != nil {
			memory.Prefetch(input.Data[it.Undo.Start:max(it.Undo.End, it.Redo.End)])
			return
		}
	}
}

// EndLog is called at the end of each log, with the log's first SCN.
func (g *Group) EndLog(thread uint16, firstSCN oracle.SCN) {
	for _, s := range g.sequencers {
		s.dropUnclaimed(thread, firstSCN)
	}
}

// OpenCount returns the number of open transactions.
func (g *Group) OpenCount() (count int) {
	for _, s := range g.sequencers {
		count += len(s.open.all)
	}
	return count
}

// Transactions returns the open transactions, oldest first, and after them the orphan blocks and the notes
// of containers. With the dictionaries, they are all of the Group's state.
func (g *Group) Transactions() []*txn.Txn {
	var open, orphans, notes []*txn.Txn
	for _, s := range g.sequencers {
		open = slices.AppendSeq(open, maps.Values(s.open.all))
		orphans = slices.AppendSeq(orphans, maps.Values(s.orphans))
		notes = append(notes, s.containerNotes...)
	}
	byAge := func(a, b *txn.Txn) int {
		return cmp.Or(cmp.Compare(a.SCN, b.SCN), cmp.Compare(slotOf(a.Container, a.XID), slotOf(b.Container, b.XID)),
			cmp.Compare(a.ContainerIndex, b.ContainerIndex))
	}
	slices.SortFunc(open, byAge)
	slices.SortFunc(orphans, byAge)
	return slices.Concat(open, orphans, notes)
}

// Adopt takes over a transaction that Transactions returned, here or in an earlier run.
func (g *Group) Adopt(t *txn.Txn) error {
	if t.ContainerIndex >= len(g.sequencers) {
		return fmt.Errorf("transaction %v is of a container that the run does not have", t.XID)
	}
	return g.sequencers[t.ContainerIndex].adopt(t)
}

// Refilter prepares a transaction that was saved under another table filter.
func (g *Group) Refilter(t *txn.Txn) { g.sequencers[t.ContainerIndex].refilter(t) }
