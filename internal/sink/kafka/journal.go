package kafka

import (
	"redoflow/internal/message"
	"redoflow/internal/sink"
	"redoflow/internal/target"
)

// journal says whether Kafka may have messages that follow the newest checkpoint. It is of use only once the
// state topic, which knows that exactly, is lost; so it is kept in the local state folder.
type journal struct {
	Stream string `json:"stream"`
	// Delivering is set from a run's first commit until its end, and so stays set after a kill.
	Delivering bool `json:"delivering,omitzero"`
	// Last is the last position that a run which has ended may have committed.
	Last message.Position `json:"last,omitzero"`
}

var journals = sink.Record[journal]{
	Kind: "kafka", Version: 1,
	Remedy: "Remove it to go on. Messages since the last checkpoint may then be delivered twice",
}

// noteDelivering is called after each commit of a position.
func (s *Sink) noteDelivering() error {
	if s.delivering || s.Journal == "" {
		return nil
	}
	if err := journals.Save(s.FS, s.Journal, journal{Stream: s.mark.Stream, Delivering: true}); err != nil {
		return fatalError{err}
	}
	s.delivering = true
	return nil
}

// noteEnd is called when nothing more will be committed.
func (s *Sink) noteEnd() error {
	if !s.delivering {
		return nil
	}
	s.delivering = false
	return journals.Save(s.FS, s.Journal, journal{Stream: s.mark.Stream, Last: s.written})
}

// checkLostPosition is for a stream that has no position in the state topic. It refuses to go on from the
// checkpoint if messages may have been delivered since.
func (s *Sink) checkLostPosition(saved target.Saved) error {
	if s.Journal == "" {
		return nil
	}
	left, err := journals.Load(s.FS, s.Journal)
	switch {
	case err != nil:
		return fatalError{err}
	case left == nil || left.Stream != s.mark.Stream:
		return nil
	case !left.Delivering && left.Last.Compare(saved.Position) <= 0:
		return nil
	}
	return fatalf("the topic %s has no position of this capture, and the last run did not stop cleanly, "+
		"so the messages since the checkpoint at %v would be delivered twice.\n"+
		"If the brokers, the topic or the transactional ID have changed, first run with the earlier ones, and stop cleanly. "+
		"If the state topic is lost, remove %s to go on: nothing is lost, and consumers must drop what they have had",
		s.stateTopic, saved.Position, s.Journal)
}
