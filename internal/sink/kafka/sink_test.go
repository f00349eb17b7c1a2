package kafka

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
	"redoflow/internal/sink/kafka/kafkatest"
	"redoflow/internal/sink/kafka/property"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
)

func TestContract(t *testing.T) {
	for _, delivery := range []Delivery{ExactlyOnce, AtLeastOnce} {
		t.Run(string(delivery), func(t *testing.T) {
			t.Parallel()
			sinktest.Contract(t, func(t *testing.T) sinktest.Destination {
				f := setUp(t, kafkatest.Start(t))
				f.Delivery, f.Options.Create.Config = delivery, map[string]string{"max.message.bytes": "8000000"}
				return sinktest.Destination{
					New:      func() sink.Sink { return f.sink() },
					Received: func(want int) [][]byte { return kafkatest.Values(f.Read(f.Topic, want)) },
					Repeats:  delivery == AtLeastOnce,
				}
			})
		})
	}
}

func TestPartOfATransactionStaysUnseen(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	f.CommitInterval = 0
	messages := transactions(2, 3)
	s, saved := f.open(target.Saved{})
	f.check(f.write(s, messages[:4]...))
	f.check(s.Flush(f.ctx))
	f.check(s.flush(f.ctx))
	f.expect(messages[:2])

	// The first process is not closed: as after a kill, its transaction stays open.
	next, _ := f.open(saved)
	if next.Durable() != messages[1].Position {
		t.Fatalf("resumes after %v, want %v", next.Durable(), messages[1].Position)
	}
	f.check(f.deliver(next, messages[2:]...))
	f.expect(messages)
}

func TestLongTransactionIsSplitBeforeItTimesOut(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := transactions(3)
	s, saved := f.open(target.Saved{})
	f.check(f.write(s, messages[:2]...))
	s.began = s.began.Add(-f.Properties.TransactionTimeout / 2)
	if f.check(s.Flush(f.ctx)); s.Durable() != (message.Position{}) {
		t.Fatal("a small transaction was split")
	}
	s.openBytes += splitBytes
	f.check(s.Flush(f.ctx))
	f.expect(messages[:2])
	f.logged("too long for one Kafka transaction")

	next, _ := f.open(saved)
	if next.Durable() != messages[1].Position {
		t.Fatalf("resumes after %v, want %v", next.Durable(), messages[1].Position)
	}
}

func TestFencedProcessStops(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := transactions(2, 2, 2)
	old, saved := f.open(target.Saved{})
	f.check(f.deliver(old, messages[:2]...))
	next, _ := f.open(saved)

	if err := f.deliver(old, messages[2:4]...); !errors.As(err, new(*target.Rewind)) {
		t.Fatalf("a fenced process wrote, with %v", err)
	}
	if _, err := old.Open(f.ctx, saved); !errors.As(err, new(*FencedError)) {
		t.Fatalf("a fenced process reopened, with %v", err)
	}
	f.check(f.deliver(next, messages[2:]...))
	f.expect(messages)
}

func TestChangedNumberingRepeatsOneSCN(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := transactions(2, 3)
	last := messages[4].Position
	s, saved := f.open(target.Saved{Numbering: target.Numbering{Digest: "old"}})
	f.check(f.deliver(s, messages...))

	resumes := func(when string, numbering target.Numbering, want message.Position) {
		t.Helper()
		saved.Numbering = numbering
		if s, _ = f.open(saved); s.Durable() != want {
			t.Errorf("%s it resumes after %v, want %v", when, s.Durable(), want)
		}
	}
	resumes("after an upgrade", target.Numbering{Digest: "new", FirstRelease: func() string { return "old" }}, last)
	resumes("with another filter", target.Numbering{Digest: "other"}, message.Position{SCN: last.SCN})
	resumes("with the first filter again", target.Numbering{Digest: "old"}, message.Position{SCN: last.SCN})
	saved.Position = last
	resumes("after a clean stop", target.Numbering{Digest: "third"}, last)
}

func TestThePositionNamesTheTransactionsOfItsSCN(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := sinktest.Transaction(message.Position{}, 2001, 1, 2)
	sent := message.Commit{SCN: 2001, XID: oracle.XID{Segment: 1, Slot: 2, Sequence: 3}, Messages: len(messages)}
	batch := sinktest.Batch(messages, "")
	batch.Commits = []message.Commit{sent}
	s, saved := f.open(target.Saved{Numbering: target.Numbering{Digest: "old"}})
	f.check(s.Write(f.ctx, batch))
	f.check(s.Drain(f.ctx))

	saved.Numbering.Digest = "new"
	for range 2 { // the second start finds the position that the first has left
		start, err := f.sink().Open(f.ctx, saved)
		f.check(err)
		if start.After != (message.Position{SCN: 2001}) || !start.Delivered.Has(sent) || start.Delivered.Has(message.Commit{SCN: 2001}) {
			t.Errorf("it starts with %+v", start)
		}
	}
}

