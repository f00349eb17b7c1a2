package messages_test

import (
	"context"
	"reflect"
	"testing"

	"redoflow/internal/change"
	"redoflow/internal/compat/olr/olrjson"
	"redoflow/internal/format"
	"redoflow/internal/message"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
	"redoflow/internal/target"
	"redoflow/internal/target/messages"
	"redoflow/internal/target/targettest"
)

// recorder is a sink that has some transactions, and lists the positions of what else it is sent.
type recorder struct {
	sink.Sink
	delivered message.Delivered
	positions []message.Position
}

func (r *recorder) Open(context.Context, target.Saved) (target.Start, error) {
	return target.Start{Delivered: r.delivered.Clone()}, nil
}

func (r *recorder) Write(_ context.Context, batch *message.Batch) error {
	for _, m := range batch.Messages {
		r.positions = append(r.positions, m.Position)
	}
	for _, commit := range batch.Commits {
		r.delivered.Add(commit)
	}
	return nil
}

func (r *recorder) Durable() message.Position { return message.Position{} }

// The format has no commit message, and each event is written alone, so a commit comes in a batch without a message.
func TestDeliveredTransactionsAreNumberedAndNotSent(t *testing.T) {
	const scn = 5
	first, second := oracle.XID{Segment: 1, Sequence: 1}, oracle.XID{Segment: 1, Sequence: 2}
	chunk := func(number uint32) oracle.XID { return oracle.XID{Segment: change.CopySegment, Sequence: number} }
	to := &recorder{delivered: message.Delivered{SCN: scn, XIDs: []oracle.XID{first}, LastChunk: 7}}
	options := olrjson.Readable()
	options.Message |= olrjson.NoBegin | olrjson.NoCommit
	newFormat := func(*change.Database, []*change.Table) (format.Format, error) { return olrjson.New(options) }
	tested := &messages.Target{Sink: to, NewFormat: newFormat, Metrics: new(metrics.Run)}
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	table := targettest.Table
	must(tested.Open(t.Context(), target.Saved{}))
	must(nil, tested.Prepare(t.Context(), []*change.Database{table.Database}, []*change.Table{table}))

	batch := tested.NewBatch(nil)
	for _, xid := range []oracle.XID{chunk(6), first, second, chunk(8)} {
		tx := &change.Transaction{Database: table.Database, XID: xid, CommitSCN: scn}
		must(batch.Add(&change.Event{Op: change.Insert, Tx: tx, Table: table, Place: &change.Place{SCN: scn}}))
		must(tested.Write(t.Context(), batch))
		must(batch.Add(&change.Event{Op: change.Commit, Tx: tx, Place: &change.Place{SCN: scn, Events: 1}}))
		must(tested.Write(t.Context(), batch))
	}

	if want := []message.Position{{SCN: scn, Index: 3}, {SCN: scn, Index: 4}}; !reflect.DeepEqual(to.positions, want) {
		t.Errorf("it has sent %v, want %v", to.positions, want)
	}
	if want := (message.Delivered{SCN: scn, XIDs: []oracle.XID{first, second}, LastChunk: 8}); !reflect.DeepEqual(to.delivered, want) {
		t.Errorf("the sink has %+v, want %+v", to.delivered, want)
	}
}
