// Package store is the place that holds the files: a folder, or a prefix in an S3 bucket.
//
// A data file gets there in three steps. It is written in a local work folder. Stage makes it durable
// under a name that readers pass over. Publish gives it its name, which a restart can do again.
package store

import (
	"context"
	"fmt"
	"io"
)

// The names of what is not data. Readers of Parquet pass over a name that begins with "_".
const (
	Private = "_redoflow"
	Staged  = Private + "/staged"
)

// Store is used by one goroutine. Names are relative to the store, with "/" between their parts.
type Store interface {
	// String returns the store's path or URL.
	String() string
	// SparkRoot returns the store's name in Spark.
	SparkRoot() string
	// WorkFolder returns the local folder in which files are written.
	WorkFolder() string

	// Read returns the content of a small file, or an error that is fs.ErrNotExist.
	Read(ctx context.Context, name string) ([]byte, error)
	// List returns the names of the files and folders directly in a folder, which need not exist.
	List(ctx context.Context, folder string) ([]string, error)
	// Walk calls visit with "DAY/FILE" for each file in the folders of a table's folder, which need not exist. It may
	// pass over those that sort before firstDay. Several goroutines may call it at once.
	Walk(ctx context.Context, folder, firstDay string, visit func(name string)) error

	// Lock makes the work folder, and keeps other processes of this machine out of it.
	Lock() (io.Closer, error)
	// Replace writes a small file, durably, whole or not at all.
	Replace(ctx context.Context, name string, content []byte) error
	// ReplaceGuarded is Replace for the one file that says who writes to the store. It fails if another
	// process has written that file since this one last read or wrote it.
	ReplaceGuarded(ctx context.Context, name string, content []byte) error
	// Stage moves finished files from the work folder to Staged, durably.
	Stage(ctx context.Context, files []File) error
	// Publish moves files from Staged to their paths, durably. It passes over those that it has moved
	// before, and never replaces another file.
	Publish(ctx context.Context, files []File) error
	// Clean removes what is in Staged and in the work folder.
	Clean(ctx context.Context) error
}

// File is a data file.
type File struct {
	// Name is the file's in the work folder and in Staged.
	Name string `json:"name"`
	Path string `json:"path"`
	Size int64  `json:"size"`
}

func inTheWay(s Store, path string) error {
	return fmt.Errorf("%s/%s exists, and is not the file that this capture has for that name\n"+
		"Nothing was overwritten. Move that file away, and start again", s, path)
}
