package preflight

import (
	"context"
	"errors"
	"fmt"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/target/postgres"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
	"redoflow/internal/words"
)

// startOf describes the next start to the target with an index.
func (c *checker) startOf(index int) reconcile.Start {
	from := c.resumed
	if from == nil {
		from = &checkpoint.Checkpoint{Copies: checkpoint.Copies{Initial: c.cfg.CopiesAtFirstStart(false)}}
	}
	return wiring.StartOf(c.cfg, vfs.OS, from, c.containers, index)
}

func (c *checker) checkPostgres(ctx context.Context, s *Step, setup wiring.TargetSetup, index int) {
	tables := view.TablesOf(c.containers, index)
	plan, err := postgres.MakePlan(ctx, setup.PostgresOptions(), c.startOf(index), tables)
	s.Summary = "PostgreSQL"
	if !s.fail(err, "") {
		s.Summary = fmt.Sprintf("PostgreSQL %s, %s to create", plan.Server, words.Count(plan.NewTables, "table"))
		plan.Warnings = append(plan.Warnings, plan.Cautions...)
		if scn := max(plan.Position.SCN, plan.Position.Complete); scn != 0 {
			s.Summary += fmt.Sprintf(", applied up to SCN %v", scn)
		}
		s.fail(postgres.New(setup.PostgresOptions()).CheckPosition(c.savedOf(setup.Target.Name), plan.Position, plan.HasPosition), "")
	}
	s.Findings = append(s.Findings, setup.PostgresFindings(plan, tables)...)
}

// Prepared is what a target is given at a start.
type Prepared struct {
	Start  reconcile.Start
	Tables []*change.Table
}

// Tables returns, for each target, the tables with which a run would start. It changes nothing.
func Tables(ctx context.Context, cfg *config.Config) (byTarget []Prepared, err error) {
	c := newChecker(cfg)
	defer c.close()
	var step Step
	for _, check := range []func(context.Context, *Step){c.database, c.state, c.dictionary} {
		check(ctx, &step)
		if len(c.containers) > 0 || !step.Failed() {
			continue
		}
		for _, finding := range step.Findings {
			if finding.Fatal {
				err = errors.Join(err, fmt.Errorf("%s\n%s", finding.Message, finding.Remedy))
			}
		}
		return nil, err
	}
	for i := range cfg.Targets {
		byTarget = append(byTarget, Prepared{c.startOf(i), view.TablesOf(c.containers, i)})
	}
	return byTarget, nil
}