func TestLostStateFolderStopsTheRun(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := transactions(2, 2)
	empty := target.Saved{Begin: func(context.Context, target.StartPoint) (oracle.SCN, error) { return 0, nil }}
	s, saved := f.open(empty)
	f.check(f.deliver(s, messages[:2]...))

	for _, f.StartSCN = range []oracle.SCN{0, 1000} { // the second was in the configuration all along
		_, err := f.sink().Open(f.ctx, empty)
		f.refuses(err, "has no checkpoint", "start-scn to 2000")
		f.refuses(CheckState(f.ctx, f.Options, empty), "has no checkpoint")
	}
	f.check(CheckState(f.ctx, f.Options, saved))
	f.StartSCN, empty.Numbering.Digest = 2000, "with the new start"
	if s, _ = f.open(empty); s.Durable() != (message.Position{}) {
		t.Errorf("a new stream skips all up to %v", s.Durable())
	}
	f.check(f.deliver(s, messages...))
	if s, _ = f.open(saved); s.Durable() != messages[1].Position {
		t.Errorf("the first state resumes after %v, want %v", s.Durable(), messages[1].Position)
	}
}

func TestLostStateTopicStopsOnlyARunThatWouldRepeat(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	f.FS, f.Journal = vfs.OS, filepath.Join(t.TempDir(), "DB-kafka.json")
	messages := transactions(2, 2)
	s, saved := f.open(target.Saved{})
	f.check(f.deliver(s, messages...))
	isRefused := func() {
		t.Helper()
		f.StateTopic = kafkatest.Name()
		f.refuses(CheckState(f.ctx, f.Options, saved), "delivered twice", f.Journal)
		_, err := f.sink().Open(f.ctx, saved)
		f.refuses(err, "delivered twice", f.Journal)
		f.refuses(CheckState(f.ctx, f.Options, saved), "delivered twice")
	}
	isRefused() // as after a kill
	f.check(s.Close())
	isRefused() // as after an error, which leaves no last checkpoint

	atEnd := saved
	atEnd.Position = messages[len(messages)-1].Position
	f.check(CheckState(f.ctx, f.Options, atEnd))
	f.open(atEnd)

	f.check(os.Remove(f.Journal))
	if s, _ = f.open(saved); s.Durable() != saved.Position {
		t.Errorf("without the journal it resumes after %v, want %v", s.Durable(), saved.Position)
	}
}

// The create is the first message above the size of a batch, which makes the sink commit and rewind.
func TestBothHalvesOfAKeyChangeAreDelivered(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t), "batch.size=2000")
	f.Delivery = AtLeastOnce
	messages := sinktest.Transaction(message.Position{}, 2001, 1, 2, 5000)
	messages[2].Position = messages[1].Position
	s, saved := f.open(target.Saved{})
	if err := f.deliver(s, messages...); !errors.As(err, new(*target.Rewind)) {
		t.Fatalf("got %v, want a Rewind", err)
	}
	if start, err := s.Open(f.ctx, saved); err != nil || start.After != messages[0].Position {
		t.Fatalf("goes on after %v, %v; want the message before the key change", start.After, err)
	}
}

func TestStateFromAnotherWriterKeepsItsStream(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := transactions(2)
	saved := target.Saved{Started: true, Position: message.Position{SCN: 5, Index: 1}, Mark: []byte(`{"file":"a"}`)}
	s, _ := f.open(saved)
	f.check(f.deliver(s, messages...))
	if s, _ = f.open(saved); s.Durable() != messages[1].Position {
		t.Errorf("resumes after %v, want %v", s.Durable(), messages[1].Position)
	}
}

