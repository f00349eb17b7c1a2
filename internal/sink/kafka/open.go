package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"redoflow/internal/message"
	"redoflow/internal/sink/kafka/property"
	"redoflow/internal/target"
)

// mark is what a checkpoint keeps for the sink.
type mark struct {
	// Stream ties a position in Kafka to this state. Without it, a state folder that was begun anew,
	// or that of another process, would take on a position and skip what lies before it.
	Stream string `json:"kafka-stream"`
	// Committed is a position that the state topic has reached, if it has any for the stream. It is zero at least once.
	Committed message.Position `json:"kafka-committed,omitzero"`
}

// Open implements sink.Sink. It waits for as long as the brokers cannot be reached.
func (s *Sink) Open(ctx context.Context, saved target.Saved) (target.Start, error) {
	s.disconnect()
	s.numbering = saved.Numbering
	first := s.mark.Stream == ""
	if first {
		s.mark = restoreMark(saved)
	}
	if s.failures > 0 {
		if err := sleep(ctx, s.Properties.Backoff(s.failures)); err != nil {
			return target.Start{}, err
		}
	}
	defer s.watch("to connect")()
	after := later(saved.Position, s.durable)
	s.delivered = message.Delivered{} // only the state topic says which of those that were written are committed
	err := s.retry(ctx, func() error {
		err := s.connect(ctx)
		if err == nil && s.out.transactional {
			after, err = s.resumeAfter(ctx, saved, first)
		}
		if err != nil {
			s.disconnect()
		}
		return err
	})
	if err != nil {
		return target.Start{}, withRemedy(err)
	}
	s.written, s.durable = after, after
	if first {
		s.Log.Info("connected to Kafka", "topic", s.Topic, "exactly-once", s.out.transactional, "after", after)
	}
	return target.Start{After: after, Delivered: s.delivered.Clone()}, nil
}

func restoreMark(saved target.Saved) (m mark) {
	switch {
	case json.Unmarshal(saved.Mark, &m) == nil && m.Stream != "":
		return m
	case saved.Started:
		// State from another writer. Until it has a mark of ours, each start must find the same stream.
		sum := sha256.Sum256(fmt.Append(nil, saved.FirstSCN, saved.Position, saved.Numbering.Digest))
		return mark{Stream: fmt.Sprintf("%X", sum[:13])}
	}
	return mark{Stream: rand.Text()}
}

func later(p, q message.Position) message.Position {
	if p.Compare(q) < 0 {
		return q
	}
	return p
}

// resumeAfter reconciles the position in Kafka with the newest checkpoint.
func (s *Sink) resumeAfter(ctx context.Context, saved target.Saved, first bool) (message.Position, error) {
	if err := s.checkPositions(saved, first); err != nil {
		return saved.Position, err
	}
	stored, latest := s.position(s.mark.Stream)
	s.lastChunk, s.delivered = stored.LastChunk, stored.Delivered.Clone()
	missing := stored.Version == 0 && first
	switch {
	case missing && saved.Position != (message.Position{}):
		s.Log.Warn("Kafka holds no position for this state, so the run goes on from its last checkpoint",
			"state-topic", s.stateTopic, "checkpoint", saved.Position)
	case missing && saved.Begin != nil && latest.Version != 0:
		s.Log.Warn("beginning a new stream at start-scn, beside that of an earlier state folder",
			"start-scn", s.StartSCN, "earlier", latest.Position)
		return saved.Position, nil
	case !s.numbering.Matches(stored.Numbering) && stored.Compare(saved.Position) > 0:
		if stored.Partial || stored.Delivered.SCN == 0 || stored.Delivered.Overflowed {
			s.Log.Warn("the filter or format has changed since an unclean stop, so messages of one SCN may be sent again",
				"scn", stored.SCN)
		}
		// The old c_idx is replaced at once: it would not be valid again if the settings were changed back.
		after := later(saved.Position, message.Position{SCN: stored.SCN})
		return after, s.out.commit(ctx, s.positionRecord(after))
	case stored.Version != 0 && stored.Compare(saved.Position) < 0:
		// Runs that delivered at least once have left it behind, and the next Mark must not pass it.
		return saved.Position, s.out.commit(ctx, s.positionRecord(saved.Position))
	}
	if stored.Version == 0 {
		return saved.Position, nil
	}
	// A journal that a kill has left must not outlast this run's clean stop, even if that commits nothing.
	return later(saved.Position, stored.Position), s.noteDelivering()
}

