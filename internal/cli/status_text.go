package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/memory"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
)

func (r *statusReport) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Source:\t%s\nState:\t%s\n", r.Source, r.State)
	if r.Running {
		fmt.Fprintf(w, "Running:\t%s\n", strings.TrimSuffix("yes, "+r.Process, ", "))
	} else {
		fmt.Fprintln(w, "Running:\tno")
	}
	r.printActivity(w)
	if r.Read != nil {
		fmt.Fprintf(w, "Read to:\tSCN %v, written at %s\nLag:\t%s\n", r.Read.SCN, r.Read.Time.Format(time.RFC3339), spellSeconds(r.Read.LagSeconds))
	}
	if r.Activity != nil {
		fmt.Fprintf(w, "Rate:\t%s\n", spellRates(r.Activity.Rates))
	}
	if c := r.Checkpoint; c == nil {
		fmt.Fprintln(w, "Checkpoint:\tnone; the next run is a first start")
	} else {
		fmt.Fprintf(w, "Checkpoint:\tc_scn %v, c_idx %d, saved at %s; %d kept\n", c.SCN, c.Index, c.Saved.Format(time.RFC3339), c.Kept)
		r.printTargets(w)
		r.printCopies(w)
		r.printThreads(w)
		r.printOpen(w)
		r.printGaps(w)
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "\nwarning: %s\n", warning)
	}
	return w.Flush()
}

func (r *statusReport) printActivity(w io.Writer) {
	a := r.Activity
	if a == nil {
		return
	}
	text := a.Status
	if a.WaitingSeconds > 0 {
		text += " for " + spellSeconds(a.WaitingSeconds)
	}
	if a.Stalled {
		text = "STALLED: " + text
	}
	fmt.Fprintf(w, "Activity:\t%s\n", text)
	if a.Detail != "" {
		fmt.Fprintf(w, "Detail:\t%s\n", printable(a.Detail))
	}
}

func spellRates(rates metrics.Rates) string {
	return fmt.Sprintf("%.0f rows/s, %.1f MB/s", rates.RowsPerSecond, rates.RedoBytesPerSecond/1e6)
}

func (r *statusReport) printTargets(w io.Writer) {
	heading := "\nTargets:\n  NAME\tKIND\tAT THE CHECKPOINT"
	if r.Activity != nil {
		heading += "\tNOW"
	}
	fmt.Fprintln(w, heading)
	for _, t := range r.Targets {
		position := "none yet"
		if t.Saved {
			position = fmt.Sprintf("c_scn %v, c_idx %d", t.SCN, t.Index)
		}
		if t.Live != nil {
			position += "\t" + t.Live.String()
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\n", t.Name, cmp.Or(t.Kind, "no longer configured"), position)
	}
}

func (t *liveTargetStatus) String() string {
	text := fmt.Sprint("SCN ", t.WrittenSCN)
	switch {
	case t.BlockedSeconds > 0:
		return "BLOCKED for " + spellSeconds(t.BlockedSeconds)
	case t.WrittenSCN == 0:
		return "nothing sent"
	case t.DurableSCN == t.WrittenSCN:
		return text + ", durable"
	}
	return text
}

func (r *statusReport) printThreads(w io.Writer) {
	fmt.Fprintln(w, "\nLog sequences (those below KEEP FROM may be deleted):\n  THREAD\tREADING\tRESTART AT\tKEEP FROM")
	for _, t := range r.Threads {
		fmt.Fprintf(w, "  %d\t%d\t%d\t%d\n", t.Thread, t.Reading, t.Restart, t.KeepFrom)
	}
}

func (r *statusReport) printOpen(w io.Writer) {
	if r.OpenCount == 0 {
		fmt.Fprintln(w, "\nOpen transactions: none")
		return
	}
	fmt.Fprintf(w, "\nOpen transactions: %d, with %s of captured changes", r.OpenCount, spellBytes(r.OpenBytes))
	if len(r.Open) < r.OpenCount {
		fmt.Fprint(w, "; the oldest and the largest")
	}
	fmt.Fprintln(w, "\n  XID\tTHREAD\tBEGIN SCN\tAGE\tSIZE")
	for _, t := range r.Open {
		fmt.Fprintf(w, "  %v\t%d\t%v\t%s\t%s\n", t.XID, t.Thread, t.BeginSCN, spellSeconds(t.AgeSeconds), spellBytes(t.Bytes))
	}
}

func (r *statusReport) printGaps(w io.Writer) {
	const most = 10
	if r.GapCount == 0 {
		fmt.Fprintln(w, "\nGaps: none")
		return
	}
	fmt.Fprintf(w, "\nGaps: %d", r.GapCount)
	if r.GapCount > most {
		fmt.Fprint(w, "; the latest (--json lists more)")
	}
	fmt.Fprintln(w, "\n  SCN\tSTATE\tKIND\tXID\tTABLE\tREASON")
	for _, gap := range r.Gaps[max(0, len(r.Gaps)-most):] {
		if gap.State == change.GapHealing || gap.State == change.GapHealed {
			gap.Reason = gap.Cause()
		}
		xid := "-"
		if gap.XID != (oracle.XID{}) {
			xid = gap.XID.String()
		}
		fmt.Fprintf(w, "  %v\t%s\t%s\t%s\t%s\t%s\n", gap.SCN, gap.State, gap.Kind, xid, printable(gap.Scope()), printable(gap.Reason))
	}
}

func spellSeconds(n int64) string {
	const day = 24 * 60 * 60
	if n >= 2*day {
		return fmt.Sprintf("%d days", n/day)
	}
	return (time.Duration(n) * time.Second).String()
}

func spellBytes(n int64) string {
	switch {
	case n >= memory.MB:
		return fmt.Sprintf("%.1f MB", float64(n)/memory.MB)
	case n >= 1<<10:
		return fmt.Sprintf("%.1f KB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%d B", n)
}
