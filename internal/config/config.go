// Package config is the model of a configuration: plain structs, whose tags name the keys of the YAML file.
//
// Package configfile loads one, package yamlfile reads and writes that file, package validate holds the rules
// between keys, and package keys explains the tags.
// After a change of a key, write the JSON Schema and the reference again:
//
//	go test ./internal/config/yamlfile -run Generated -update
package config

import (
	"time"

	"redoflow/internal/oracle"
)

// Config is a whole configuration. Relative paths in it start at the working directory.
type Config struct {
	Name   string `key:"name,required" range:"1.." doc:"The capture's name in the state folder, in Kafka and for network clients. Keep it once there is state."`
	State  State  `key:"state" doc:"Where and how often the position and the dictionary are saved."`
	Source Source `key:"source,required" doc:"Where the redo comes from, and where to start."`
	// Selection is the default of targets that list no tables. Its masks, drops and exclusions hold for all.
	Selection `key:",inline"`
	Targets   []Target `key:"targets,required" range:"1..64" doc:"Where the changes go."`

	Snapshot Snapshot `key:"snapshot" doc:"Copying the existing rows of tables, and healing gaps."`

	OnGap          string        `key:"on-gap" enum:"stop|report" default:"stop" doc:"What a change that cannot be delivered or healed does, such as a NOLOGGING load, an exchanged partition or an undecodable transaction: stop the run, or be reported as a gap."`
	AcceptGaps     []AcceptedGap `key:"accept-gaps" doc:"Gaps that do not stop the run. They are still logged, counted and listed by status."`
	SkipXIDs       []oracle.XID  `key:"skip-xid" doc:"Transactions to leave out."`
	SendIncomplete bool          `key:"send-incomplete" default:"false" doc:"Send what there is of a transaction whose beginning was not read."`
	MaxTransaction Size          `key:"max-transaction" shown:"no limit" doc:"A larger transaction is not delivered, and on-gap applies."`

	Workers int     `key:"workers" range:"0..1024" shown:"one for each core" doc:"Threads for decoding. The output does not depend on their number."`
	Memory  Memory  `key:"memory" doc:"One budget covers read buffers, open transactions, LOBs and output."`
	Metrics Metrics `key:"metrics" doc:"The monitoring endpoint."`
	Log     Log     `key:"log" doc:"What goes to stderr."`
	Debug   Debug   `key:"debug" doc:"Dumps, and reasons to stop cleanly."`

	// Path is the file that it was loaded from, if any.
	Path string
	// Imported says that the file has another program's keys, and not those that messages name.
	Imported bool
	// Predecessor finds what another program has left for a first run. It may be nil.
	Predecessor Predecessor
}

// Values of Config.OnGap.
const (
	OnGapStop   = "stop"
	OnGapReport = "report"
)

// AcceptedGap is one entry of Config.AcceptGaps.
type AcceptedGap struct {
	Kind    string     `key:"kind,required,short" enum:"incomplete-transaction|rows-not-logged|lob-changed|out-of-order|undecodable|value-unavailable" doc:"The kind that the error names. undecodable covers only changes that name no transaction, such as a NOLOGGING load; a transaction is left out with skip-xid."`
	Table   string     `key:"table" shown:"any" doc:"OWNER.NAME, exactly as the error names it."`
	Through oracle.SCN `key:"through-scn" range:"1.." shown:"no end" doc:"The SCN of the last gap that is accepted."`
}

// Values of State.Type.
const (
	StateDisk  = "disk"
	StateKafka = "kafka"
)

// State says where and when checkpoints are saved.
type State struct {
	Path            string        `key:"path,short" range:"1.." default:"checkpoint" doc:"The folder for checkpoints and the dictionary."`
	Type            string        `key:"type" enum:"disk|kafka" default:"disk" doc:"kafka keeps the state in the Kafka target's state-topic, so that another host can take over; path is then its cache."`
	Interval        time.Duration `key:"interval" default:"10m" doc:"Save a checkpoint after this long; 0 turns this trigger off."`
	IntervalSize    Size          `key:"interval-size" default:"500MB" doc:"Save a checkpoint after this much redo; 0 turns this trigger off."`
	KeepCheckpoints int64         `key:"keep-checkpoints" default:"100" doc:"How many checkpoints are kept; 0 keeps all."`
	StopTimeout     time.Duration `key:"stop-timeout" range:"1s..24h" default:"20s" doc:"How long a stop may take to deliver what is under way and save its checkpoint. Past that, the run ends with exit code 1."`
}

