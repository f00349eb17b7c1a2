package stream

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

// subscription is a client's request for the stream, a START or CONTINUE, which Open takes up.
type subscription struct {
	peer    *peer
	request Request
	// response is given to the peer's goroutine through reply, which closes written in turn.
	response *Response
	reply    chan Response
	written  chan struct{}

	// These belong to the pipeline's goroutine.
	granted bool
	used    bool // messages have been written for it
	// unverified is the client's position, until the pipeline has come to a message that has it. The
	// response waits for that.
	unverified message.Position
}

// answer sends the response if that is still due, and returns once no message can overtake it.
func (c *subscription) answer() {
	if c.response == nil || c.unverified != (message.Position{}) {
		return
	}
	c.reply <- *c.response
	c.response = nil
	select {
	case <-c.written:
	case <-time.After(handshakeTimeout):
		c.peer.close()
	}
}

// Open implements sink.Sink. It waits for a client that can be served.
func (s *Server) Open(ctx context.Context, saved target.Saved) (target.Start, error) {
	s.spool.Reset()
	if s.refusedPosition {
		s.refusedPosition, s.lastChunk = false, saved.NextChunk
	}
	if !s.accepting {
		if err := s.load(saved); err != nil {
			return target.Start{}, err
		}
	} else if err := s.save(); err != nil {
		return target.Start{}, err
	}
	s.mu.Lock()
	s.started = saved.Started
	s.firstSCN = saved.FirstSCN
	s.oldest = saved.Oldest
	s.mu.Unlock()
	if !s.accepting {
		s.accepting = true
		s.workers.Go(s.accept)
	}
	if c := s.session; c != nil {
		if !c.used && c.request.Command == Continue && s.checkWanted(message.Position{}) == nil {
			// The run could not use the start that it was given, and the client still waits.
			if at, err := s.findStart(ctx, c, saved); err == nil {
				return s.begin(c, at, saved)
			}
		}
		s.endSession(c)
	}
	s.opts.Log.Info("waiting for a client", "address", s.Addr())
	for {
		c, err := s.awaitSubscription(ctx)
		if err != nil {
			return target.Start{}, err
		}
		if err := s.noteClientAhead(&c.request, saved); err != nil {
			c.reply <- *c.peer.refuse(FailedStart, err)
			return target.Start{}, err
		}
		at, err := s.findStart(ctx, c, saved)
		if err == nil {
			return s.begin(c, at, saved)
		}
		c.reply <- *c.peer.refuse(FailedStart, err)
	}
}

// endSession ends a session. A client that thinks it still has the stream is disconnected.
func (s *Server) endSession(c *subscription) {
	s.mu.Lock()
	if s.streaming == c || c.unverified != (message.Position{}) {
		c.peer.close()
		s.stop(c.peer)
	}
	s.mu.Unlock()
	c.unverified = message.Position{}
	c.answer() // which releases the peer's goroutine
}

