// Package metrics counts what a run does, and judges from that whether it is healthy.
package metrics

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Run holds the figures of a run. The stages add to it once a batch, never once a row. The zero Run
// is ready for use.
type Run struct {
	// Names is set before the run starts.
	Names Names

	// BytesRead is the redo taken from the source, and BytesParsed that which has been processed.
	BytesRead, BytesParsed atomic.Uint64
	// LWNs counts the log-writer batches after the start point, and EarlyLWNs those before it.
	LWNs, EarlyLWNs          atomic.Uint64
	OnlineLogs, ArchivedLogs Logs
	// SCN and RedoTime, in Unix seconds, are those of the last log-writer batch read. ReadLag is its
	// age in seconds when it was read.
	SCN               atomic.Uint64
	RedoTime, ReadLag atomic.Int64

	// Commits counts transactions that were delivered, and SkippedCommits those with nothing to deliver.
	Commits, SkippedCommits, Rollbacks atomic.Uint64
	Inserts, Updates, Deletes          atomic.Uint64
	// Rows has those too, and the rows that were decoded and left out.
	Rows Tally[Row]
	// DDLs counts the statements sent, by Oracle's command code.
	DDLs      Tally[uint16]
	Truncates atomic.Uint64
	// Filtered counts changes to objects that are not captured, and OtherContainer those of other PDBs.
	Filtered, OtherContainer atomic.Uint64
	// Gaps and GapKinds are added to by CountGap. GapsPassed also counts those that a replay has met again.
	Gaps, GapsPassed atomic.Uint64
	recentGaps       recentNames
	GapKinds         Tally[string]
	lastGap          atomic.Pointer[time.Time]
	InvalidTextBytes atomic.Uint64
	// InvalidValues counts the values that were sent as their stored bytes.
	InvalidValues atomic.Uint64

	Messages, BytesSent               atomic.Uint64
	MessagesConfirmed, BytesConfirmed atomic.Uint64
	// Checkpoints counts those saved, and Rewinds the new starts that the sink has asked for.
	Checkpoints, Rewinds atomic.Uint64

	OpenTransactions, TransactionBytes, SwappedBytes atomic.Int64
	// SpilledBytes is all that has been written to swap files.
	SpilledBytes atomic.Uint64

	// RowsCopied counts the rows that were read from tables and delivered. Copying is nil while none are.
	RowsCopied atomic.Uint64
	Copying    atomic.Pointer[Copying]

	Targets Targets
	// ReplicaConflicts counts the rows that a replica lacked, or had already, and that a change has put right.
	ReplicaConflicts atomic.Uint64

	// ReloadFailed says that the last reload left the file and the run at odds.
	ReloadFailed atomic.Bool
	Reloads      atomic.Uint64

	activity
}

// RowCount returns the number of rows delivered.
func (r *Run) RowCount() uint64 {
	return r.Inserts.Load() + r.Updates.Load() + r.Deletes.Load() + r.RowsCopied.Load()
}

// CountGap counts a gap that the run has just gone past, and reports whether it is new. identity tells it from
// other gaps, since a run that starts again from a checkpoint meets the latest ones again.
func (r *Run) CountGap(kind, identity string) (isNew bool) {
	r.GapsPassed.Add(1)
	if !r.recentGaps.add(identity) {
		return false
	}
	r.lastGap.Store(new(time.Now().UTC()))
	r.Gaps.Add(1)
	r.GapKinds.Add(kind, 1)
	return true
}

// recentNames remembers the latest names that were added.
type recentNames struct {
	mu    sync.Mutex
	names []string
}

// add reports whether a name is new.
func (r *recentNames) add(name string) bool {
	const most = 1000
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.names, name) {
		return false
	}
	r.names = append(r.names[max(0, len(r.names)+1-most):], name)
	return true
}

// LastGap returns when the latest new gap was counted, or the zero time.
func (r *Run) LastGap() time.Time {
	if at := r.lastGap.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// Names says which tables have counters of their own.
type Names struct{ Captured, System bool }

// Row is a kind of row change. Owner and Table are empty unless Names asks for them.
type Row struct {
	Owner, Table string
	Op           string // insert, update or delete
	Skipped      bool
}

// Logs counts the logs of one kind that have been read to their end.
type Logs struct {
	Count atomic.Uint64
	// Lag is the time, in seconds, from the end of the last one until it had been read.
	Lag atomic.Int64
}

// Finished notes a log that ended at that Unix time.
func (l *Logs) Finished(ended int64) {
	l.Lag.Store(time.Now().Unix() - ended)
	l.Count.Add(1)
}

// Tally is a set of counters, one for each key. It is safe for concurrent use.
type Tally[K comparable] struct {
	mu     sync.Mutex
	counts map[K]uint64
}

// Add adds n to the counter of key.
func (t *Tally[K]) Add(key K, n uint64) {
	if n == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[K]uint64{}
	}
	t.counts[key] += n
}

// Load returns a copy of the counters, with 0 for each of the given keys that has none yet.
func (t *Tally[K]) Load(always ...K) map[K]uint64 {
	counts := map[K]uint64{}
	for _, key := range always {
		counts[key] = 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(counts, t.counts)
	return counts
}
