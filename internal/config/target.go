package config

import (
	"path/filepath"
	"time"

	"redoflow/internal/sink/file/frames"
)

// Target is one place that changes go to. Exactly one of its pointers is set.
type Target struct {
	Name string `key:"name" shown:"its kind" doc:"The target's name in messages and in the state folder. No two targets may have the same. Keep it once there is state."`

	File     *File     `key:"file" doc:"Write to a file, or to stdout."`
	Kafka    *Kafka    `key:"kafka" doc:"Send to Kafka."`
	Postgres *Postgres `key:"postgres" doc:"Keep a replica in PostgreSQL."`
	Network  *Network  `key:"network" doc:"Serve one client over TCP. This must be the only target."`
	ZeroMQ   *Network  `key:"zeromq" doc:"Serve one client over ZeroMQ. This must be the only target."`
	Parquet  *Parquet  `key:"parquet" doc:"Write Parquet files to a folder or to S3."`
	Discard  *Discard  `key:"discard" doc:"Build the messages and drop them."`

	// Selection is as the target has it. Config.Rules adds what the top level says.
	Selection `key:",inline"`
	Events    Events `key:"events" doc:"What is sent besides rows."`

	// FirstReleaseDigest is what the first release stored beside a position that it gave under these
	// settings. It is empty if that release could not have had them.
	FirstReleaseDigest string
}

// The kinds of Target.
const (
	KindFile     = "file"
	KindPostgres = "postgres"
	KindKafka    = "kafka"
	KindNetwork  = "network"
	KindZeroMQ   = "zeromq"
	KindParquet  = "parquet"
	KindDiscard  = "discard"
)

// Kind returns the key of the target's writer, or "" if it has none.
func (t *Target) Kind() string {
	kind, _ := t.writer()
	return kind
}

// Stdout is the Place of a file target without a path.
const Stdout = "stdout"

// Place says where the target's output goes, as the configuration spells it. It holds no secret.
func (t *Target) Place() string {
	switch {
	case t.File != nil && t.File.Path == "":
		return Stdout
	case t.File != nil:
		return filepath.Clean(t.File.Path)
	case t.Parquet != nil:
		return t.Parquet.Path
	case t.Kafka != nil:
		return "the topic " + t.Kafka.Topic
	case t.ServesClient():
		return "a client"
	}
	return "the target " + t.Name
}

// Format returns the format of the target's writer, or nil if that writes no messages.
func (t *Target) Format() *Format {
	_, format := t.writer()
	return format
}

func (t *Target) writer() (kind string, format *Format) {
	switch {
	case t.File != nil:
		return KindFile, &t.File.Format
	case t.Kafka != nil:
		return KindKafka, &t.Kafka.Format
	case t.Postgres != nil:
		return KindPostgres, nil
	case t.Network != nil:
		return KindNetwork, &t.Network.Format
	case t.ZeroMQ != nil:
		return KindZeroMQ, &t.ZeroMQ.Format
	case t.Parquet != nil:
		return KindParquet, nil
	case t.Discard != nil:
		return KindDiscard, &t.Discard.Format
	}
	return "", nil
}

// Server returns the Network or ZeroMQ writer, or nil.
func (t *Target) Server() *Network {
	if t.Network != nil {
		return t.Network
	}
	return t.ZeroMQ
}

// ServesClient reports whether the receiver is a client, which keeps its own position.
func (t *Target) ServesClient() bool { return t.Server() != nil }

// HasTableTopics reports whether each table has a Kafka topic of its own.
func (t *Target) HasTableTopics() bool { return t.Kafka != nil && t.Kafka.TableTopic != "" }

// tagsByPrimaryKey is false where rows have their keys without a tag.
func (t *Target) tagsByPrimaryKey() bool {
	return t.Kafka != nil && t.Kafka.NeedsOrderedTopic()
}

// StateName returns what the names of a target's own state begin with.
func (c *Config) StateName(t *Target) string {
	if t.Name == t.Kind() {
		return c.Name
	}
	return c.Name + "-" + t.Name
}

