package stream

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/sink"
	"redoflow/internal/target"
)

// saveInterval is the least time between saves of the confirmed position.
const saveInterval = time.Second

// state is what the server remembers between checkpoints, which can be minutes apart. A Mark is a
// state with only the Stream and the Era.
type state struct {
	// Stream is a random name. It ties the file to its checkpoints.
	Stream    string           `json:"stream"`
	Confirmed message.Position `json:"confirmed,omitzero"`
	// Served is set before the first message is sent.
	Served bool `json:"served,omitzero"`
	// Foreign is set if a client brought a position before then, which cannot be one of ours.
	Foreign translation `json:"foreign,omitzero"`
	Era     era         `json:"era,omitzero"`
	// Limit is a position that no message has passed. It is saved ahead of the messages, and is the
	// highest that was sent once the server has closed.
	Limit message.Position `json:"limit,omitzero"`
	// LastChunk is set once a client has had more than this state knows of. See target.Saved.NextChunk.
	LastChunk uint32 `json:"last-chunk,omitzero"`
}

// unknownLimit is the Limit of a stream whose file is lost, or was written by the first release.
var unknownLimit = message.Position{SCN: NoSCN}

// translation is a client's position, and where in our stream it was placed.
type translation struct {
	Asked message.Position `json:"asked"`
	After message.Position `json:"after"`
}

var states = sink.Record[state]{
	Kind: "stream", Version: 1,
	Remedy: "Remove it to go on. Messages since the last checkpoint may then be delivered twice",
}

// load runs before any client is answered.
func (s *Server) load(saved target.Saved) error {
	_ = s.opts.FS.Remove(s.spool.Path) // only a killed run leaves one
	marked, err := states.Decode(saved.Mark)
	if err != nil {
		return fmt.Errorf("cannot use the checkpoint's record of the client: %w", err)
	}
	if marked == nil {
		s.state = state{Stream: rand.Text(), Era: era{Settings: saved.Numbering.Digest}}
		s.era, s.confirmed = s.state.Era, saved.Position
		return nil
	}
	stored, err := states.Load(s.opts.FS, s.opts.StateFile)
	if err != nil {
		return err
	}
	if stored == nil || stored.Stream != marked.Stream {
		stored = &state{Stream: marked.Stream, Era: marked.Era, Limit: unknownLimit}
	}
	s.state = *stored
	s.era = stored.Era
	s.served = stored.Served
	s.foreign = stored.Foreign
	s.lastChunk = stored.LastChunk
	s.highest, s.limit = stored.Limit, stored.Limit
	if s.era.Settings == "" && s.era.Number == 0 {
		// The first release stored no digest. Its checkpoints tell of a change of the filter.
		s.highest, s.limit = unknownLimit, unknownLimit
		if saved.Numbering.FirstRelease != nil {
			s.era.Settings = saved.Numbering.FirstRelease()
		}
	}
	s.confirmed = stored.Confirmed
	if marked.Era.Number == s.era.Number { // the file is saved less often than a checkpoint can be
		s.confirmed = later(s.confirmed, saved.Position)
	}
	return nil
}

func (s *Server) save() error {
	s.mu.Lock()
	now := state{
		Stream: s.state.Stream, Confirmed: s.confirmed, Served: s.served, Foreign: s.foreign,
		Era: s.era, Limit: s.limit, LastChunk: s.lastChunk,
	}
	s.mu.Unlock()
	if reflect.DeepEqual(now, s.state) {
		return nil
	}
	if err := states.Save(s.opts.FS, s.opts.StateFile, now); err != nil {
		return err
	}
	s.state, s.savedAt = now, time.Now()
	return nil
}

// raiseLimit saves a limit that covers a message, before that is sent. The limit runs ahead by
// enough SCNs to need about one save a second.
func (s *Server) raiseLimit(to message.Position) error {
	const leastLead, mostLead = 64, 1 << 32
	if to.Compare(s.limit) <= 0 {
		return nil
	}
	if time.Since(s.raisedAt) < saveInterval {
		s.lead = min(s.lead*4, mostLead)
	} else {
		s.lead = max(s.lead/2, leastLead)
	}
	s.limit, s.raisedAt = message.Position{SCN: to.SCN + s.lead}, time.Now()
	return s.save()
}

// learnLimit replaces the unknown limit, once the client has said how far it has got. The caller holds mu.
func (s *Server) learnLimit(reached message.Position, saved target.Saved) {
	if s.limit != unknownLimit {
		return
	}
	s.limit = later(reached, s.confirmed)
	for _, c := range saved.Checkpoints {
		s.limit = later(s.limit, c.Position)
	}
	s.highest = s.limit
	s.era.Overlaps = slices.Clone(s.era.Overlaps)
	for i := range s.era.Overlaps {
		s.era.Overlaps[i].Through = min(s.era.Overlaps[i].Through, s.limit.SCN)
	}
}

// beginEra starts an era after a position, with the checkpoint base. The caller holds mu.
func (s *Server) beginEra(numbering target.Numbering, base, newest uint64, after message.Position) {
	outOfReach := func(o overlap) bool { return o.Through < s.oldest.SCN }
	overlaps := slices.DeleteFunc(slices.Clone(s.era.Overlaps), outOfReach)
	if s.highest.Compare(after) > 0 {
		overlaps = append(overlaps, overlap{after, s.highest.SCN})
	}
	s.era = era{
		Number: s.era.Number + 1, Settings: numbering.Digest,
		Base: base, Newest: newest, After: after, Overlaps: overlaps,
	}
	if s.confirmed.Compare(after) > 0 { // its c_idx is of the era that has ended
		s.confirmed = later(after, message.Position{SCN: s.confirmed.SCN})
	}
}

// noteClientAhead records a client that has had messages which this state has not sent, as after the state has been
// restored from a backup. Copied rows may be among them, and would come twice.
func (s *Server) noteClientAhead(r *Request, saved target.Saved) error {
	s.mu.Lock()
	asked, given := r.after()
	furthest := later(s.highest, s.confirmed)
	isAhead := given && s.served && asked.SCN-1 > furthest.SCN
	if given && explicit(r.Position) {
		isAhead = !s.served || asked.Compare(furthest) > 0
	}
	s.mu.Unlock()
	if !isAhead || len(saved.Checkpoints) == 0 {
		return nil
	}
	s.lastChunk = saved.NextChunk
	return s.save()
}

// LastChunk implements target.ChunkKeeper.
func (s *Server) LastChunk() uint32 { return s.lastChunk }

// Renumber implements target.Renumberer.
func (s *Server) Renumber(numbering target.Numbering, checkpoint uint64, after message.Position) error {
	s.mu.Lock()
	if numbering.Matches(s.era.Settings) {
		s.era.Settings = numbering.Digest
		s.mu.Unlock()
		return s.save()
	}
	if c := s.session; c.unverified != (message.Position{}) {
		// Under other numbers, the next message proves nothing of the client's position.
		c.unverified = message.Position{}
		s.sent, s.needed = after, after
		s.acknowledge(c, after)
	}
	s.beginEra(numbering, checkpoint, checkpoint, after)
	s.mu.Unlock()
	return s.save()
}
