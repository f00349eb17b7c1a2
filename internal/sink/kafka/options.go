// Package kafka delivers messages to Apache Kafka, and can keep the state there.
//
// For exactly-once delivery, each Kafka transaction holds whole source transactions and one record
// in the state topic, with the position of its last message. A process that starts takes over the
// transactional ID, which aborts and fences the last process, and only then reads that position.
//
// After any failure that a retry may mend, the sink drops its client and asks for a target.Rewind, so
// that recovery takes the same path as a start.
//
// The state topic is compacted, and only its partition 0 is used. Its keys begin with the
// transactional ID:
//
//	ID/owner            the process that took over last
//	ID/position/STREAM  the position; STREAM is drawn at the first start and kept in checkpoints
//	ID/folder           present once the state folder lives here
//	ID/file/NAME        a file of that folder: the UPLOAD that holds its bytes, and their digest
//	ID/piece/UPLOAD/AT  a chunk: the bytes from offset AT
package kafka

import (
	"log/slog"
	"time"

	"redoflow/internal/oracle"
	"redoflow/internal/sink/kafka/property"
	"redoflow/internal/vfs"
)

// Delivery is a guarantee. Any value but AtLeastOnce means ExactlyOnce.
type Delivery string

// The guarantees.
const (
	ExactlyOnce Delivery = "exactly-once"
	AtLeastOnce Delivery = "at-least-once"
)

// Options configure a Sink or a StateStore.
type Options struct {
	Properties property.Settings
	// Name is the source's, from which the transactional ID is made unless the properties give one.
	Name string
	// Topic gets the messages that TableTopic does not.
	Topic string
	// TableTopic, if not empty, names a topic for each table; see CheckTemplate.
	TableTopic string
	// SpellName, if set, makes an owner's or a table's name fit for a topic's, in place of escape.
	SpellName func(string) string
	// StateTopic is named after the transactional ID if empty.
	StateTopic string
	// Create, if not nil, says how missing topics are created.
	Create   *TopicSpec
	Delivery Delivery
	// OrderedTopic refuses a Topic that has several partitions or is compacted.
	OrderedTopic bool
	// UnorderedTruncates allows a message.Truncate in a topic of several partitions.
	UnorderedTruncates bool
	// CommitInterval is the least time from one commit to the next.
	CommitInterval time.Duration
	// MaxMessage bounds a message's key and body together, in bytes.
	MaxMessage int
	// StartSCN is the start point that the configuration gives, or 0.
	StartSCN oracle.SCN
	// StopTimeout is how long a StateStore goes on working once the process is told to stop.
	StopTimeout time.Duration
	// Journal is the path of the sink's file in FS. Without one, a lost state topic is not noticed.
	Journal string
	FS      vfs.FS
	Log     *slog.Logger
}

// TopicSpec describes a topic to create. A count of -1 takes the broker's default.
type TopicSpec struct {
	Partitions int32
	Replicas   int16
	Config     map[string]string
}

func (o *Options) transactionalID() string {
	if id := o.Properties.TransactionalID; id != "" {
		return id
	}
	return "redoflow." + escape(o.Name) + "." + o.Topic
}

func (o *Options) stateTopicName() string {
	if o.StateTopic != "" {
		return o.StateTopic
	}
	id := o.transactionalID()
	if CheckTopic(id) != nil {
		id = escape(id)
	}
	return shorten(id + ".state")
}
