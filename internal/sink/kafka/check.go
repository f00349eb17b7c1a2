package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"redoflow/internal/target"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const checkTimeout = 20 * time.Second

// newCheckClient returns a client that soon gives up.
func newCheckClient(o Options) (*link, *kgo.Client, error) {
	l, err := newLink(o)
	if err != nil {
		return nil, nil, err
	}
	client, err := l.newClient(kgo.RequestRetries(1))
	return l, client, err
}

// Check logs in, and asks about the topics and the transactional ID. It creates nothing and fences
// nobody, so it can prove the right to describe them but not the right to write.
func Check(ctx context.Context, o Options) (warnings []error, err error) {
	l, client, err := newCheckClient(o)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	switch err := findTopic(ctx, client, o.Topic); {
	case err == nil:
	case !errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, withRemedy(fmt.Errorf("asking for topic %s: %w", o.Topic, err))
	case o.Create == nil && !o.Properties.AutoCreate:
		return nil, missingTopic(o.Topic)
	case o.Create == nil:
		warnings = append(warnings, fmt.Errorf("%w, unless the broker creates topics by itself", missingTopic(o.Topic)))
	}
	if o.Delivery == AtLeastOnce {
		return warnings, nil
	}
	return warnings, withRemedy(explainForbidden(l.checkTransactions(ctx, client)))
}

// CheckState returns the error with which Open would refuse a state for the positions in the state topic. It only
// reads, and may be called beside a running capture.
func CheckState(ctx context.Context, o Options, saved target.Saved) error {
	if o.Delivery == AtLeastOnce {
		return nil
	}
	l, client, err := newCheckClient(o)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	s := newSink(l)
	s.mark, s.numbering = restoreMark(saved), saved.Numbering
	if err := findTopic(ctx, client, l.stateTopic); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return s.checkLostPosition(saved)
	} else if err != nil {
		return nil // Check reports the fault
	}
	l.ownerOffset = math.MaxInt64 // so that no process's claim ends the reading
	if err := l.catchUp(ctx, true); err != nil {
		return withRemedy(err)
	}
	return s.checkPositions(saved, true)
}

func (l *link) checkTransactions(ctx context.Context, client *kgo.Client) error {
	err := kadm.NewClient(client).FindTxnCoordinators(ctx, l.transactionalID()).Error()
	// A cluster that has never had a transaction has no coordinator yet.
	if err != nil && !kerr.IsRetriable(err) {
		return fmt.Errorf("transactional ID %q: %w", l.transactionalID(), err)
	}
	if err := findTopic(ctx, client, l.stateTopic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("the state topic %s: %w", l.stateTopic, err)
	}
	return checkCompacted(ctx, client, l.stateTopic)
}
