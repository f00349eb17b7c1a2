package preflight

import (
	"context"
	"fmt"

	"redoflow/internal/target"
	"redoflow/internal/target/parquet"
	"redoflow/internal/target/parquet/store"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// checkParquet foresees the refusal of a folder or bucket, and tries a write there.
func (c *checker) checkParquet(ctx context.Context, s *Step, setup wiring.TargetSetup, index int) {
	options, err := setup.ParquetOptions()
	if s.fail(err, "Check the target's endpoint.") {
		return
	}
	s.Summary = "Parquet files in " + options.Store.String()
	notes, err := parquet.New(options).Check(ctx, c.savedOf(setup.Target.Name), c.startOf(index), view.TablesOf(c.containers, index))
	if faults, isList := err.(interface{ Unwrap() []error }); isList {
		for _, fault := range faults.Unwrap() {
			s.fail(fault, "")
		}
		return
	}
	if s.fail(err, "Check the target's path.") {
		return
	}
	for _, note := range notes {
		s.add(false, note, "")
	}
	if bucket, ok := options.Store.(*store.S3); ok {
		s.fail(bucket.Probe(ctx), "Check the bucket's policy.")
	} else if err := writable(setup.Target.Parquet.Path, true); err != nil {
		s.add(true, fmt.Sprintf("the folder %s cannot be written: %v", options.Store, err), folderRemedy)
	}
}

// savedOf returns what the checkpoints know of the target with a name.
func (c *checker) savedOf(name string) (saved target.Saved) {
	checkpoints, _, _ := c.folder().Load() // an earlier step reports their faults
	for _, checkpoint := range checkpoints {
		part := checkpoint.Target(name)
		if part == nil {
			continue
		}
		if !saved.Started {
			saved.Oldest = part.Position
		}
		saved.Started, saved.FirstSCN = true, checkpoint.FirstSCN
		saved.Position, saved.Mark = part.Position, part.Mark
		saved.Checkpoints = append(saved.Checkpoints, target.Checkpoint{ID: checkpoint.ID, Position: part.Position, Mark: part.Mark})
	}
	return saved
}
