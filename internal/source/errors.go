package source

import (
	"errors"
	"fmt"
	"redoflow/internal/oracle"
)

// Errors that the pipeline acts on.
var (
	ErrNoLog        = errors.New("the log cannot be found")
	ErrThreadClosed = errors.New("the redo thread is closed")
	// ErrForeignLog is a log of another database, incarnation or history than the one being read.
	ErrForeignLog = errors.New("the log does not belong with the others")
)

// Hole is redo of a thread that is needed and cannot be found. It wraps ErrNoLog. What mends it depends
// on who asked, so it names no remedy.
type Hole struct {
	Thread uint16
	// After is the SCN above which the redo is needed, unless Since has the time.
	After oracle.SCN
	Since string
	// Next is the thread's first log after the hole, or nil if none was found.
	Next *Log
	// Looked lists the places that were searched, if the user did not name the files.
	Looked string
}

// LastMissing returns the log at the end of the hole, if a later one tells which that is.
func (h *Hole) LastMissing() (at Position, known bool) {
	if h.Next == nil || h.Next.Sequence <= 1 {
		return at, false
	}
	return Position{Thread: h.Thread, Sequence: h.Next.Sequence - 1}, true
}

func (h *Hole) Unwrap() error { return ErrNoLog }

func (h *Hole) Error() string {
	needed := fmt.Sprint("after SCN ", h.After)
	if h.Since != "" {
		needed = "from " + h.Since + " on"
	}
	text := fmt.Sprintf("thread %d: %v: none of the logs has the redo of this thread %s", h.Thread, ErrNoLog, needed)
	if log := h.Next; log != nil {
		text = fmt.Sprintf("%s: sequence %d, block 1: %v: the log starts at SCN %v (%v), and the redo of thread %d "+
			"is needed %s, so sequence %d is missing",
			log.Name, log.Sequence, ErrNoLog, log.FirstSCN, log.FirstTime, h.Thread, needed, log.Sequence-1)
		if log.Sequence == 1 {
			text = fmt.Sprintf("%s: sequence 1, block 1: %v: this first log of the incarnation starts at SCN %v (%v), "+
				"and redo is needed %s",
				log.Name, ErrNoLog, log.FirstSCN, log.FirstTime, needed)
		}
	}
	if h.Looked != "" {
		text += "; looked in: " + h.Looked
	}
	return text
}

// SkipRemedy is the advice for a run that cannot go on from its checkpoint.
const SkipRemedy = "If the log is gone for good, 'redoflow skip' goes on after it with a new dictionary, and records the gap."

// ResetlogsError says that the database was opened with RESETLOGS, and that a thread of the
// incarnation being read has nothing more that counts.
type ResetlogsError struct {
	At Position
	// Resetlogs is the id of the new incarnation, and Log one of its logs.
	Resetlogs uint32
	Log       string
	// Branch is the SCN from which the old incarnation's redo is abandoned.
	Branch oracle.SCN
	// Reached is the SCN below which the thread has been read.
	Reached oracle.SCN
	// Child says that the new incarnation branches from this one, with none between.
	Child bool
}

// Clean reports whether the new incarnation goes on from just where the thread has been read to.
func (e *ResetlogsError) Clean() bool {
	return e.Child && e.Reached <= e.Branch && e.Reached+1 >= e.Branch
}

func (e *ResetlogsError) Error() string {
	state := "Everything before that SCN has been read, and nothing that was undone."
	switch {
	case e.Reached > e.Branch:
		state = fmt.Sprintf("Changes from that SCN up to %v may have been sent, and the database has undone them: "+
			"repair or reload the consumers.", e.Reached)
	case !e.Child:
		state = "It does not branch from the incarnation being read: the logs of one in between are needed."
	case e.Reached+1 < e.Branch:
		state = fmt.Sprintf("The redo from SCN %v up to it has not been found: "+
			"if there is any, restore it and start again first.", e.Reached)
	}
	return fmt.Sprintf("thread %d, sequence %d, block %d: the database was opened with RESETLOGS at SCN %v: "+
		"%s is of the new incarnation %d\n%s\n"+
		"'redoflow skip', with a dictionary of the new incarnation, goes on in that and records a gap.",
		e.At.Thread, e.At.Sequence, e.At.Block, e.Branch, e.Log, e.Resetlogs, state)
}
