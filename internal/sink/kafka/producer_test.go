package kafka

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"redoflow/internal/sink/kafka/kafkatest"
)

// Only a producer's first transaction can be overtaken as awaitNewTopics describes, so this takes many producers.
func TestAProducersFirstTransactionIsCommitted(t *testing.T) {
	const producers = 100
	f := setUp(t, kafkatest.StartFake(t))
	f.Cluster.Create(f.Topic, 1)
	l, err := newLink(f.Options)
	f.check(err)
	for range producers {
		p, err := l.newProducer(f.ctx, kafkatest.Name())
		f.check(err)
		f.check(p.commit(f.ctx, &kgo.Record{Topic: f.Topic, Value: []byte("first")}))
		p.close()
	}
	if committed := len(f.Read(f.Topic, 0)); committed != producers {
		t.Errorf("%d of %d transactions are committed", committed, producers)
	}
}

func TestRecordsOfTwoEpochsFailTheTransaction(t *testing.T) {
	p := &producer{transactional: true}
	for _, epoch := range []int16{3, 3} {
		p.onResult(&kgo.Record{ProducerID: 7, ProducerEpoch: epoch}, nil)
	}
	if failure := p.failure.Load(); failure != nil {
		t.Fatal(failure)
	}
	p.onResult(&kgo.Record{ProducerID: 7, ProducerEpoch: 4}, nil)
	if failure := p.failure.Load(); failure == nil || !errors.Is(failure, errRenewed) {
		t.Errorf("got %v", failure)
	}
}