// Events says what a target is sent besides rows.
type Events struct {
	Truncate      bool `key:"truncate" default:"true" doc:"The statements that remove or change rows without logging them: truncations, dropped or renamed tables and columns, truncated or dropped partitions, and columns added with a value."`
	SchemaChanges bool `key:"schema-changes" shown:"true; false for Debezium's adapter" doc:"Changes of a table's definition."`
	DDL           bool `key:"ddl" shown:"false; true for Parquet and Debezium's adapter" doc:"The text of DDL statements."`
	Checkpoints   bool `key:"checkpoints" shown:"false; true for Debezium's adapter" doc:"Messages that say how far the redo has been read."`
	SystemTables  bool `key:"system-tables" default:"false" doc:"Changes to the dictionary's own tables."`
}

// File holds the keys of the file writer.
type File struct {
	Path            string `key:"path,short" shown:"stdout" doc:"The file's name. It may hold one of %i (a counter; %2i to %10i pad it with zeros), %t (the time) and %s (the log's sequence number)."`
	Format          Format `key:"format" doc:"How changes are spelled as messages."`
	Compression     string `key:"compression" enum:"by-name|none|zstd|gzip" default:"by-name" doc:"How files are compressed. by-name is zstd for a path that ends in .zst, gzip for .gz, and else none."`
	DirectIO        bool   `key:"direct-io" doc:"Write past the page cache, for the fastest catch-up on a large Linux machine. A message then waits up to 0.15 s."`
	MaxFileSize     Size   `key:"max-file-size" shown:"no limit" doc:"Begin the next %i or %t file before one grows past this size."`
	TimestampFormat string `key:"timestamp-format" default:"%F_%T" doc:"How %t is spelled, in the terms of strftime."`
	NewLine         string `key:"new-line" enum:"lf|crlf|none" default:"lf" doc:"What follows each message."`
	Append          bool   `key:"append" default:"true" doc:"Add to a file that already exists."`
}

// CompressionKind returns zstd, gzip, or "" for plain files.
func (f *File) CompressionKind() string {
	switch f.Compression {
	case "by-name":
		return frames.KindOf(f.Path)
	case "none":
		return ""
	}
	return f.Compression
}

// Terminator returns the text that follows each message.
func (f *File) Terminator() string { return map[string]string{"lf": "\n", "crlf": "\r\n"}[f.NewLine] }

// Kafka holds the keys of the Kafka writer.
type Kafka struct {
	Brokers        []string          `key:"brokers,short" doc:"HOST:PORT of one or more brokers."`
	Format         Format            `key:"format" doc:"How changes are spelled as messages."`
	Registry       *Registry         `key:"registry" doc:"The schema registry, for the format avro."`
	Topic          string            `key:"topic" shown:"the capture's name" doc:"The topic. Beside table-topic, it gets only the messages that are about no table."`
	TableTopic     string            `key:"table-topic" shown:"none; TOPIC.{owner}.{table} for debezium-native and avro" doc:"A topic for each table, such as cdc.{owner}.{table}. Rows without a tag are then keyed by primary key."`
	KeyRows        bool              `key:"key-rows" default:"true" doc:"Without table-topic, key each row that has no tag by its primary key, and insist on a topic of one partition that is not compacted. With false, any topic is taken, and a consumer must order the messages by c_scn and c_idx."`
	CreateTopics   NewTopics         `key:"create-topics" doc:"The creation of topics that are missing."`
	Truncates      string            `key:"truncates" enum:"ordered|gap|unordered" default:"ordered" doc:"A TRUNCATE of a table with a key, in debezium-native, avro or a table's own topic. ordered sends it, and needs a topic of one partition; gap stops the run until that gap is accepted; unordered sends it to one of several partitions."`
	Delivery       string            `key:"delivery" enum:"exactly-once|at-least-once" default:"exactly-once" doc:"exactly-once needs transactions. With at-least-once, messages may repeat after a crash."`
	StateTopic     string            `key:"state-topic" shown:"the transactional ID, then .state" doc:"The compacted topic for the position, and for the state if its type is kafka."`
	CommitInterval time.Duration     `key:"commit-interval" range:"0..1m" default:"100ms" doc:"The least time between two Kafka commits. On a backlog they come once a second."`
	MaxMessage     Size              `key:"max-message" range:"1MB..953MB" default:"100MB" doc:"The largest message."`
	Properties     map[string]Secret `key:"properties" doc:"Producer settings under librdkafka's names, such as security.protocol."`
}

