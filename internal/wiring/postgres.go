package wiring

import (
	"context"
	"slices"
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/memory"
	"redoflow/internal/target"
	"redoflow/internal/target/postgres"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgvalue"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/view"
)

var postgresKind = kind{
	build: func(_ context.Context, s TargetSetup) (target.Target, error) {
		return postgres.New(s.PostgresOptions()), nil
	},
	adjustView: func(_ *config.Target, o *view.Options) { o.Events = postgres.Events },
	review: func(ctx context.Context, s TargetSetup, tables []*change.Table) ([]dict.Finding, error) {
		plan, err := postgres.MakePlan(ctx, s.PostgresOptions(), reconcile.Start{}, tables)
		return s.PostgresFindings(plan, tables), err
	},
	gathers: true,
}

// PostgresOptions returns the settings of a replica.
func (s TargetSetup) PostgresOptions() postgres.Options {
	// A larger group would be applied no faster, and would keep readers of the replica waiting longer.
	const largestGroup = 32 * memory.MB
	p := s.Target.Postgres
	return postgres.Options{
		URL: p.URL.Reveal(), Capture: s.Config.StateName(s.Target),
		Mapping: pgschema.Mapping{Names: p.Names, Types: p.Types},
		Values: pgvalue.Policy{
			RemoveNUL: p.OnNUL == config.PostgresRemove, ReplaceNUL: p.OnNUL == config.PostgresReplace,
			TruncateNanoseconds: p.OnNanoseconds == config.PostgresTruncate, ReplaceInvalid: p.OnInvalid == config.PostgresReplace,
		},
		NullUnavailable:    p.OnUnavailable == config.PostgresSetNull,
		StopAtConflict:     p.OnConflict == config.PostgresStop,
		CopiesAtFirstStart: s.Config.CopiesAtFirstStart(false),
		GroupBytes:         int(min(s.Budget.Gathered/4, largestGroup)),
		Log:                s.Log,
		Metrics:            s.Metrics,
		CanReadSource:      s.Config.CanReadTables(),
	}
}

// PostgresFindings returns the faults and warnings of a plan, which is nil if the server could not be asked,
// and finds the tables whose updates would not say which row they are of.
func (s TargetSetup) PostgresFindings(plan *postgres.Plan, tables []*change.Table) (findings []dict.Finding) {
	add := func(fatal bool, text string) {
		message, remedy, _ := strings.Cut(text, "\n")
		findings = append(findings, dict.Finding{Kind: FindingTarget, Fatal: fatal, Message: message, Remedy: remedy})
	}
	if plan != nil {
		for _, fault := range plan.Faults {
			add(true, fault.Error())
		}
		for _, warning := range slices.Concat(plan.Warnings, plan.Changes) {
			add(false, warning)
		}
	}
	for _, t := range tables {
		thenStart := " A first start needs a dictionary from after that.\nIf the capture has run before, that is not enough. " +
			postgres.RecopyRemedy(t.FullName())
		switch {
		case !s.Config.Source.Checks.SupplementalLogging || !hasRowsToSend(t):
		case len(t.Key) > 0 && !t.LogsKey:
			add(true, t.FullName()+": its updates lack the key by which the replica finds the row\n"+t.LogKeyStatement()+thenStart)
		case len(t.Key) == 0 && !t.LogsAll:
			add(true, t.FullName()+": it has no key, and its updates lack the values by which the replica finds the row\n"+
				t.LogAllStatement()+thenStart)
		}
	}
	return findings
}
