package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/sink/stream"
	"redoflow/internal/synth"
)

var overNetwork = synth.Edits{"target.writer": map[string]any{"type": "network", "uri": "127.0.0.1:0"}}

// clientOf waits for a capture to listen, and returns a client for it.
func clientOf(t *testing.T, w *watched, db *shop) *served {
	w.awaitLog(1, "waiting for a client")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	address := loggedAddress.FindStringSubmatch(w.log.String())[1]
	return &served{t: t, ctx: ctx, address: address, from: stream.Request{SCN: new(db.StartSCN())}}
}

// subscribe returns a connection that streams the messages after a position.
func (s *served) subscribe(after message.Position) *stream.Client {
	s.t.Helper()
	client, err := stream.Dial(s.ctx, stream.Endpoint{Network: "tcp", Address: s.address}, nil, synth.DatabaseName)
	s.must(err)
	context.AfterFunc(s.ctx, func() { client.Close() })
	s.must(client.Subscribe(s.from, after))
	return client
}

func confirmNone() bool { return false }

var itemRow = regexp.MustCompile(`"table":"ITEM".*?"after":\{"ID":(\d+)`)

// ITEM is captured throughout, while SCRATCH and the begin messages come and go. The client stops
// anywhere, confirms at random, and forgets any part of what it has not confirmed.
func TestClientLosesNothingThroughChangesOfFilterAndFormat(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 16))
			db, s := runningShop(t, 1, overNetwork)
			var want []string
			sessions := []*synth.Session{db.Session(), db.Session()}
			// work commits enough for the client to read, and leaves a transaction open.
			work := func() {
				for range 6 {
					for _, session := range sessions {
						db.add(db.add(session, db.scratch, random.IntN(4)), db.item, 1)
						want = append(want, fmt.Sprint(db.lastKey))
					}
					sessions[random.IntN(2)].Commit()
				}
				db.Flush()
			}
			wide, layout, reloads := true, 0, 0
			configure := func() {
				edits := capturing(map[bool]string{false: "ITEM", true: "ITEM|SCRATCH"}[wide])
				edits["source.format.message"] = layout
				s.configure(edits)
			}
			configure()
			w := startWatched(t, s.Config)
			server := clientOf(t, w, db)
			var kept []string
			confirmed := 0
			position := func() message.Position {
				if len(kept) == 0 {
					return message.Position{}
				}
				return server.position(kept[len(kept)-1])
			}
			for range 8 {
				work()
				client := server.subscribe(position())
				for range 2 + random.IntN(10) {
					body, err := client.Next()
					s.must(err)
					kept = append(kept, string(body))
				}
				if random.IntN(3) == 0 {
					s.must(client.Confirm(position()))
					confirmed = len(kept)
				}
				switch random.IntN(3) {
				case 0:
					wide, reloads = !wide, reloads+1
					configure()
					w.awaitLog(reloads, "the new filter is in force")
				case 1:
					w.stop()
					wide, layout, reloads = random.IntN(2) == 0, 4*random.IntN(2), 0
					configure()
					w = startWatched(t, s.Config)
					server = clientOf(t, w, db)
				}
				client.Close()
				kept = kept[:max(1, confirmed, len(kept)-random.IntN(16))]
			}
			sessions[0].Commit()
			sessions[1].Commit()
			db.add(db.Session(), db.item, 1).Commit()
			db.Flush()
			for client := server.subscribe(position()); !strings.Contains(kept[len(kept)-1], fmt.Sprintf(`"ID":%d,`, db.lastKey)); {
				body, err := client.Next()
				s.must(err)
				kept = append(kept, string(body))
			}
			for _, match := range itemRow.FindAllStringSubmatch(strings.Join(kept, "\n"), -1) {
				want = slices.DeleteFunc(want, func(id string) bool { return id == match[1] })
			}
			if len(want) > 0 {
				t.Errorf("the rows %v are lost", want)
			}
		})
	}
}

func masking(column string) synth.Edits {
	return synth.Edits{"source.filter.table": []map[string]any{{"owner": synth.Owner, "table": "ITEM", "mask-columns": []string{column}}}}
}

func (s *served) expectMaskedRows(bodies []string, rows int) {
	s.t.Helper()
	if text := strings.Join(bodies, "\n"); strings.Contains(text, "xxx") || strings.Count(text, `"***"`) != rows {
		s.t.Errorf("want %d masked rows and no other:\n%.3000s", rows, text)
	}
}

// The mask names the column as it is called now, and the replay begins before it got that name.
func TestNewMaskHoldsInAReplay(t *testing.T) {
	t.Parallel()
	db, s := runningShop(t, 1, overNetwork)
	w := startWatched(t, s.Config)
	server := clientOf(t, w, db)
	db.add(db.Session(), db.item, 2).Commit()
	db.item.RenameColumn("NAME", "SECRET")
	db.add(db.Session(), db.item, 1).Commit()
	db.Flush()
	received := 0
	first := server.follow(message.Position{}, 7, func() bool {
		if received++; received == 7 {
			s.configure(masking("SECRET"))
			w.awaitLog(1, "the new filter is in force")
		}
		return false
	})
	server.expectMaskedRows(server.follow(server.position(first[0]), 6, confirmNone), 3)
}

func TestMaskAddedWhileTheClientIsAwayHoldsAtOnce(t *testing.T) {
	t.Parallel()
	db, s := runningShop(t, 1, overNetwork)
	w := startWatched(t, s.Config)
	server := clientOf(t, w, db)
	db.add(db.Session(), db.item, 3).Commit()
	db.Flush()
	inside := server.position(server.follow(message.Position{}, 2, confirmNone)[1])
	reload := func(times int, column string) {
		w.awaitLog(times+1, "waiting for a client")
		s.configure(masking(column))
		w.awaitLog(times, "the configuration has been read again")
	}
	reload(1, "NAME")
	server.expectMaskedRows(server.follow(inside, 3, confirmNone), 2)

	reload(2, "NO_SUCH_COLUMN")
	if got := server.follow(inside, 3, confirmNone); len(got) > 0 {
		t.Errorf("sent without the mask that was refused: %s", got)
	}
	w.awaitLog(1, "the old filter lacks a mask")
	w.wantCode = 1
}