// NeedsOrderedTopic reports whether the rows of all tables share a topic, which must then have one partition
// and no compaction. Their keys do not name the table, and a change of key is one message.
func (k *Kafka) NeedsOrderedTopic() bool {
	return k.KeyRows && k.TableTopic == "" && !k.Format.IsNative()
}

// Registry holds the keys of a schema registry.
type Registry struct {
	URLs        []string `key:"url,required,short" range:"1.." doc:"Where the registry answers, such as http://registry:8081. With several nodes, the next is tried when one fails."`
	User        string   `key:"user" doc:"The user, or API key, for basic authentication."`
	Password    Secret   `key:"password" doc:"That user's password, or API secret."`
	Token       Secret   `key:"token" doc:"A bearer token, in place of user and password."`
	CA          string   `key:"ca" shown:"the host's authorities" doc:"A PEM file with the authorities that the registry's certificate must come from."`
	Certificate string   `key:"certificate" doc:"A PEM file with a certificate, for a registry that asks its clients for one."`
	Key         string   `key:"key" shown:"in the certificate's file" doc:"Its private key, not encrypted."`
	Register    bool     `key:"register" default:"true" doc:"Register new schemas. Otherwise they are only looked up, and a missing one stops the run."`
}

// Values of Kafka.Truncates.
const (
	TruncatesOrdered   = "ordered"
	TruncatesGap       = "gap"
	TruncatesUnordered = "unordered"
)

// Values of Kafka.Delivery.
const (
	DeliveryExactlyOnce = "exactly-once"
	DeliveryAtLeastOnce = "at-least-once"
)

// NewTopics says how Kafka topics are created.
type NewTopics struct {
	Enabled    bool              `key:"enabled,short" shown:"true, unless key-rows is false and no key below is given" doc:"Create them. Otherwise that is left to the broker."`
	Partitions int32             `key:"partitions" range:"0..100000" shown:"1; 0 if key-rows is false" doc:"The number of partitions; 0 is the broker's default."`
	Replicas   int16             `key:"replication-factor" range:"1..1000" shown:"the broker's" doc:"The number of replicas."`
	Config     map[string]string `key:"config" doc:"Topic settings, such as cleanup.policy."`
}

// Values of Network.Client.
const (
	ClientAny      = "any"
	ClientDebezium = "debezium"
)

// Network holds the keys of the network and ZeroMQ writers.
type Network struct {
	Listen         string `key:"listen,required,short" doc:"HOST:PORT for network; tcp://HOST:PORT or ipc://PATH for zeromq."`
	Format         Format `key:"format" doc:"How changes are spelled as messages."`
	Client         string `key:"client" enum:"any|debezium" shown:"debezium for the format debezium-adapter, else any" doc:"debezium refuses the settings that Debezium's adapter would fail on or misread."`
	TLS            TLS    `key:"tls" doc:"Encrypts the connections. ZeroMQ has no TLS."`
	AllowPlaintext bool   `key:"allow-plaintext" default:"false" doc:"Listen beyond loopback without TLS. Anyone who reaches the port can then read the changes, and confirm them."`
}

// TLS names PEM files. Certificate is empty when TLS is off.
type TLS struct {
	Certificate string `key:"certificate,required,short" range:"1.." doc:"The server's certificate, followed by any intermediate ones."`
	Key         string `key:"key" shown:"in the certificate's file" doc:"Its private key, not encrypted."`
	ClientCA    string `key:"client-ca" shown:"any client is served" doc:"Serve only clients with a certificate from one of these authorities."`
}

// Discard holds the keys of the writer that drops its messages.
type Discard struct {
	Format Format `key:"format,short" doc:"How changes are spelled as messages."`
}
