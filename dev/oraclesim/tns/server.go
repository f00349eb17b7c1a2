package tns

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding"
)

// Options describe a listener. The zero Options give plain TCP on a free port, and AL32UTF8.
type Options struct {
	Port int
	TLS  *tls.Config
	// CharsetID is Oracle's number for the database character set, and Charset its encoding.
	CharsetID uint16
	Charset   encoding.Encoding
}

// Server is a listener on the loopback address.
type Server struct {
	handler  Handler
	options  Options
	listener net.Listener
	running  sync.WaitGroup
	calls    atomic.Int64

	salt         []byte
	passwordKeys sync.Map

	mu      sync.Mutex
	clients map[net.Conn]context.CancelFunc // nil once the server is closed
	thawed  chan struct{}                   // nil unless the server is frozen
}

// Listen starts a server.
func Listen(handler Handler, options Options) (*Server, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: options.Port})
	if err != nil {
		return nil, err
	}
	s := newServer(handler, options)
	s.listener = listener
	s.running.Go(s.accept)
	return s, nil
}

func newServer(handler Handler, options Options) *Server {
	if options.Charset == nil {
		options.CharsetID, options.Charset = charsetUTF8, encoding.Nop
	}
	return &Server{handler: handler, options: options, salt: random(16), clients: map[net.Conn]context.CancelFunc{}}
}

// Addr returns the listener's HOST:PORT.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Calls returns the number of round trips that clients have made.
func (s *Server) Calls() int { return int(s.calls.Load()) }

// Freeze makes the server take connections and calls but answer nothing, until Thaw.
func (s *Server) Freeze() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.thawed == nil {
		s.thawed = make(chan struct{})
	}
}

// Thaw ends Freeze. The calls that were waiting are answered.
func (s *Server) Thaw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.thawed != nil {
		close(s.thawed)
		s.thawed = nil
	}
}

// Drop closes every connection without a word. New ones are served.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for client, cancel := range s.clients {
		_ = client.Close() // the client may have closed it
		cancel()
	}
}

// Close stops the listener, drops every connection, and waits for their sessions to close.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.mu.Lock()
	clients := s.clients
	s.clients = nil
	s.mu.Unlock()
	for client, cancel := range clients {
		_ = client.Close() // the client may have closed it
		cancel()
	}
	s.running.Wait()
	return err
}

func (s *Server) accept() {
	for {
		client, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() { s.attend(client) })
	}
}

// attend serves one client until it leaves or is dropped.
func (s *Server) attend(client net.Conn) {
	defer client.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if !s.register(client, cancel) {
		return
	}
	defer s.unregister(client)
	var stream io.ReadWriter = client
	if s.options.TLS != nil {
		stream = tls.Server(client, s.options.TLS)
	}
	s.serve(ctx, stream)
}

func (s *Server) register(client net.Conn, cancel context.CancelFunc) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil {
		return false
	}
	s.clients[client] = cancel
	return true
}

func (s *Server) unregister(client net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, client)
}

// awaitThaw returns at once unless the server is frozen.
func (s *Server) awaitThaw(ctx context.Context) error {
	s.mu.Lock()
	thawed := s.thawed
	s.mu.Unlock()
	if thawed == nil {
		return nil
	}
	select {
	case <-thawed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
