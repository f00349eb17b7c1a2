package kafka

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"redoflow/internal/message"
)

// recordVersion is in every JSON record of the state topic.
const recordVersion = 1

// stateSpec has small segments, because the newest is never compacted and each start reads it.
var stateSpec = &TopicSpec{1, -1, map[string]string{"cleanup.policy": "compact", "segment.bytes": "52428800"}}

type ownerRecord struct {
	Version int    `json:"version"`
	Run     string `json:"run"`
	Process string `json:"process"`
}

type positionRecord struct {
	Version int `json:"version"`
	message.Position
	Numbering string `json:"numbering"`
	LastChunk uint32 `json:"last-chunk,omitempty"`
	// Delivered is zero in the records of the first release. Partial says that the position lies inside a further transaction.
	Delivered message.Delivered `json:"delivered,omitzero"`
	Partial   bool              `json:"partial,omitzero"`
}

// stateLog is what this process has read in the state topic.
type stateLog struct {
	stateTopic, keyPrefix string
	self                  ownerRecord
	// onFileRecord gets the records that belong to a StateStore, while that is restored.
	onFileRecord func(kind, name string, value []byte) error

	mu          sync.Mutex
	ownerOffset int64  // of this process's owner record, or -1
	next        int64  // the offset to read
	fencedBy    string // the process that has taken over from this one, if any
	positions   map[string]positionRecord
	lastStream  string // the stream whose position was read last
}

func newStateLog(o *Options) stateLog {
	host, _ := os.Hostname()
	process := fmt.Sprintf("process %d on %s (started %s)", os.Getpid(), host, time.Now().UTC().Format(time.RFC3339))
	return stateLog{
		stateTopic: o.stateTopicName(), keyPrefix: url.PathEscape(o.transactionalID()) + "/", ownerOffset: -1,
		self: ownerRecord{recordVersion, rand.Text(), process}, positions: map[string]positionRecord{},
	}
}

// record returns a record for the state topic. A nil value makes a tombstone.
func (g *stateLog) record(key string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: g.stateTopic, Key: []byte(g.keyPrefix + key), Value: value}
}

func (g *stateLog) jsonRecord(key string, value any) *kgo.Record {
	text, _ := json.Marshal(value) // cannot fail for our plain structs
	return g.record(key, text)
}

func decodeRecord(value []byte, into any) error {
	var head struct{ Version int }
	if err := json.Unmarshal(value, &head); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	if head.Version != recordVersion {
		return fmt.Errorf("it has version %d, and this release knows only %d; use a newer release", head.Version, recordVersion)
	}
	return json.Unmarshal(value, into)
}

// position returns the stored position of a stream, and the one stored last for any stream.
func (g *stateLog) position(stream string) (stored, latest positionRecord) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.positions[stream], g.positions[g.lastStream]
}

// takeOver fences whoever has the transactional ID, and reads all that the fenced process committed.
// A process claims ownership only once. After that it gives way to any later claim, so that two
// processes do not fence each other for ever.
func (l *link) takeOver(ctx context.Context, transactionalID string, opts ...kgo.Opt) (*producer, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ownerOffset >= 0 {
		// Our own broken transaction may still be open, so this cannot wait for the very end.
		if err := l.catchUp(ctx, true); err != nil {
			return nil, err
		}
	}
	p, err := l.newProducer(ctx, transactionalID, opts...)
	if err != nil {
		return nil, err
	}
	if l.ownerOffset < 0 {
		err = l.claimOwnership(ctx, p)
	}
	if err == nil {
		err = l.catchUp(ctx, false)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (l *link) claimOwnership(ctx context.Context, p *producer) error {
	if err := ensureTopic(ctx, p.client, l.stateTopic, stateSpec, false); err != nil {
		return err
	}
	if err := checkCompacted(ctx, p.client, l.stateTopic); err != nil {
		return err
	}
	claim := l.jsonRecord("owner", l.self)
	if err := p.commit(ctx, claim); err != nil {
		return err
	}
	l.ownerOffset = claim.Offset
	return nil
}

// catchUp reads the state topic to its end, or with stable set up to the first open transaction.
func (l *link) catchUp(ctx context.Context, stable bool) error {
	// The markers that end transactions are kept, as the last offset is usually one.
	client, err := l.newClient(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.DisableFetchSessions(), kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxPartitionBytes(4<<20),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{l.stateTopic: {0: kgo.NewOffset().At(l.next)}}))
	if err != nil {
		return err
	}
	defer client.Close()
	end, err := endOffset(ctx, client, l.stateTopic, stable)
	if err == nil && !stable && end < l.next {
		err = fatalf("it has lost records since this process read it. Start again")
	}
	for err == nil && l.next < end && l.fencedBy == "" {
		fetches := client.PollFetches(ctx)
		err = fetches.Err()
		for records := fetches.RecordIter(); err == nil && !records.Done(); {
			err = l.read(records.Next())
		}
	}
	if err != nil {
		return fmt.Errorf("reading the state topic %s: %w", l.stateTopic, err)
	}
	if l.fencedBy != "" {
		return fatalError{&FencedError{l.transactionalID(), l.fencedBy}}
	}
	return nil
}

func (g *stateLog) read(r *kgo.Record) (err error) {
	g.next = r.Offset + 1
	key, ours := strings.CutPrefix(string(r.Key), g.keyPrefix)
	if !ours || r.Attrs.IsControl() {
		return nil
	}
	kind, name, _ := strings.Cut(key, "/")
	switch {
	case kind == "owner" && r.Value != nil:
		var owner ownerRecord
		err = decodeRecord(r.Value, &owner)
		if r.Offset > g.ownerOffset && owner.Run != g.self.Run {
			g.fencedBy = owner.Process
		}
	case kind == "position" && r.Value == nil:
		delete(g.positions, name)
	case kind == "position":
		var position positionRecord
		err = decodeRecord(r.Value, &position)
		g.positions[name] = position
		g.lastStream = name
	case g.onFileRecord != nil:
		err = g.onFileRecord(kind, name, r.Value)
	}
	if err != nil {
		return fatalf("the record %q at offset %d: %w", key, r.Offset, err)
	}
	return nil
}

// statePartitioner sends the state topic's records to its partition 0, and leaves other topics to rest.
type statePartitioner struct {
	topic string
	rest  kgo.Partitioner
}

func (p statePartitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if topic == p.topic {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return p.rest.ForTopic(topic)
}
