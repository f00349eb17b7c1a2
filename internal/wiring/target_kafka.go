package wiring

import (
	"cmp"
	"context"
	"path/filepath"

	"redoflow/internal/config"
	"redoflow/internal/format/debezium/envelope"
	"redoflow/internal/sink/kafka"
	"redoflow/internal/sink/kafka/property"
	"redoflow/internal/target"
)

func newKafkaTarget(_ context.Context, s TargetSetup) (target.Target, error) {
	to, err := s.kafkaSink()
	if err != nil {
		return nil, err
	}
	t := s.Messages(to, "")
	if s.Target.Kafka.Registry != nil {
		t.Registry, err = s.newRegistry()
	}
	return t, err
}

func (s TargetSetup) kafkaSink() (*kafka.Sink, error) {
	if s.holdsState() {
		return s.State.inKafka.Sink(), nil
	}
	return kafka.New(s.KafkaOptions())
}

// holdsState reports whether the run's state is kept in this target's state topic.
func (s TargetSetup) holdsState() bool {
	return s.Config.State.Type == config.StateKafka && s.Target.Name == firstKafkaTarget(s.Config).Name
}

func firstKafkaTarget(cfg *config.Config) *config.Target {
	for i := range cfg.Targets {
		if cfg.Targets[i].Kafka != nil {
			return &cfg.Targets[i]
		}
	}
	return nil
}

// KafkaOptions returns the options of a Kafka target's sink.
func (s TargetSetup) KafkaOptions() kafka.Options {
	w := s.Target.Kafka
	o := kafka.Options{
		Name: s.Config.StateName(s.Target), Topic: w.Topic, TableTopic: w.TableTopic, StateTopic: w.StateTopic, Log: s.Log,
		Delivery: kafka.Delivery(w.Delivery), CommitInterval: w.CommitInterval, MaxMessage: int(w.MaxMessage.Bytes()),
		StopTimeout: s.Config.State.StopTimeout, UnorderedTruncates: w.Truncates == config.TruncatesUnordered,
		OrderedTopic: w.NeedsOrderedTopic(),
		FS:           s.FS, Journal: filepath.Join(s.Config.State.Path, s.Config.StateName(s.Target)+"-kafka.json"),
	}
	o.Properties, _ = property.Parse(w.PlainProperties()) // checked when the file was loaded
	if s.holdsState() {
		o.Delivery = kafka.ExactlyOnce
	}
	if w.Format.IsNative() {
		// Keys then stay in the partitions that Debezium gave them.
		o.Properties.Partitioner = cmp.Or(o.Properties.Partitioner, property.JavaPartitioner)
	}
	if w.Format.Type == config.FormatAvro {
		// Topics, and so subjects, then have the names that Debezium gave them.
		o.SpellName = envelope.TopicName
	}
	if c := &w.CreateTopics; c.Enabled {
		o.Create = &kafka.TopicSpec{Partitions: cmp.Or(c.Partitions, -1), Replicas: cmp.Or(c.Replicas, -1), Config: c.Config}
	}
	o.StartSCN = s.givenStartSCN()
	return o
}
