package source

import (
	"context"
)

// Lister says where a running database keeps its logs, by the names that it knows them under.
// It must be safe for concurrent use.
type Lister interface {
	Layout(ctx context.Context) (Layout, error)
	// Archived returns archives that the folders of the Layout may not hold: those of from's thread,
	// from its sequence on. Thread 0 asks for all of every thread.
	Archived(ctx context.Context, from Position) ([]Archive, error)
}

// Recorder is a Lister that can ask the database's control file about one log.
type Recorder interface {
	RecordOf(ctx context.Context, at Position) (LogRecord, error)
}

// LogRecord is what the control file says of a log. It is zero if the record has aged out.
type LogRecord struct {
	// Names are those of the archives that the database takes to be on disk.
	Names []string
	// Unarchived says that there is no record yet, and Deleted that every archive has been deleted.
	Unarchived, Deleted bool
	// Destroyed says besides that the database knows of no backup, and of no other database that has the log.
	Destroyed bool
}

// Layout is where logs are written. By itself it is a Lister that never changes.
type Layout struct {
	// Online has every member of every group of online or standby logs.
	Online []string
	// Saved says that Online may be out of date. Files that lie beside its members, and end like
	// them, are then looked at too, so that groups and threads added later are found.
	Saved bool
	// Folders are searched for archives, to any depth. One that is no folder is the start of their
	// names, as in Oracle's archive destinations.
	Folders []string
	// Resetlogs is the database's present incarnation, where it can be asked. While that is the one
	// being read, no log of a later one ends it.
	Resetlogs uint32
	// Current has the sequence that each open thread is writing, where the database can be asked.
	Current []Position
}

// Layout implements Lister.
func (l Layout) Layout(context.Context) (Layout, error) { return l, nil }

// Archived implements Lister.
func (Layout) Archived(context.Context, Position) ([]Archive, error) { return nil, nil }

// Archive is one copy of an archived log.
type Archive struct {
	Name     string
	Thread   uint16
	Sequence uint32
}
