package config

import (
	"fmt"
	"math"
	"redoflow/internal/oracle"
	"time"
)

// Values of Snapshot.Copy.
const (
	CopyAuto   = "auto"
	CopyAlways = "always"
	CopyNever  = "never"
)

// Snapshot says when the rows of tables are read over the online reader's connection.
type Snapshot struct {
	Copy          string `key:"copy,short" enum:"auto|always|never" default:"auto" doc:"Copy the existing rows at the first start, for an added target, and of a table that is added to the filter. auto leaves out a first start whose start point is given, or chosen by a client. With never, only 'redoflow snapshot' copies."`
	Heal          bool   `key:"heal" shown:"true, unless copy is never" doc:"Read from the table what redo does not give, such as a NOLOGGING load, and go on."`
	LostLogWait   Wait   `key:"lost-log-wait" shown:"15m, or none for a log that the database has deleted without a backup" doc:"How long a lost log may take to be restored: a duration from 100ms to 720h, or forever. After that a run that heals goes past it, and every table is truncated at the targets and copied again."`
	Sessions      int    `key:"sessions" range:"1..64" default:"4" doc:"How many chunks are read at once."`
	RowsPerSecond int64  `key:"rows-per-second" shown:"no limit" doc:"The most that all sessions together read."`
	Server        string `key:"server,login" shown:"the source's" doc:"The connect string of an open standby that serves the reads."`
	Spool         Size   `key:"spool" range:"1MB.." default:"256MB" doc:"Rows wait in the state folder until they are delivered and a checkpoint has passed them. Past this size, reading pauses."`
}

// Wait is a duration, or Forever. It is 0 if it is not given.
type Wait time.Duration

// Forever is a Wait without an end.
const Forever Wait = math.MaxInt64

// UnmarshalText implements encoding.TextUnmarshaler.
func (w *Wait) UnmarshalText(text []byte) error {
	if string(text) == "forever" {
		*w = Forever
		return nil
	}
	duration, err := time.ParseDuration(string(text))
	if err != nil || duration < 100*time.Millisecond || duration > 720*time.Hour {
		return fmt.Errorf("%.40q is no wait; write a duration from 100ms to 720h, such as 30m, or forever", text)
	}
	*w = Wait(duration)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (w Wait) MarshalText() ([]byte, error) {
	if w == Forever {
		return []byte("forever"), nil
	}
	return []byte(time.Duration(w).String()), nil
}

// ReadsTables reports whether a run queries users' tables without being asked to.
func (c *Config) ReadsTables() bool {
	return c.CanReadTables() && (c.Snapshot.Heal || c.Snapshot.Copy != CopyNever)
}

// CopiesNewTables reports whether a table's rows are copied when it, or a target, is added.
func (c *Config) CopiesNewTables() bool { return c.CanReadTables() && c.Snapshot.Copy != CopyNever }

// CanReadTables reports whether a run has the connection and the dictionary for that.
func (c *Config) CanReadTables() bool { return c.Source.Reader == ReaderOnline && !c.Source.Schemaless }

// CopiesAtFirstStart reports whether a first run copies every table. chosen says that a target, a client or
// a predecessor has given the start point. Whoever gives one has the rows as of then.
func (c *Config) CopiesAtFirstStart(chosen bool) bool {
	s := &c.Source
	chosen = chosen || s.StartSCN != oracle.NoSCN || s.StartSequence != 0 || s.StartTime != "" || s.StartAgo != 0
	return c.CanReadTables() && (c.Snapshot.Copy == CopyAlways || c.Snapshot.Copy == CopyAuto && !chosen && !c.Targets[0].ServesClient())
}