func TestFailedRequestsLoseAndRepeatNothing(t *testing.T) {
	for _, c := range []struct {
		key kmsg.Key
		err *kerr.Error
	}{
		{kmsg.Produce, kerr.NotLeaderForPartition}, {kmsg.Produce, kerr.RequestTimedOut}, {kmsg.Produce, kerr.InvalidProducerEpoch},
		{kmsg.Produce, kerr.UnknownServerError}, {kmsg.Produce, kerr.OutOfOrderSequenceNumber},
		{kmsg.EndTxn, kerr.UnknownServerError}, {kmsg.EndTxn, kerr.RequestTimedOut}, {kmsg.EndTxn, kerr.ProducerFenced},
		{kmsg.EndTxn, kerr.InvalidTxnState},
	} {
		t.Run(fmt.Sprint(c.key.Name(), " ", c.err.Message), func(t *testing.T) {
			t.Parallel()
			f := setUp(t, kafkatest.StartFake(t))
			f.CommitInterval = 0
			requests := 0
			fault := f.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{c.key}, Err: c.err, Count: 3, When: func(kmsg.Request) bool {
				requests++
				return requests%6 == 0
			}})
			p := pipeline(sinktest.Stream(5, 80))
			f.check(p.Run(f.ctx, f.sink()))
			if f.expect(p.Messages); fault.Hits() != 3 {
				t.Errorf("%d requests failed, want 3", fault.Hits())
			}
		})
	}
}

// interrupted delivers a stream, and calls disturb while a transaction is half sent. disturb calls
// resume, which goes on in the background as the pipeline would.
func interrupted(f *fixture, disturb func(resume func() <-chan error) <-chan error) {
	f.Helper()
	messages := transactions(2, 3, 2)
	s, saved := f.open(target.Saved{})
	f.check(f.deliver(s, messages[:2]...))
	f.check(f.write(s, messages[2:4]...))
	f.check(s.flush(f.ctx))
	f.check(<-disturb(func() <-chan error {
		done := make(chan error, 1)
		go func() {
			err := f.deliver(s, messages[4:]...)
			if errors.As(err, new(*target.Rewind)) {
				p := pipeline(messages)
				p.Checkpoints = []target.Checkpoint{{Mark: saved.Mark}}
				err = p.Run(f.ctx, s)
			}
			done <- err
		}()
		return done
	}))
	f.expect(messages)
}

func TestOutageHoldsTheWriterBack(t *testing.T) {
	f := setUp(t, kafkatest.Start(t))
	interrupted(f, func(resume func() <-chan error) (done <-chan error) {
		f.Restart(func() {
			done = resume()
			select {
			case err := <-done:
				t.Fatalf("the sink did not wait for the broker: %v", err)
			case <-time.After(300 * time.Millisecond):
			}
		})
		return done
	})
}

func TestTimedOutTransactionIsSentAgain(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t), "transaction.timeout.ms=1000")
	interrupted(f, func(resume func() <-chan error) <-chan error {
		time.Sleep(2 * time.Second)
		return resume()
	})
}

func TestRenewedProducerDoesNotCommitHalf(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.StartFake(t))
	interrupted(f, func(resume func() <-chan error) <-chan error {
		// The answer of a broker whose retention has dropped all that it knew of the producer.
		f.Fake.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
			answer := r.ResponseKind().(*kmsg.ProduceResponse)
			for _, topic := range r.(*kmsg.ProduceRequest).Topics {
				answer.Topics = append(answer.Topics, kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID,
					Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.UnknownProducerID.Code, LogStartOffset: 1000}}})
			}
			return answer, nil, true
		})
		return resume()
	})
	f.logged("Kafka failed; connecting again")
}

