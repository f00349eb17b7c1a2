// Package sequence is the core of the serial stage: it sorts the changes in redo into their transactions,
// applies rollbacks, follows the dictionary, and hands on transactions as they commit.
//
// Every change passes through here, so this stage sets the ceiling on a large machine. It routes by
// Items and copies bytes. It looks at a column only in a change to the dictionary, and for LOB locators.
package sequence

import (
	"fmt"
	"log/slog"

	"redoflow/internal/change"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/redo"
	"redoflow/internal/redo/op"
	"redoflow/internal/txn"
)

// Policy says what is captured, and what happens when something cannot be.
type Policy struct {
	// Schemaless captures every object, whether or not the dictionary holds it.
	Schemaless bool
	// Sessions keeps each transaction's session vector, which costs a little.
	Sessions bool
	// AllDDL passes on the statements about objects that are not captured, too.
	AllDDL bool
	// Incomplete delivers what there is of a transaction that began before the oldest log.
	Incomplete bool
	// ReportGaps goes on past a transaction that cannot be decoded, and reports it.
	ReportGaps bool
	// AcceptedGaps are the gaps that do not stop a run which is without ReportGaps.
	AcceptedGaps []change.Acceptance
	// Heal, if set, is offered the gaps that are not accepted.
	Heal Healer
	// RefuseEarly makes a captured commit at or before the start point an error. It is for a start
	// point that nobody chose, but that the dictionary's age imposed.
	RefuseEarly bool
	// MaxSize bounds a transaction's captured changes; 0 does not.
	MaxSize            int64
	SkipXIDs, DumpXIDs []oracle.XID
	// Inquiry is what a read of past redo asks for besides the changes. It is zero in a capture.
	Inquiry Inquiry
}

// Output takes what the Sequencer finds.
type Output interface {
	// Commit takes over a closed transaction, and releases it to the Store in the end.
	Commit(*Commit) error
	// EarlyDDL is told of a commit before the start point that has changed captured tables. It keeps only its Tables.
	EarlyDDL(*Commit)
	Gap(change.Gap)
	OlderLogs
}

// Commit is a committed transaction with something to deliver.
type Commit struct {
	Txn  *txn.Txn
	SCN  oracle.SCN
	Time oracle.Clock
	// UTC is the same time in Unix seconds, or 0.
	UTC      uint32
	Sequence uint32
	Thread   uint16
	// Tables are the captured tables whose name, columns or keys it changed, and those that it created or dropped.
	Tables []dict.TableChange

	// The rest is for an Inquiry. SessionStart is the session vector of the session's first transaction, or nil.
	// The others are as in change.Transaction.
	SessionStart []byte
	Redo         map[uint32]int64
	RolledBack   bool
}

// Input is the bytes that the present Items point into, with the log that they were read from.
type Input struct {
	Data      []byte
	Layout    redo.Layout
	Name      string
	BlockSize int
	Thread    uint16
	Sequence  uint32
	Time      oracle.Clock // of the current LWN
}

func (in *Input) bytes(s op.Span) []byte { return in.Data[s.Start:s.End] }

func (in *Input) vector(s op.Span) redo.Vector {
	return redo.Vector{Bytes: in.bytes(s), Layout: in.Layout}
}

// Where names the place of a byte of the log, for a message.
func (in *Input) Where(offset int64) string {
	return fmt.Sprintf("%s: sequence %d, block %d", in.Name, in.Sequence, offset/int64(in.BlockSize))
}

// Sequencer holds the open transactions of one container.
type Sequencer struct {
	group *Group
	// index is its place in the group, and container its Container.ID.
	index     int
	container uint16

	policy    Policy
	startSCN  oracle.SCN // only later commits are delivered
	store     *txn.Store
	dict      *dict.Dictionary
	missesDDL bool   // the dictionary has tables, and cannot follow what happens to them
	out       Output // nil in a Group that only reads older logs
	log       *slog.Logger

	open openTable
	// orphans keeps the LOB pages and loaded blocks that name no transaction, until one claims them.
	orphans        map[orphanKey]*txn.Txn
	lastUnreadable unreadableRun
	// claims has the open transaction to which a LOB's further pages belong.
	claims     map[orphanKey]*txn.Txn
	sysChanges dictionaryChanges
	// loading has the open transactions that have a Load.
	loading map[*txn.Txn]struct{}
	// containerNotes has an empty Txn for each of the first containers whose redo was met, if none is chosen.
	containerNotes []*txn.Txn

	// localUndo says that the captured PDB was last seen to have undo segments of its own.
	localUndo bool
	// warnedOf has the codes of the unknown row operations that have been met.
	warnedOf [256]bool

	sessionStarts map[sessionKey]sessionStart
	indexOwners   dict.IndexOwners

	input *Input
	// entry and commit are reused, so that no change allocates.
	entry  txn.Entry
	commit Commit
}

// process takes the next Item that is not another container's.
func (s *Sequencer) process(input *Input, it *op.Item) error {
	s.input = input
	if s.container == 0 && it.RowContainer != 0 {
		if err := s.refuseMixing(it); err != nil {
			return err
		}
	}
	if len(s.policy.DumpXIDs) > 0 {
		s.dump(it)
	}
	switch it.Kind {
	case op.KindChange:
		return s.change(it)
	case op.KindBegin:
		if it.Undo.Empty() {
			return s.begin(it)
		}
		return s.beginChild(it)
	case op.KindCommit, op.KindRollback:
		return s.end(it)
	case op.KindUndone:
		return s.undone(it)
	case op.KindNonDataUndone:
		return s.spaceUndone(it)
	case op.KindSpace:
		return s.space(it)
	case op.KindWithoutUndo:
		return s.withoutUndo(it)
	case op.KindUnpaired:
		return s.unreadable(it, op.ErrNoSupplemental, false)
	case op.KindEncrypted:
		return s.unreadable(it, errEncrypted, false)
	}
	return nil
}

func (s *Sequencer) dump(it *op.Item) {
	for _, xid := range s.policy.DumpXIDs {
		if it.XID == xid || it.Kind == op.KindUndone && slotOf(0, it.XID) == slotOf(0, xid) {
			s.log.Warn("dump-xid", "xid", xid, "what", it.Kind, "scn", it.SCN, "obj", it.Obj, "at", s.input.Where(it.Offset))
		}
	}
}

// remove takes a transaction out of those that are open.
func (s *Sequencer) remove(t *txn.Txn) {
	s.open.remove(slotOf(t.Container, t.XID))
	s.store.Close(t)
	if t.Is(txn.ChangesDictionary) {
		s.sysChanges.open--
	}
	if t.Extras != nil {
		delete(s.loading, t)
		for _, id := range t.Extras.Claims {
			delete(s.claims, s.lobKey(t.Container, id))
		}
	}
}