func (s *Server) awaitSubscription(ctx context.Context) (*subscription, error) {
	for {
		s.mu.Lock()
		c := s.pending
		s.pending = nil
		s.mu.Unlock()
		if c != nil {
			return c, nil
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// findStart returns where a subscription's stream begins.
func (s *Server) findStart(ctx context.Context, c *subscription, saved target.Saved) (placement, error) {
	if c.request.Command == Start {
		at, err := startPoint(&c.request)
		var first oracle.SCN
		if err == nil {
			first, err = saved.Begin(ctx, at)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.starting = false
		s.started = err == nil
		s.firstSCN = first
		return placement{}, err
	}
	if err := s.moveStartBack(ctx, &c.request, saved); err != nil {
		return placement{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	asked, err := s.resolve(&c.request)
	if err != nil || len(saved.Checkpoints) == 0 {
		return placement{after: asked}, err
	}
	at, ok := s.era.place(asked, asked == s.confirmed, saved)
	if !ok {
		return at, fmt.Errorf("cannot continue after %v: the filter or format has changed, so that SCN must be sent again, "+
			"and no checkpoint is that old. %s", asked, olderLogsRemedy)
	}
	if at.after != asked {
		s.opts.Log.Warn("the filter or format has changed since the client's position was given, "+
			"so the messages of its SCN are sent again",
			"asked", asked, "after", at.after)
	}
	return at, nil
}

// moveStartBack moves the start of a stream that was taken over, if its first client may lack something
// from before it. OpenLogReplicator's positions go backwards, so a lower one than it saved can be
// that of a long transaction, or of a client that has confirmed more than it stored.
func (s *Server) moveStartBack(ctx context.Context, r *Request, saved target.Saved) error {
	s.mu.Lock()
	first, served := s.firstSCN, s.served
	s.mu.Unlock()
	has := first // the client has every commit up to this SCN
	if asked, given := r.after(); given {
		has = asked.SCN - 1
	}
	if !s.opts.TakenOver || served || has >= first {
		return nil
	}
	err := errors.New("capture has begun")
	if saved.Begin != nil {
		var scn oracle.SCN
		scn, err = saved.Begin(ctx, target.StartPoint{SCN: max(has, 1)})
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.firstSCN = scn
			return nil
		}
	}
	err = fmt.Errorf("the client may lack commits between SCN %d and %d, where OpenLogReplicator stopped, "+
		"and they cannot be read: %w", has, first+1, err)
	if !s.opts.AcceptGaps {
		return fmt.Errorf("%w\n%s", err, `If the client has all that it confirmed, set on-gap to report for this one start`)
	}
	s.opts.Log.Warn("gap: " + err.Error())
	return nil
}

// begin gives the stream to a subscription.
func (s *Server) begin(c *subscription, at placement, saved target.Saved) (target.Start, error) {
	s.mu.Lock()
	s.displace(c.peer)
	s.session, s.streaming = c, c
	s.owner = c.peer
	if s.pending != nil {
		s.displace(s.pending.peer) // it came while this subscription was being placed
	}
	if !c.granted {
		c.granted = true
		c.response = &Response{Code: Replicate}
		if c.request.Command == Start {
			c.response = s.status(Replicate)
		}
	}
	start := s.moveTo(c, at, saved)
	s.mu.Unlock()
	if err := s.save(); err != nil {
		return target.Start{}, err
	}
	s.opts.Log.Info("streaming to the client", "client", c.peer.name, "after", at.after)
	// A START is answered at the next call, when the pipeline has saved the start point.
	if c.request.Command == Continue {
		c.answer()
	}
	return start, nil
}

// moveTo sets the server's positions for a stream that begins. The caller holds mu.
func (s *Server) moveTo(c *subscription, at placement, saved target.Saved) target.Start {
	asked, given := c.request.after()
	// A position inside the stream is verified by reading up to it. A position that the first release
	// gave is not, since that release may have sent a message which this release leaves out.
	known := at.after.Index == 0 || at.after == s.confirmed || at.after == at.checkpoint.Position
	verify := at.exact && !known && s.limit != unknownLimit && c.response != nil
	if !c.request.Peek {
		if !s.served && given {
			s.foreign = translation{asked, at.after}
			s.opts.Log.Warn("the client's position was not given by this stream, so transactions around it may be sent again",
				"asked", asked, "after", at.after)
		}
		s.learnLimit(later(asked, at.after), saved)
	}
	// After a client that only peeked, OpenLogReplicator's client may still come with a position of its old server.
	s.served = s.served || !c.request.Peek || !s.opts.TakenOver
	if at.newEra {
		newest := saved.Checkpoints[len(saved.Checkpoints)-1]
		s.beginEra(saved.Numbering, at.checkpoint.ID, newest.ID, at.after)
	} else {
		s.era.Settings = saved.Numbering.Digest
	}
	start := target.Start{After: at.after, Checkpoint: at.checkpoint.ID}
	s.sent, s.needed = at.after, at.after
	s.atBoundary = false
	c.unverified = message.Position{}
	if verify {
		c.unverified = at.after
		start.After.Index--
	} else {
		s.acknowledge(c, at.after)
	}
	return start
}

// acknowledge takes a client's start for a confirmation of all before it. The caller holds mu.
func (s *Server) acknowledge(c *subscription, after message.Position) {
	if !c.request.Peek {
		s.confirmed = after
	}
}

// verifyPosition answers a subscription whose position is unverified. The pipeline was started one message early, so
// next, the first position that it produces, must be the client's own. Otherwise the stream has no such message.
func (s *Server) verifyPosition(next message.Position) error {
	c := s.session
	asked := c.unverified
	c.unverified = message.Position{}
	var failure error
	s.mu.Lock()
	if next == asked {
		s.acknowledge(c, asked)
	} else {
		failure = &target.Rewind{Reason: fmt.Sprintf("client %s has asked for a position that was never sent", c.peer.name)}
		c.response = c.peer.refuse(FailedStart, neverSent(asked))
		s.refusedPosition = true
		s.stop(c.peer)
	}
	s.mu.Unlock()
	c.answer()
	return failure
}

func neverSent(asked message.Position) error {
	return fmt.Errorf("cannot continue after %v: this stream has sent no such message. "+
		"The position may be that of another stream, or the state folder may be an older copy. "+
		"To get the commits from an SCN on, ask for those after the SCN before it. "+
		"Or first let 'redoflow tail --no-confirm' read up to the position", asked)
}

func explicit(p message.Position) bool { return p.SCN != 0 && p.SCN != NoSCN }

// after returns the position that a CONTINUE names. For an SCN, that is the start of the next SCN.
// Debezium knows only the SCN of its snapshot until it has stored a position.
func (r *Request) after() (at message.Position, given bool) {
	switch {
	case r.Command != Continue:
	case explicit(r.Position):
		return r.Position, true
	case r.SCN != nil && *r.SCN != 0 && *r.SCN != NoSCN:
		return message.Position{SCN: *r.SCN + 1}, true
	}
	return message.Position{}, false
}

const olderLogsRemedy = "To serve it from older logs, empty the state folder, " +
	"and first run 'redoflow tail --no-confirm --start-scn' with an SCN below its c_scn, " +
	"until that has printed the position"

// resolve returns the position up to which a client that sends CONTINUE has everything. The caller holds mu.
func (s *Server) resolve(r *Request) (message.Position, error) {
	asked, given := r.after()
	after := asked
	switch {
	case !given:
		return later(s.confirmed, s.oldest), nil
	case asked == s.foreign.Asked:
		return s.reachable(s.foreign.After)
	case !s.served:
		// It may be OpenLogReplicator's: a begin SCN, and another index. All that followed it there
		// commits at that SCN or later. If that lies before the start, moveStartBack has allowed it.
		after.Index = 0
		if s.opts.TakenOver && after.SCN <= s.firstSCN {
			return s.oldest, nil
		}
	case explicit(r.Position) && asked.Compare(later(s.highest, s.confirmed)) > 0:
		return after, neverSent(asked)
	}
	// The commits after firstSCN are captured, so a client must have had those at firstSCN.
	early := after.SCN < s.firstSCN || after.SCN == s.firstSCN && !explicit(r.Position)
	if early && after != s.oldest {
		return after, fmt.Errorf("cannot continue after %v: capture began at SCN %d. %s", after, s.firstSCN, olderLogsRemedy)
	}
	return s.reachable(after)
}

func (s *Server) reachable(after message.Position) (message.Position, error) {
	if after.Compare(s.oldest) < 0 {
		return after, fmt.Errorf(`cannot continue after %v: the oldest checkpoint kept is at %v. `+
			`A higher state.keep-checkpoints prevents this. %s`, after, s.oldest, olderLogsRemedy)
	}
	return after, nil
}

func startPoint(r *Request) (at target.StartPoint, err error) {
	if r.Sequence > math.MaxUint32 {
		return at, fmt.Errorf("%d is not a log sequence number", r.Sequence)
	}
	at.Sequence = uint32(r.Sequence)
	switch {
	case r.SCN != nil && *r.SCN != NoSCN:
		at.SCN = max(*r.SCN, 1) // 0 would mean now
	case r.Time != nil:
		at.Time = strings.TrimSpace(*r.Time)
		if at.Time == "" {
			return at, errors.New("the start time is empty; write it as YYYY-MM-DD HH24:MI:SS")
		}
	case r.SecondsAgo != nil:
		if *r.SecondsAgo < 0 || *r.SecondsAgo > int64(math.MaxInt64/time.Second) {
			return at, fmt.Errorf("cannot start %d seconds ago", *r.SecondsAgo)
		}
		at.Ago = time.Duration(*r.SecondsAgo) * time.Second
	}
	return at, nil
}