func TestRefusalWhereTransactionsAreForbidden(t *testing.T) {
	t.Parallel()
	allow := func(operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{Resource: kmsg.ACLResourceTypeTopic, Name: "only", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
	}
	cluster := kafkatest.StartFake(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.SeedTopics(1, "only"),
		kfake.User("PLAIN", "olr", "tiger", allow(kmsg.ACLOperationWrite)))
	f := setUp(t, cluster, "security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", "sasl.username=olr", "sasl.password=tiger")
	f.Topic, f.Options.Create = "only", nil

	_, err := f.sink().Open(f.ctx, target.Saved{})
	f.refuses(err, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED", "set delivery to at-least-once")

	_, err = Check(f.ctx, f.Options)
	f.refuses(err, "TRANSACTIONAL_ID_AUTHORIZATION_FAILED")

	f.Delivery = AtLeastOnce
	if warnings, err := Check(f.ctx, f.Options); err != nil || len(warnings) != 0 {
		t.Errorf("Check gives %v and %v", warnings, err)
	}
	s, _ := f.open(target.Saved{})
	f.check(f.deliver(s, transactions(3)...))
	if got := f.Fake.PartitionInfo("only", 0).HighWatermark; got != 3 {
		t.Errorf("the topic ends at offset %d, want 3", got)
	}
}

func TestPropertiesReachTheBroker(t *testing.T) {
	for codec, properties := range [][]string{
		{"acks=1"}, {"compression.type=gzip", "compression.level=12", "enable.idempotence=false"}, {"compression.codec=snappy"},
		{"compression.type=lz4", "compression.level=3"}, {"compression.type=zstd", "queue.buffering.max.kbytes=1"},
	} {
		t.Run(fmt.Sprint(properties), func(t *testing.T) {
			t.Parallel()
			f := setUp(t, kafkatest.Start(t), properties...)
			f.Delivery = AtLeastOnce
			p := pipeline(sinktest.Transaction(message.Position{}, 2000, 5000, 600, 600, 5000))
			f.check(p.Run(f.ctx, f.sink()))
			f.expect(p.Messages)
			r := f.Read(f.Topic, 1)[0]
			idempotent := !slices.Contains(properties, "acks=1") && !slices.Contains(properties, "enable.idempotence=false")
			if int(r.Attrs.CompressionType()) != codec || r.ProducerID >= 0 != idempotent {
				t.Errorf("codec %d, producer ID %d; want codec %d, idempotent %v", r.Attrs.CompressionType(), r.ProducerID, codec, idempotent)
			}
		})
	}
}

func TestStateTopicMustBeCompacted(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	f.StateTopic = kafkatest.Name()
	f.Cluster.Create(f.StateTopic, 1, "cleanup.policy", "delete")
	_, err := f.sink().Open(f.ctx, target.Saved{})
	f.refuses(err, f.StateTopic, "Set cleanup.policy=compact")
	_, err = Check(f.ctx, f.Options)
	f.refuses(err, f.StateTopic, "Set cleanup.policy=compact")
}

func TestCheckLeavesARunningProcessAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	s, _ := f.open(target.Saved{})
	if warnings, err := Check(f.ctx, f.Options); err != nil || len(warnings) > 0 {
		t.Errorf("Check gives %v and %v", warnings, err)
	}
	f.check(f.deliver(s, transactions(1)...))
}

func TestABacklogIsCommittedLessOften(t *testing.T) {
	const interval = 100 * time.Millisecond
	now := time.Now()
	for name, c := range map[string]struct {
		sinceCommit, sinceFullQueue, timeout time.Duration
		want                                 bool
	}{
		"too soon":                {interval / 2, time.Hour, time.Minute, false},
		"no backlog":              {interval, time.Hour, time.Minute, true},
		"a backlog":               {5 * interval, 0, time.Minute, false},
		"a second of backlog":     {time.Second, 0, time.Minute, true},
		"the backlog has ended":   {5 * interval, interval, time.Minute, true},
		"the timeout is a second": {3 * interval, 0, time.Second, true},
	} {
		s := &Sink{link: &link{Options: Options{CommitInterval: interval, Properties: property.Settings{TransactionTimeout: c.timeout}}}}
		s.committed, s.filledQueue = now.Add(-c.sinceCommit), now.Add(-c.sinceFullQueue)
		if got := s.mayCommit(now); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestATopicIsNotContinuedAfterAHole(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	messages := transactions(1, 1, 1)
	s, saved := f.open(target.Saved{})
	f.check(f.deliver(s, messages[0]))
	saved.Position = messages[0].Position
	// deliverSecond sends the second message under the present options, and returns the state after it.
	deliverSecond := func() target.Saved {
		s, after := f.open(saved)
		f.check(f.deliver(s, messages[1]))
		mark, err := s.Mark(f.ctx)
		f.check(err)
		after.Position, after.Mark = messages[1].Position, mark
		return after
	}

	f.Name += "-second"
	ofOtherKafka := deliverSecond()
	f.Name = strings.TrimSuffix(f.Name, "-second")
	ofFile := target.Saved{Started: true, Position: messages[1].Position, Mark: []byte(`{"file":"a"}`)}
	for _, state := range []target.Saved{ofOtherKafka, ofFile} {
		_, err := f.sink().Open(f.ctx, state)
		f.refuses(err, "would lack the messages between")
		f.refuses(CheckState(f.ctx, f.Options, state), "would lack the messages between")
	}

	exactlyOnce := f.Delivery
	f.Delivery = AtLeastOnce
	saved = deliverSecond()
	f.Delivery = exactlyOnce
	for range 2 {
		if s, saved = f.open(saved); s.Durable() != messages[1].Position {
			t.Errorf("resumes after %v, want %v", s.Durable(), messages[1].Position)
		}
	}
}
