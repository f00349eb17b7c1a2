// Package stream serves messages to one client at a time, over TCP or ZeroMQ, in
// OpenLogReplicator's protocol. It has a client too.
//
// Nothing is queued for the client. A slow one slows the pipeline, and one that comes back makes the
// pipeline read the redo again from a checkpoint, so neither a long transaction nor a missing
// confirmation takes memory.
//
// Each connection has a goroutine that answers its requests. It passes START and CONTINUE, as a
// subscription, to the pipeline's goroutine, which does all else.
//
// Lock order: link.sending, then Server.mu.
package stream

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
)

// Options configure a Server.
type Options struct {
	FS       vfs.FS
	Log      *slog.Logger
	Endpoint Endpoint
	TLS      *tls.Config // nil for none
	// Database is the name that clients must ask for.
	Database string
	// StateFile is the path of a small file of the sink's own, in the state folder.
	StateFile string
	// TakenOver says that the stream continues one of OpenLogReplicator's.
	TakenOver bool
	// AcceptGaps serves a client of OpenLogReplicator's even if the redo from its position on is gone.
	AcceptGaps bool
	// Begins says that each transaction starts with a message of its own, by which checkpoint
	// messages can be told from the rest.
	Begins bool
	// Stopping, if not nil, is closed when the process is told to stop. The server then waits for its
	// client no longer than stopPatience: the client's position decides where the next run goes on.
	Stopping <-chan struct{}
}

const stopPatience = time.Second

// Server is the sink.Sink that serves a client.
type Server struct {
	opts     Options
	listener net.Listener
	wake     chan struct{} // signals a change of confirmed, streaming or pending
	closed   chan struct{}
	workers  sync.WaitGroup

	// These belong to the pipeline's goroutine.
	accepting  bool
	session    *subscription
	spool      sink.Spool
	frames     []byte
	needed     message.Position // of the last message sent that is not a checkpoint message
	atBoundary bool             // the last message sent left no transaction open
	state      state            // as last saved
	savedAt    time.Time
	limit      message.Position // the next state.Limit
	lead       oracle.SCN       // by which limit was last put ahead
	raisedAt   time.Time
	lastChunk  uint32 // the next state.LastChunk
	// refusedPosition says that the last pipeline did not come to the client's position, so the client may be ahead of the state.
	refusedPosition bool

	mu        sync.Mutex
	peers     []*peer       // oldest first
	owner     *peer         // the last to be given the stream; a write to it may still be under way
	streaming *subscription // nil once the client has left, stopped or been replaced
	pending   *subscription // the newest that Open has not taken up
	starting  bool
	started   bool
	firstSCN  oracle.SCN
	oldest    message.Position
	foreign   translation
	served    bool
	era       era
	highest   message.Position // that any client has been sent, or may have been by a run that was killed
	sent      message.Position // to the present client
	confirmed message.Position
}

// Listen returns a Server that holds its address. It answers clients from the first Open.
func Listen(opts Options) (*Server, error) {
	listener, err := listen(opts.Endpoint)
	if err != nil {
		return nil, err
	}
	opts.warnIfExposed(listener.Addr())
	s := &Server{
		opts: opts, listener: listener, spool: sink.Spool{FS: opts.FS, Path: opts.StateFile + ".spool"},
		wake: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	s.workers.Go(s.interruptAtStop)
	return s, nil
}

// interruptAtStop fails the writes to a client that holds up a stop.
func (s *Server) interruptAtStop() {
	select {
	case <-s.opts.Stopping:
	case <-s.closed:
	}
	if !s.sleep(stopPatience) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.peers {
		_ = p.raw.SetWriteDeadline(time.Now()) // it fails only if the connection is closed
	}
}

func (o Options) warnIfExposed(address net.Addr) {
	const risk = "whoever can connect can read, and confirm, every change"
	switch tcp, ok := address.(*net.TCPAddr); {
	case !ok || tcp.IP.IsLoopback():
	case o.TLS == nil:
		o.Log.Warn("listening beyond loopback without TLS: "+risk, "address", address)
	case o.TLS.ClientCAs == nil:
		o.Log.Warn(`listening beyond loopback without "client-ca": `+risk, "address", address)
	}
}

// Addr returns the address listened on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Write implements sink.Sink.
func (s *Server) Write(ctx context.Context, batch *message.Batch) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	s.session.used = true
	first := 0
	if len(batch.Messages) > 0 && s.session.unverified != (message.Position{}) {
		if err := s.verifyPosition(batch.Messages[0].Position); err != nil {
			return err
		}
		first = 1 // the client has that message
		s.spool.Reset()
	}
	if len(batch.Messages) > first {
		if err := s.send(ctx, batch, first); err != nil {
			return err
		}
	}
	return s.spool.Append(batch.Tail())
}