// checkPositions refuses a state that does not go with the positions in Kafka.
func (s *Sink) checkPositions(saved target.Saved, first bool) error {
	stored, latest := s.position(s.mark.Stream)
	hasOnlyOtherStreams := stored.Version == 0 && first && latest.Version != 0
	var marked mark
	isOtherWriters := json.Unmarshal(saved.Mark, &marked) != nil || marked.Stream == ""
	switch {
	case stored.Version != 0 && stored.Compare(marked.Committed) < 0:
		return s.holeError(stored, marked.Committed)
	case hasOnlyOtherStreams && isOtherWriters && latest.SCN < saved.Position.SCN:
		return s.holeError(latest, saved.Position)
	case hasOnlyOtherStreams && saved.Position == (message.Position{}) && saved.Begin != nil:
		return s.checkNewStream(latest)
	case stored.Version == 0 && first:
		return s.checkLostPosition(saved)
	}
	return nil
}

// holeError is for topics that have not had all that the state counts as delivered.
func (s *Sink) holeError(stored positionRecord, delivered message.Position) error {
	return fatalf("the topic %s shows deliveries up to %v, but the state folder up to %v, so Kafka would lack the messages between. "+
		"They have gone to another target, or Kafka has lost them.\n"+
		"If another configuration has used this state folder, give each its own. To send them again, restore a copy of the folder "+
		"from before. To go on without them, delete that topic", s.stateTopic, stored.Position, delivered)
}

// checkNewStream refuses a run without a checkpoint where an earlier run has left a position. Only a
// start-scn that was set since then shows that this is meant, and that the state was not simply lost.
func (s *Sink) checkNewStream(earlier positionRecord) error {
	if s.StartSCN != 0 && !s.numbering.Matches(earlier.Numbering) {
		return nil
	}
	return fatalf("the state folder has no checkpoint, but the topic %s shows that an earlier run has delivered up to %v. "+
		"A new start would leave out or repeat changes.\n"+
		"Restore the state folder. Or set start-scn to %d, to go on with that SCN; this needs a dictionary and logs as old. "+
		"Or delete that topic, to begin a new stream.\n"+
		"If this is a second capture, give it a topic of its own instead", s.stateTopic, earlier.Position, earlier.SCN-1)
}

func (s *Sink) connect(ctx context.Context) (err error) {
	if s.Delivery == AtLeastOnce {
		s.out, err = s.plainProducer(ctx)
	} else {
		s.out, err = s.takeOver(ctx, s.transactionalID(), s.producerOptions()...)
		err = explainForbidden(err)
	}
	if err != nil {
		return err
	}
	err = ensureTopic(ctx, s.out.client, s.Topic, s.mainSpec(), s.Properties.AutoCreate)
	if err != nil || !s.OrderedTopic {
		return err
	}
	conflict, err := orderConflict(ctx, s.out.client, s.Topic)
	if conflict != nil {
		return fatalError{conflict}
	}
	return err
}

func (s *Sink) plainProducer(ctx context.Context) (*producer, error) {
	opts := s.producerOptions()
	if s.Properties.LeaderAck {
		opts = append(opts, kgo.RequiredAcks(kgo.LeaderAck()))
	} else if !s.Properties.NoIdempotence {
		// Before Kafka 2.8 idempotence needs a right of its own.
		if p, err := s.newProducer(ctx, "", opts...); !errors.Is(err, kerr.ClusterAuthorizationFailed) {
			return p, err
		}
	}
	return s.newProducer(ctx, "", append(opts, kgo.DisableIdempotentWrite())...)
}

func (s *Sink) producerOptions() []kgo.Opt {
	limit := s.batchBytes
	if s.batchLimitLifted {
		limit = max(limit, s.MaxMessage+recordOverhead)
	}
	partitioner := property.NewPartitioner(cmp.Or(s.Properties.Partitioner, property.LibrdkafkaPartitioner),
		func(topic string) bool { return topic != s.Topic })
	return []kgo.Opt{
		kgo.RecordPartitioner(statePartitioner{s.stateTopic, partitioner}),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if topic == s.stateTopic {
				return defaultBatchBytes
			}
			return int32(limit)
		}),
		kgo.BrokerMaxWriteBytes(int32(max(limit, defaultBatchBytes, 64<<20) + 1<<10)),
	}
}