// Memory is the memory budget.
type Memory struct {
	Max      Size   `key:"max,short" range:"32MB.." default:"2GB" doc:"The budget."`
	Min      Size   `key:"min" range:"32MB.." default:"32MB" doc:"Memory that is kept for reuse when it falls idle. At most max."`
	Swap     Size   `key:"swap" shown:"3/4 of max" doc:"Past this much, open transactions move to disk. At most max less 4MB; 0 keeps them in memory."`
	SwapPath string `key:"swap-path" default:"." doc:"The folder for transactions that moved to disk."`
}

// Values of Metrics.Tables.
const (
	CountNoTables       = "none"
	CountCapturedTables = "captured"
	CountSystemTables   = "system"
	CountAllTables      = "all"
)

// Metrics is the monitoring endpoint.
type Metrics struct {
	Listen     string        `key:"listen,short" shown:"off" doc:"The HOST:PORT at which metrics and health are served."`
	Tables     string        `key:"tables" enum:"none|captured|system|all" default:"none" doc:"Which tables get counters of their own: none, the captured ones, the dictionary's, or both."`
	StallAfter time.Duration `key:"stall-after" range:"1s.." default:"1m" doc:"How long capture may wait for a target, a client or redo that it cannot read, before it reports a stall."`
}

// Values of Log.Level.
const (
	LogSilent   = "silent"
	LogErrors   = "error"
	LogWarnings = "warning"
	LogInfo     = "info"
	LogDebug    = "debug"
)

// LogJSON is the Log.Format that asks for JSON lines.
const LogJSON = "json"

// Log says what is logged, and how.
type Log struct {
	Level    string         `key:"level,short" enum:"silent|error|warning|info|debug" default:"info" doc:"The least that is logged."`
	Format   string         `key:"format" enum:"text|json" default:"text" doc:"How log lines are written."`
	Timezone *time.Location `key:"timezone" shown:"this host's" doc:"The zone of the times in the log."`
}

// Values of Debug.Dump.
const (
	DumpOff       = "off"
	DumpOutline   = "outline"
	DumpStructure = "structure"
	DumpValues    = "values"
)

// Debug holds aids to diagnosis. A count of 0 never stops the run.
type Debug struct {
	Dump             string       `key:"dump" enum:"off|outline|structure|values" default:"off" doc:"Write the records of each log, as text, to a file in dump-path. values adds their bytes."`
	DumpPath         string       `key:"dump-path" default:"." doc:"The folder for dumps."`
	DumpXIDs         []oracle.XID `key:"dump-xid" doc:"Transactions whose records are logged."`
	StopLogSwitches  uint64       `key:"stop-log-switches" shown:"never" doc:"Stop after this many log switches."`
	StopLogWrites    uint64       `key:"stop-log-writes" shown:"never" doc:"Stop after this many log writes (LWNs)."`
	StopTransactions uint64       `key:"stop-transactions" shown:"never" doc:"Stop after this many transactions."`
	StopTable        *TableName   `key:"stop-table" shown:"never" doc:"Stop once a change to this table commits."`
}

// Predecessor is a program whose capture a first run carries on.
type Predecessor interface {
	// Handover returns where that program stopped the capture of a name, or nil if the state folder does not say.
	Handover(stateDir, name string) (*Handover, error)
	// HasSent is that of pipeline.Predecessor.
	HasSent(handover, begin, logWrite oracle.SCN, threads int, commitsLater func(begin oracle.SCN) bool) bool
	// BaseDictionary returns the path of a dictionary of the SYS tables alone, from which adaptive mode can
	// start. release is Oracle's major version, or 0 if that is not known.
	BaseDictionary(release int) (string, error)
}

// Handover is the last message that a Predecessor's receiver had confirmed.
type Handover struct {
	// Program names the Predecessor, and Path the file that says this.
	Program, Path string
	// SCN is a transaction's begin or a log write's SCN, and Index counts its messages from 0.
	SCN       oracle.SCN
	Index     uint64
	Resetlogs uint32 // 0 if it is not known
}
