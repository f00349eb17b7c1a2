package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"redoflow/internal/config"
	"redoflow/internal/config/yamlfile"
	"redoflow/internal/preflight"
	"redoflow/internal/target/postgres"
	"redoflow/internal/wiring"
)

// printDDL is --dry-run. It prints what a run would create in each replica, and fails where a run would.
func printDDL(cmd *cobra.Command, cfg *config.Config) error {
	if !slices.ContainsFunc(cfg.Targets, func(t config.Target) bool { return t.Postgres != nil }) {
		return usageError(errors.New("--dry-run prints the DDL of a PostgreSQL replica, and the configuration has none"))
	}
	prepared, err := preflight.Tables(cmd.Context(), cfg)
	if err != nil {
		return err
	}
	var faults []error
	for i := range cfg.Targets {
		t := &cfg.Targets[i]
		if t.Postgres == nil {
			continue
		}
		options := wiring.TargetSetup{Config: cfg, Target: t}.PostgresOptions()
		plan, err := postgres.MakePlan(cmd.Context(), options, prepared[i].Start, prepared[i].Tables)
		if err != nil {
			return err
		}
		script := ""
		if len(cfg.Targets) > 1 {
			script = fmt.Sprintf("-- target %q\n", t.Name)
		}
		for _, change := range plan.Changes {
			script += "-- " + printable(change) + "\n"
		}
		if len(plan.Statements) == 0 {
			script += "-- There is nothing to create.\n"
		}
		for _, statement := range plan.Statements {
			script += statement + ";\n\n"
		}
		if _, err := fmt.Fprint(cmd.OutOrStdout(), script); err != nil {
			return quietOnClosedPipe(err)
		}
		for _, warning := range plan.Warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
		}
		faults = append(faults, plan.Faults...)
	}
	return errors.Join(faults...)
}

var (
	urlWithPassword = regexp.MustCompile(`://[^/]*:[^/]*@|password\s*=`)
	wholeVariable   = regexp.MustCompile(`^\$\{\w+\}$`)
)

// postgresVariable holds the URL of a configuration that is printed, and so has no file beside it.
const postgresVariable = "REDOFLOW_POSTGRES"

// postgresInit is the part of init that is about a replica.
type postgresInit struct {
	// PostgresURL is the YAML for the replica's URL.
	PostgresURL string

	postgres string
	dryRun   bool
	// urlFile gets a URL that has a password, which the configuration must not hold.
	urlFile string
}

// completePostgres decides where the URL goes. file is the configuration's.
func (o *postgresInit) completePostgres(file string) error {
	if wholeVariable.MatchString(o.postgres) {
		o.PostgresURL = o.postgres
		return nil
	}
	if _, err := postgres.ParseURL(o.postgres); err != nil {
		return fmt.Errorf("--postgres: %w", err)
	}
	switch {
	case !urlWithPassword.MatchString(o.postgres):
		o.PostgresURL = yamlfile.Text(o.postgres).String()
	case file == "-":
		o.PostgresURL = "${" + postgresVariable + "}"
	default:
		o.urlFile = strings.TrimSuffix(file, filepath.Ext(file)) + ".postgres-url"
		o.PostgresURL = "{file: " + yamlfile.Text(o.urlFile).String() + "}"
	}
	return nil
}

// saveURL writes the URL to a file that only its owner can read, if it has a password.
func (o *postgresInit) saveURL(cmd *cobra.Command) error {
	if o.urlFile == "" {
		return nil
	}
	if err := writeSecret(o.urlFile, o.postgres); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "The PostgreSQL URL has a password, so it is in %s, which only you can read.\n", o.urlFile)
	return nil
}

// printDDLOf is init --dry-run, for the text that init would write.
func (o *initOptions) printDDLOf(cmd *cobra.Command) error {
	if !wholeVariable.MatchString(o.postgres) {
		o.PostgresURL = yamlfile.Text(o.postgres).String()
	}
	text, err := o.render()
	if err != nil {
		return usageError(err)
	}
	cfg, _, err := yamlfile.Loader{}.Parse(o.file, text)
	if err != nil {
		return usageError(err)
	}
	return printDDL(cmd, cfg)
}
