package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	position "redoflow/internal/message"
	"redoflow/internal/sink/stream"
	"redoflow/internal/synth"
)

// client is a network client that keeps its messages and its position over several runs of a site's capture.
type client struct {
	*site
	socket string
	lines  []byte
	at     position.Position
}

func newClient(s *site) *client {
	dir, err := os.MkdirTemp("", "client") // the path of a socket must be short
	s.must(err)
	s.Cleanup(func() { s.must(os.RemoveAll(dir)) })
	return &client{site: s, socket: "ipc://" + filepath.Join(dir, "socket")}
}

// launch starts the capture, which then waits for the client.
func (c *client) launch(settings string) {
	c.settings = settings + "\ntargets:\n  - zeromq: " + c.socket + "\n"
	c.startWithoutWaiting()
}

// readUntil asks for the stream, and takes messages until one has a text.
func (c *client) readUntil(request stream.Request, text string) error {
	c.Helper()
	endpoint, err := stream.ParseEndpoint(c.socket)
	c.must(err)
	var link *stream.Client
	c.await("the server", func() bool {
		link, err = stream.Dial(c.Context(), endpoint, nil, "test")
		return err == nil
	})
	defer link.Leave()
	defer time.AfterFunc(patience, link.Interrupt).Stop()
	response, err := link.Ask(request)
	c.must(err)
	if response.Code != stream.Replicate {
		return errors.New(response.Reason)
	}
	for {
		line, err := link.Next()
		c.must(err)
		c.lines = append(append(c.lines, line...), '\n')
		c.at, err = stream.PositionOf(line)
		c.must(err)
		c.must(link.Confirm(c.at))
		if bytes.Contains(line, []byte(text)) {
			return nil
		}
	}
}

func (c *client) continuation() stream.Request {
	return stream.Request{Command: stream.Continue, Position: c.at}
}

func TestAnOlderStateRepeatsNoCopiedRowAtAClient(t *testing.T) {
	t.Run("saved before the copy", func(t *testing.T) { restoreBehindClient(t, func(*client) {}) })
	// Such a state knows only roughly how far it has sent, so the position is refused when reading has come to it.
	t.Run("saved in mid-copy", func(t *testing.T) {
		restoreBehindClient(t, func(c *client) {
			c.launch("snapshot: {rows-per-second: 20}\ntables: [APP.*]")
			c.must(c.readUntil(c.continuation(), "PARTS"))
			c.kill()
		})
	})
}

func restoreBehindClient(t *testing.T, beforeBackup func(*client)) {
	const lastRow, commit = `"A":299`, `"commit"`
	s := newSite(t, synth.Options{})
	s.fill("ITEM", 1)
	parts, _ := s.fillPartitions(false, 1, 300)
	s.serve()
	c := newClient(s)
	readThroughCommit := func(request stream.Request, text string) {
		s.must(c.readUntil(request, text))
		s.must(c.readUntil(c.continuation(), commit))
	}
	passTime := func() {
		for range 3 {
			s.do(s.db.Heartbeat)
		}
	}
	c.launch("snapshot: always\ntables: [APP.ITEM]")
	readThroughCommit(stream.Request{Command: stream.Start, SCN: new(stream.NoSCN)}, "ITEM")
	s.haltCleanly()
	passTime()
	beforeBackup(c)
	state, backup := filepath.Join(s.dir, "state"), t.TempDir()
	s.must(os.CopyFS(backup, os.DirFS(state)))

	passTime()
	c.launch("tables: [APP.*]")
	readThroughCommit(c.continuation(), lastRow)
	s.haltCleanly()
	passTime()
	s.must(os.RemoveAll(state))
	s.must(os.CopyFS(state, os.DirFS(backup)))

	c.launch("tables: [APP.*]")
	if err := c.readUntil(c.continuation(), ""); !strings.Contains(fmt.Sprint(err), "older copy") {
		t.Fatalf("the client's position is not refused: %v", err)
	}
	afterItsSCN := stream.Request{Command: stream.Continue, SCN: &c.at.SCN}
	readThroughCommit(afterItsSCN, `"op":"ddl"`)
	readThroughCommit(c.continuation(), lastRow)

	s.must(os.WriteFile(filepath.Join(s.dir, "client"), c.lines, 0o600))
	s.wantEqual("client", parts)
}
