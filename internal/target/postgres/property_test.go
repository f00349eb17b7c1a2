package postgres_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"

	"redoflow/internal/message"
	"redoflow/internal/target"
	"redoflow/internal/target/postgres"
	"redoflow/internal/wiring"
)

var seeds = flag.Int("seeds", 4, "the number of random histories")

// failing ends a run after some writes, in one of two ways.
type failing struct {
	*postgres.Target
	writesLeft int
	// disconnect, if set, is called in place of a failure.
	disconnect func()
}

var errKilled = errors.New("killed")

func (f *failing) Write(ctx context.Context, batch target.Batch) (message.Position, error) {
	if f.writesLeft--; f.writesLeft == 0 && f.disconnect != nil {
		f.disconnect()
	} else if f.writesLeft == 0 {
		return message.Position{}, errKilled
	}
	return f.Target.Write(ctx, batch)
}

func TestRandomHistoriesEndWithTheModelsTables(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := newModel(newRig(t), seed)
			m.Start()
			if seed%2 == 1 {
				m.inSmallParts()
			}
			m.env.BuildTarget = func(setup wiring.TargetSetup, ctx context.Context) (target.Target, error) {
				built, err := setup.Build(ctx)
				f := &failing{Target: built.(*postgres.Target), writesLeft: m.random.IntN(40)}
				if m.random.IntN(2) == 0 {
					f.disconnect = func() {
						m.pg.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
							WHERE datname = current_database() AND application_name = 'redoflow'`)
					}
				}
				return f, err
			}
			for range 5 {
				for range 30 {
					m.step()
				}
				if m.random.IntN(3) == 0 {
					m.newState() // as if no checkpoint had been saved
				}
				err := m.try()
				for errors.Is(err, errKilled) {
					err = m.try()
				}
				m.must(err)
				m.check()
				m.addUniqueIndexes()
			}
		})
	}
}
