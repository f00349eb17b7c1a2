package parquet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/parquet/store"
)

// The files beside the tables' folders.
const (
	manifestName    = store.Private + "/manifest.json"
	duckDBViewsName = "views.sql"
	sparkViewsName  = "views-spark.sql"
)

const manifestVersion = 1

// manifest says what a store holds.
type manifest struct {
	Version int    `json:"version"`
	Capture string `json:"capture"`
	// Stream ties the store to the checkpoints that were saved beside it.
	Stream string `json:"stream"`
	// Run differs for each Open, so that a process which takes over changes the manifest under any other.
	Run string `json:"run"`

	// Position is that of the last transaction. Its index counts transactions under Numbering, and under no
	// numbering if that is empty.
	Position  message.Position `json:"position"`
	Numbering string           `json:"numbering"`
	// Transactions are those with the SCN of Position, and Records counts their records, as _index does.
	Transactions []oracle.XID `json:"transactions,omitempty"`
	Records      uint64       `json:"records"`
	// LastChunk is that of target.ChunkKeeper.
	LastChunk uint32 `json:"last-chunk,omitempty"`

	// Files are those of the last commit, which may still be staged.
	Files   []store.File    `json:"files,omitempty"`
	Catalog catalog.Catalog `json:"catalog"`
}

// readManifest returns the manifest of a store, or nil if it has none.
func readManifest(ctx context.Context, from store.Store) (*manifest, error) {
	text, err := from.Read(ctx, manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(text)
	if err != nil {
		return nil, fmt.Errorf("%s/%s: %w\nRestore that file. %s", from, manifestName, err, thenStartAnew)
	}
	return m, nil
}

func parseManifest(text []byte) (*manifest, error) {
	m := new(manifest)
	if err := json.Unmarshal(text, m); err != nil {
		return nil, err
	}
	if m.Version != manifestVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads version %d", m.Version, manifestVersion)
	}
	leavesStore := func(f store.File) bool {
		return !fs.ValidPath(f.Path) || !fs.ValidPath(f.Name) || strings.Contains(f.Name, "/")
	}
	if slices.ContainsFunc(m.Files, leavesStore) {
		return nil, errors.New("it names a file outside the folder")
	}
	return m, m.Catalog.Check()
}

func (t *Target) writeManifest(ctx context.Context) error {
	text, err := json.Marshal(t.manifest)
	if err != nil {
		return err
	}
	return t.opts.Store.ReplaceGuarded(ctx, manifestName, text)
}

// commit makes all that was written durable and visible, unless a transaction is unfinished.
func (t *Target) commit(ctx context.Context) error {
	if t.inTransaction || t.failed {
		return nil
	}
	if err := t.publish(ctx); err != nil {
		return t.fail(err)
	}
	t.opts.Metrics.Messages.Add(t.uncommittedRows)
	t.opts.Metrics.MessagesConfirmed.Add(t.uncommittedRows)
	for _, published := range t.manifest.Files {
		t.opts.Metrics.BytesSent.Add(uint64(published.Size))
		t.opts.Metrics.BytesConfirmed.Add(uint64(published.Size))
	}
	t.durable = t.manifest.Position
	t.uncommittedSince, t.uncommittedRows = time.Time{}, 0
	t.uncommittedCopy = false
	return nil
}

func (t *Target) publish(ctx context.Context) (err error) {
	m := t.manifest
	m.Files, err = t.files.closeAll(ctx)
	if err != nil {
		return err
	}
	switch {
	case t.repeated != nil:
		m.Numbering = "" // More of this SCN may be in the store than the position says.
	case m.Position != t.durable:
		m.Numbering = t.numbering
	}
	if err := t.writeManifest(ctx); err != nil {
		return err
	}
	if err := t.opts.Store.Publish(ctx, m.Files); err != nil {
		return err
	}
	return t.writeViews(ctx)
}

// writeViews replaces the files of views that have changed.
func (t *Target) writeViews(ctx context.Context) error {
	tables, err := json.Marshal(&t.manifest.Catalog)
	hash := sha256.Sum256(tables)
	if err != nil || hash == t.viewsHash {
		return err
	}
	script, err := t.manifest.Catalog.DuckDBViews()
	if err != nil {
		return err
	}
	if err := t.opts.Store.Replace(ctx, duckDBViewsName, script); err != nil {
		return err
	}
	script, err = t.manifest.Catalog.SparkViews(t.opts.Store.SparkRoot())
	if err != nil {
		return err
	}
	t.viewsHash = hash
	return t.opts.Store.Replace(ctx, sparkViewsName, script)
}
