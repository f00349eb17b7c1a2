package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/metrics"
	"redoflow/internal/source"
	"redoflow/internal/source/fileset"
	"redoflow/internal/source/follow"
	"redoflow/internal/startpoint"
	"redoflow/internal/wiring"
	"redoflow/internal/words"
)

// logPatience bounds the wait for a thread's first redo, which on a quiet database never comes.
const logPatience = 3 * time.Second

// searchPatience bounds the search for a first log, for which a run waits for ever. Tests shorten it.
var searchPatience = 15 * time.Second

const logsRemedy = "Check that this host sees the logs, and may read them, at the paths that the database knows or those of path-mapping."

// logs reads the first redo of each thread from where a run would start.
func (c *checker) logs(ctx context.Context, s *Step) {
	if c.blocked {
		s.skip("the start cannot be worked out until the errors above are mended")
		return
	}
	if s.fail(wiring.RefusalOfASM(ctx, c.cfg), "") {
		return
	}
	search := ctx
	if c.cfg.Source.Reader != config.ReaderBatch {
		// Working out the start loads the dictionary again, at most twice.
		var cancel context.CancelFunc
		search, cancel = context.WithTimeout(ctx, searchPatience+3*c.loadTime)
		defer cancel()
	}
	logs, threads, err := c.openLogs(search, s)
	if s.fail(err, logsRemedy) {
		return
	}
	defer logs.Close()
	if files, fixed := logs.(*fileset.Set); fixed {
		s.Summary = words.Count(len(files.Logs()), "log") + "; "
		unevenEnds(s, files.Logs(), threads)
	}
	for _, thread := range threads {
		findHoles(search, s, logs, source.Position{Thread: thread.Thread, Sequence: thread.Sequence})
	}
	if c.resumed != nil {
		c.addedThreads(search, s, logs)
		c.foreseeLostLog(search, s, logs)
	}
	if len(threads) == 0 {
		s.add(true, "no log was found", logsRemedy)
	}
	var read []string
	for _, thread := range threads {
		if log := firstRedo(ctx, s, logs, source.Position{Thread: thread.Thread, Sequence: thread.Sequence, Block: thread.Block}); log != nil {
			read = append(read, fmt.Sprintf("thread %d starts in %s", thread.Thread, log.Name))
		}
	}
	s.Summary = strings.TrimSuffix(s.Summary+strings.Join(read, "; "), "; ")
}

// openLogs returns the source, and where a run would start in it.
func (c *checker) openLogs(ctx context.Context, s *Step) (source.Source, []checkpoint.Thread, error) {
	if c.resumed != nil {
		var db dict.Database
		if len(c.containers) > 0 {
			db = c.containers[0].Dictionary.Database()
		}
		db.Resetlogs = cmp.Or(c.resumed.Resetlogs, db.Resetlogs)
		logs, err := wiring.OpenLogs(ctx, c.readOnly, db, c.log)
		return logs, cmp.Or(c.readFrom, c.resumed).Threads, err
	}
	warnings := new(warningRecorder)
	finder := startpoint.Finder{Config: c.readOnly, Log: slog.New(warnings), Metrics: new(metrics.Run)}
	first, err := finder.FindConfigured(ctx)
	for _, warning := range warnings.list() {
		s.add(false, warning, "")
	}
	if err != nil {
		return nil, nil, err
	}
	return first.Source, first.Checkpoint.Threads, nil
}

// warningRecorder keeps the warnings that a run would log, but for those with a remedy: they are
// findings, which the steps before have reported.
type warningRecorder struct {
	mu       sync.Mutex
	warnings []string
}

func (w *warningRecorder) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (w *warningRecorder) WithAttrs([]slog.Attr) slog.Handler { return w }
func (w *warningRecorder) WithGroup(string) slog.Handler      { return w }

func (w *warningRecorder) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	for attr := range record.Attrs {
		if attr.Key == "remedy" {
			return nil
		}
		text += ", " + attr.String()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.warnings = append(w.warnings, text)
	return nil
}

func (w *warningRecorder) list() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.warnings)
}

// findHoles looks for missing logs after a position, which a run would meet only when it got there.
func findHoles(ctx context.Context, s *Step, logs source.Source, from source.Position) {
	for log := logs.OldestFrom(ctx, from); log != nil; {
		next := logs.OldestFrom(ctx, source.Position{Thread: log.Thread, Sequence: log.Sequence + 1})
		if next != nil && next.Sequence > log.Sequence+1 && ctx.Err() == nil {
			s.add(true, fmt.Sprintf("thread %d has no log between sequences %d and %d", log.Thread, log.Sequence, next.Sequence),
				"Restore the missing logs from another archive destination or a backup. "+source.SkipRemedy)
		}
		log = next
	}
}

