package wiring

import (
	"context"
	"path/filepath"

	"redoflow/internal/change"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/target"
	"redoflow/internal/target/parquet"
	"redoflow/internal/target/parquet/store"
	"redoflow/internal/value/charset"
	"redoflow/internal/view"
)

func newParquetTarget(_ context.Context, s TargetSetup) (target.Target, error) {
	options, err := s.ParquetOptions()
	if err != nil {
		return nil, err
	}
	return parquet.New(options), nil
}

// ParquetOptions returns the options of a Parquet target.
func (s TargetSetup) ParquetOptions() (_ parquet.Options, err error) {
	p := s.Target.Parquet
	options := parquet.Options{
		Store: &store.Folder{FS: s.FS, Path: p.Path}, FS: s.FS, Capture: s.Config.Name,
		MaxFileSize: p.MaxFileSize.Bytes(), MaxFileAge: p.MaxFileAge, TextColumns: p.TextColumns,
		Memory: int(s.Budget.Gathered), Log: s.Log, Metrics: s.Metrics, CopiesAtFirstStart: s.Config.CopiesAtFirstStart(false),
		AcceptedGaps: AcceptedGaps(s.Config), ReportGaps: s.Config.OnGap == config.OnGapReport,
	}
	if p.CharSet != "" {
		if options.Charset, err = charset.ByName(p.CharSet); err != nil {
			return options, err
		}
	}
	if bucket, prefix, inS3 := p.Bucket(); inS3 {
		options.Store, err = store.NewS3(store.S3Options{
			Bucket: bucket, Prefix: prefix, Endpoint: p.Endpoint, Region: p.Region, Log: s.Log,
			FS: s.FS, Work: filepath.Join(s.Config.State.Path, s.Config.StateName(s.Target)+"-s3"),
		})
	}
	return options, err
}

func adjustViewForParquet(_ *config.Target, o *view.Options) { o.Events = parquet.Events }

// reviewParquet finds the tables that get no view. What would stop a run, the target finds when it is prepared.
func reviewParquet(_ context.Context, _ TargetSetup, tables []*change.Table) (findings []dict.Finding, _ error) {
	for _, t := range tables {
		if t.IndexOrganized && len(t.Key) == 0 {
			findings = append(findings, dict.Finding{
				Kind:    FindingTarget,
				Message: t.FullName() + ": it gets no view, since it is index-organized and its key is hidden",
				Remedy:  "Give the table's rule a key of other columns that are unique.",
			})
		}
	}
	return findings, nil
}
