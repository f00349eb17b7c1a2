package pipeline_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/pipeline"
	"redoflow/internal/synth"
	"redoflow/internal/target"
)

// unmarkable fails at each checkpoint, so all that a run writes lies past its first.
type unmarkable struct{ target.Target }

var errNoMark = errors.New("no mark")

func (unmarkable) Mark(context.Context) (json.RawMessage, error) { return nil, errNoMark }

func TestAGapInOutputThatIsPassedOverStaysRecorded(t *testing.T) {
	s := newShop(t, synth.Options{}, synth.TableSpec{})
	s.Start()
	s.commitRow(1)
	s.commitRow(2)
	large := s.Session()
	for id := range 100 {
		large.Insert(s.item, 100+id, strings.Repeat("x", 100))
	}
	large.Commit()
	s.commitRow(3)
	db := s.close(t)

	limited := func(cfg *config.Config) { cfg.MaxTransaction, cfg.OnGap = 4*config.KB, config.OnGapReport }
	for name, settings := range map[string]func(*config.Config){"limit kept": limited, "limit lifted": nil} {
		t.Run(name, func(t *testing.T) {
			r := newRestartable(t, db, nil)
			r.capture(limited, func(o *pipeline.Options) { o.Stop.Transactions = 1 }).wantIDs(t, "1")
			failed := r.capture(limited, func(o *pipeline.Options) { o.Targets[0].Target = unmarkable{o.Targets[0].Target} })
			if failed.wantIDs(t, "1 2 3"); !errors.Is(failed.err, errNoMark) {
				t.Fatalf("got %v", failed.err)
			}
			got := r.capture(settings, nil)
			got.wantIDs(t, "1 2 3")
			got.wantLogged(t, "larger than max-transaction, 4KB")
			for range 2 {
				var saved *checkpoint.Checkpoint
				r.capture(settings, func(o *pipeline.Options) { saved = o.From })
				if saved.GapCount != 1 || saved.Gaps[0].Kind != change.GapUndecodable {
					t.Fatalf("the checkpoint has %d gaps: %v", saved.GapCount, saved.Gaps)
				}
			}
		})
	}
}