// foreseeLostLog says what a run that heals would do about the first missing log of each thread.
func (c *checker) foreseeLostLog(ctx context.Context, s *Step, logs source.Source) {
	for _, thread := range c.resumed.Threads {
		at := source.Position{Thread: thread.Thread, Sequence: thread.Sequence}
		log := logs.OldestFrom(ctx, at)
		for ; log != nil && log.Sequence == at.Sequence; log = logs.OldestFrom(ctx, at) {
			at.Sequence++
		}
		if log != nil {
			c.addOutlook(ctx, s, logs, at)
		}
	}
}

// addOutlook says what a run that heals would do about a missing log.
func (c *checker) addOutlook(ctx context.Context, s *Step, logs source.Source, at source.Position) {
	policy := wiring.LostLogPolicy(c.cfg)
	if follower, follows := logs.(*follow.Follower); follows && policy.Wait != 0 {
		outlook := policy.Outlook(ctx, follower, at, c.containers)
		s.add(false, outlook.Words("within "+outlook.Wait.String()+" of a run's coming to it"), outlook.Remedy())
	}
}

// unevenEnds looks for a thread of a batch whose logs end before those of another.
func unevenEnds(s *Step, logs []*source.Log, starts []checkpoint.Thread) {
	latest := slices.MaxFunc(logs, func(a, b *source.Log) int { return cmp.Compare(a.NextSCN, b.NextSCN) })
	for _, thread := range starts {
		end, ended := max(thread.Next, thread.SCN), thread.Ended
		for _, log := range logs {
			if log.Thread == thread.Thread && log.Sequence >= thread.Sequence {
				end, ended = log.NextSCN, log.EndsThread()
			}
		}
		if !ended && end < latest.NextSCN && thread.Thread != latest.Thread {
			s.add(end < latest.FirstSCN,
				fmt.Sprintf("the logs of thread %d end at SCN %v, before %s does, and a run stops at any commit beyond that",
					thread.Thread, end, latest.Name),
				"Give the logs of every thread up to the same time, or let a later run with more logs send the rest.")
		}
	}
}

// addedThreads looks for missing logs of the threads that the saved state does not have yet.
func (c *checker) addedThreads(ctx context.Context, s *Step, logs source.Source) {
	found, err := logs.Threads(ctx)
	if s.fail(err, logsRemedy) {
		return
	}
	threads := map[uint16]bool{}
	for _, oldest := range found {
		threads[oldest.Thread] = false
	}
	for _, at := range c.resumed.Threads {
		if log := logs.OldestFrom(ctx, source.Position{Thread: at.Thread, Sequence: at.Sequence}); log != nil {
			for _, thread := range log.Enabled.Threads() {
				threads[thread] = true
			}
		}
	}
	for _, at := range c.resumed.Threads {
		delete(threads, at.Thread)
	}
	for _, thread := range slices.Sorted(maps.Keys(threads)) {
		if _, err := logs.Join(ctx, thread, c.resumed.NeededSCN(), threads[thread]); !errors.Is(err, source.ErrThreadClosed) {
			s.fail(err, "Restore the missing logs. "+source.SkipRemedy)
			if hole, ok := errors.AsType[*source.Hole](err); ok {
				if at, known := hole.LastMissing(); known {
					c.addOutlook(ctx, s, logs, at)
				}
			}
		}
	}
}

// firstRedo returns the log at a position, or nil if nothing could be read from it.
func firstRedo(ctx context.Context, s *Step, logs source.Source, at source.Position) *source.Log {
	search, stop := context.WithTimeout(ctx, searchPatience+logPatience)
	defer stop()
	stream, err := logs.Open(search, at)
	if s.fail(err, logsRemedy) {
		return nil
	}
	defer stream.Close()
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	batch, err := stream.Next(ctx, make([]byte, 0, 1<<20))
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		message, stalled := fmt.Sprintf("thread %d has no redo in sequence %d yet", at.Thread, at.Sequence), false
		remedy := logsRemedy
		if follower, ok := logs.(interface{ Waits() []follow.Wait }); ok {
			for _, wait := range follower.Waits() {
				if wait.At.Thread == at.Thread {
					message, stalled = wait.String(), wait.Stalled
					if wait.Missing {
						remedy = "Restore the log, if it has been deleted. " + logsRemedy + " " + source.SkipRemedy
					}
				}
			}
		}
		s.add(stalled, message, remedy)
	case !errors.Is(err, io.EOF) && !errors.Is(err, source.ErrThreadClosed):
		s.fail(err, logsRemedy)
	}
	return batch.Log
}
