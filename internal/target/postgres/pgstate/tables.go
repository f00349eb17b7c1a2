package pgstate

import (
	"context"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
)

// Table says where the rows of an Oracle table are.
type Table struct {
	ID change.TableID
	// Source is the table's full name in Oracle.
	Source string
	Name   pgschema.Name
	// Dropped says that the source table has gone, or has left the filter. The entry stays, so that a run
	// from an older checkpoint does not create the table again.
	Dropped bool
	// HadRows says that the table was taken into use with rows in it, and has not been emptied since.
	HadRows bool
	State   State
	// Shape is that of the definition which the table has been given. It has all DDL up to DefinedAt.
	Shape     string
	DefinedAt oracle.SCN
}

// State says why a table is not kept up to date. It is empty if the table is.
type State string

// The states.
const (
	// Left is a table that the configuration has taken out of the filter.
	Left State = "has left the filter"
	// AwaitsCopy is a stale table, which takes no rows until its copy begins.
	AwaitsCopy State = "awaits a copy"
)

// Tables returns the tables that a capture has created or taken into use. The two tables must exist.
func Tables(ctx context.Context, q pgschema.Querier, capture string) ([]Table, error) {
	rows, _ := q.Query(ctx, `SELECT container, object_id, source_name, schema_name, table_name, dropped, had_rows,
		state, definition, definition_scn
		FROM redoflow.tables WHERE capture = $1 ORDER BY source_name`, capture) // CollectRows returns the error
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t Table, err error) {
		err = row.Scan(&t.ID.Container, &t.ID.Obj, &t.Source, &t.Name.Schema, &t.Name.Table, &t.Dropped, &t.HadRows,
			&t.State, &t.Shape, (*uint64)(&t.DefinedAt))
		return t, err
	})
}

// PutTable stores an entry, in the transaction that Begin has started.
func (w *Writer) PutTable(ctx context.Context, conn *pgx.Conn, t Table) error {
	_, err := conn.Exec(ctx, `INSERT INTO redoflow.tables VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (capture, container, object_id)
		DO UPDATE SET source_name = $4, schema_name = $5, table_name = $6, dropped = $7, had_rows = $8,
			state = $9, definition = $10, definition_scn = $11`,
		w.Capture, t.ID.Container, t.ID.Obj, t.Source, t.Name.Schema, t.Name.Table, t.Dropped, t.HadRows,
		t.State, t.Shape, uint64(t.DefinedAt))
	return err
}

// OtherCapture returns the name of another capture that writes to a table, or "".
func OtherCapture(ctx context.Context, q pgschema.Querier, capture string, name pgschema.Name) (other string, err error) {
	err = q.QueryRow(ctx, `SELECT coalesce(min(capture), '') FROM redoflow.tables
		WHERE capture <> $1 AND schema_name = $2 AND table_name = $3 AND NOT dropped`,
		capture, name.Schema, name.Table).Scan(&other)
	return other, err
}
