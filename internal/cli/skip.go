package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"redoflow/internal/capture"
)

func init() { register(capturing, skipCommand) }

func skipCommand() *cobra.Command {
	var file configFlag
	var opts capture.SkipOptions
	cmd := &cobra.Command{
		Use:   "skip [-f CONFIG] [--schema FILE | --scn SCN]",
		Short: "Go past a log that is gone for good, and record the gap",
		Long: "Move the saved position past redo that cannot be read, to the SCN of a new dictionary: the file given,\n" +
			"or one from the online reader's database. The changes in between are lost, so every captured table\n" +
			"must be loaded again at the target. With snapshot.heal, the next run truncates and copies them. The\n" +
			"target keeps its position, and masks stay on renamed columns.\n\n" +
			"Stop the run first, and start it again afterwards.",
		Example: "  redoflow skip -f online.yaml\n  redoflow skip -f offline.yaml --schema dictionary.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := file.load(cmd)
			if err != nil {
				return err
			}
			gap, err := capture.Skip(cmd.Context(), cfg, opts, capture.Env{Log: newLogger(cfg, cmd.ErrOrStderr())})
			if err != nil {
				return err
			}
			healing := ""
			if cfg.CanReadTables() && cfg.Snapshot.Heal {
				healing = " If every target is sent TRUNCATE, that run loads the tables by itself: it truncates and copies them."
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Recorded a gap: %s.\nThe next run goes on after SCN %v.%s\n",
				gap.Reason, gap.SCN, healing)
			return err
		},
	}
	flags := cmd.Flags()
	file.addTo(cmd)
	flags.StringArrayVar(&opts.Schemas, "schema", nil,
		"the new dictionary `FILE`, exported after the missing logs; repeat it for each container")
	flags.Uint64Var((*uint64)(&opts.SCN), "scn", 0,
		"take the database's dictionary as of this `SCN` (default: now); in schemaless mode, go on after it")
	flags.BoolVar(&opts.Force, "force", false, "skip although no log is missing, as for a damaged one")
	cmd.MarkFlagsMutuallyExclusive("schema", "scn")
	return cmd
}
