package target

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
)

// Saved is what the state folder knows of a target.
type Saved struct {
	// Started is false until a start point has been chosen, by the configuration or by a client.
	Started bool
	// FirstSCN is that start point.
	FirstSCN oracle.SCN
	// Joining says that the target is being added to a capture under way.
	Joining bool
	// Position is that of the last message before the newest checkpoint; Mark was given there.
	Position message.Position
	Mark     json.RawMessage
	// Provisional says that a first start is tried again, and may begin elsewhere than it did.
	Provisional bool
	// SkippedSCN is the SCN up to which capture has gone past lost redo, or 0. No earlier commit will come.
	SkippedSCN oracle.SCN
	// Oldest is the Position of the oldest checkpoint kept. Open must not ask for anything earlier.
	Oldest message.Position
	// Checkpoints are those that a run can start from, oldest first.
	Checkpoints []Checkpoint
	// Numbering is that of the run that is about to start.
	Numbering Numbering
	// NextChunk is the number of the first chunk of copied rows that the state does not know. A ChunkKeeper whose
	// receiver has got further than the state, and may have any chunk, gives it as its LastChunk.
	NextChunk uint32
	// Begin is set while there is no checkpoint. A target whose client chooses the start point calls it, and
	// gets the first SCN, or an error to pass on to the client; it may then call it again.
	Begin func(ctx context.Context, at StartPoint) (oracle.SCN, error)
}

// Checkpoint is what a target may know of one.
type Checkpoint struct {
	ID       uint64
	Position message.Position
	Mark     json.RawMessage
	// OtherFilter says that it was made while other tables were selected.
	OtherFilter bool
}

// Numbering identifies the settings that decide which message has which c_idx. A c_scn is the same
// under all settings, so of a position that was given under another Numbering only the SCN counts.
type Numbering struct {
	// Digest is what a target stores beside a position. Where tables can be copied, HiddenColumnsMark and a
	// digest of the masked and dropped columns end it.
	Digest string
	// ReplaysChunks says that the run may replay chunks of copied rows. It leaves out those that were read without
	// a column which the target now takes, so only then do the hidden columns decide the numbers.
	ReplaysChunks bool
	// Spelling identifies the settings that change the bytes of a message, such as masks.
	Spelling string
	// FirstRelease, if set, returns the digest that the first release stored for these settings, or ""
	// if that release counted other messages. It may have to read the dictionary.
	FirstRelease func() string
}

// HiddenColumnsMark stands between the two parts of a Digest.
const HiddenColumnsMark = "-"

// Matches reports whether a stored digest stands for this Numbering.
func (n Numbering) Matches(stored string) bool {
	return n.MatchesDigest(stored) || stored != "" && n.FirstRelease != nil && stored == n.FirstRelease()
}

// MatchesDigest is Matches without the digests of the first release.
func (n Numbering) MatchesDigest(stored string) bool {
	if n.ReplaysChunks {
		return stored == n.Digest
	}
	storedSettings, _, _ := strings.Cut(stored, HiddenColumnsMark)
	settings, _, _ := strings.Cut(n.Digest, HiddenColumnsMark)
	return storedSettings == settings
}

// Renumberer is a Target that stores positions, and so must be told of a reload.
type Renumberer interface {
	// Renumber says that the messages which follow a position have another Numbering. It is called
	// between two pipelines, after the Mark of the checkpoint with that ID.
	Renumber(numbering Numbering, checkpoint uint64, after message.Position) error
}

// ChunkKeeper is a Target that stores with its output which chunk of copied rows came last. A state that
// lacks that chunk is an older copy, and does not know which rows were sent.
type ChunkKeeper interface {
	// LastChunk returns the Sequence of that chunk's XID, or 0. It is called after Prepare.
	LastChunk() uint32
}

// StartPoint is where a first run begins. The zero StartPoint means now.
type StartPoint struct {
	SCN      oracle.SCN // commits after this SCN are sent
	Sequence uint32     // if not 0, the log to begin reading
	Time     string     // YYYY-MM-DD HH24:MI:SS, in the database host's zone
	Ago      time.Duration
}

// Start says which messages a target wants.
type Start struct {
	// After is the position of the last message that it has, or does not want.
	After message.Position
	// Delivered are transactions that a sink has, though they may follow After. They are numbered, and not sent.
	Delivered message.Delivered
	// Checkpoint, if not 0, is the ID of the only checkpoint that will do. If the run cannot use it,
	// it calls Open again, without having written anything.
	Checkpoint uint64
}

// Rewind is the error by which a target asks to be opened again, because its receiver has gone or
// wants another place in the stream. It is no failure.
type Rewind struct{ Reason string }

func (r *Rewind) Error() string { return fmt.Sprintf("the receiver must start again: %s", r.Reason) }