// send writes the messages that end in a batch, from the one with index first.
func (s *Server) send(ctx context.Context, batch *message.Batch, first int) error {
	last := batch.Messages[len(batch.Messages)-1].Position
	if err := s.raiseLimit(last); err != nil {
		return err
	}
	p := s.session.peer
	defer context.AfterFunc(ctx, p.close)()
	p.sending.Lock()
	defer p.sending.Unlock()
	if err := s.checkWanted(last); err != nil {
		return err
	}
	write := func(data []byte) error {
		if _, err := p.conn.Write(data); err != nil {
			p.close()
			return cmp.Or[error](ctx.Err(), &target.Rewind{Reason: fmt.Sprintf("client %s: %v", p.name, err)})
		}
		return nil
	}
	s.frames = s.frames[:0]
	for i := first; i < len(batch.Messages); i++ {
		body := batch.Body(i)
		s.frames = p.appendHeader(s.frames, s.spool.Len()+int64(len(body)))
		if s.spool.Len() > 0 {
			if err := write(s.frames); err != nil {
				return err
			}
			if err := s.spool.Drain(write); err != nil {
				p.close() // the frame cannot be finished
				return err
			}
			s.frames = s.frames[:0]
		}
		s.frames = append(s.frames, body...)
		s.noteSent(&batch.Messages[i])
	}
	return write(s.frames)
}

// noteSent tracks the last message that the client must confirm before a run may end.
func (s *Server) noteSent(m *message.Message) {
	boundary := m.Flags&message.Boundary != 0
	// Where transactions have a begin message, a boundary that closes no open transaction is a checkpoint message.
	isCheckpoint := s.opts.Begins && boundary && (s.atBoundary || m.Position.Index == 1)
	if !isCheckpoint {
		s.needed = m.Position
	}
	s.atBoundary = boundary
}

// checkWanted returns a Rewind unless the client still wants the stream, which then reaches upTo.
func (s *Server) checkWanted(upTo message.Position) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streaming != s.session || s.pending != nil {
		return &target.Rewind{Reason: fmt.Sprintf("client %s has left, stopped the stream or been replaced", s.session.peer.name)}
	}
	s.sent = later(s.sent, upTo)
	s.highest = later(s.highest, upTo)
	return nil
}

// Flush implements sink.Sink. Nothing is buffered.
func (s *Server) Flush(context.Context) error {
	s.session.answer()
	if time.Since(s.savedAt) >= saveInterval {
		if err := s.save(); err != nil {
			return err
		}
	}
	return s.checkWanted(message.Position{})
}

// Mark implements sink.Sink.
func (s *Server) Mark(context.Context) (json.RawMessage, error) {
	return states.Encode(state{Stream: s.state.Stream, Era: s.era}), nil
}

// Durable implements sink.Sink. It is what the client has confirmed.
func (s *Server) Durable() message.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.confirmed
}

// Drain implements sink.Sink. It does not wait for checkpoint messages after the last change,
// because some clients confirm a message only when a later c_scn arrives.
func (s *Server) Drain(ctx context.Context) error {
	if s.session.unverified != (message.Position{}) {
		return s.verifyPosition(message.Position{}) // the logs have ended before it
	}
	reminder := time.NewTimer(5 * time.Second)
	defer reminder.Stop()
	for {
		// A client may confirm all and leave at once, so the confirmation is looked at first.
		err := s.Flush(ctx)
		s.mu.Lock()
		done := s.confirmed.Compare(s.needed) >= 0
		if done {
			s.confirmed = later(s.confirmed, s.sent)
		}
		s.mu.Unlock()
		var rewind *target.Rewind
		if done && (err == nil || errors.As(err, &rewind)) {
			return s.save()
		} else if err != nil {
			return err
		}
		select {
		case <-s.wake:
		case <-reminder.C:
			s.opts.Log.Warn("all is sent; the run ends when the client confirms it", "sent", s.needed, "confirmed", s.Durable())
			reminder.Reset(time.Minute)
		case <-s.opts.Stopping:
			return s.save()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close implements sink.Sink.
func (s *Server) Close() error {
	s.mu.Lock()
	select {
	case <-s.closed:
		s.mu.Unlock()
		return nil
	default:
		close(s.closed)
	}
	for _, p := range s.peers {
		p.close()
	}
	s.mu.Unlock()
	s.listener.Close()
	s.workers.Wait()
	s.spool.Reset()
	if !s.accepting {
		return nil
	}
	s.limit = s.highest
	return s.save()
}

func later(p, q message.Position) message.Position {
	if p.Compare(q) < 0 {
		return q
	}
	return p
}
