// Package pgstate keeps redoflow's own two tables in a replica: how far each capture has been applied, and
// which table in PostgreSQL holds which table of Oracle's. Both change in the transactions that change the
// replica, so they are right after any crash or failover.
package pgstate

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgschema"
)

// Format is the version of the two tables.
const Format = 1

// CreateSchema and CreateTables are the DDL of the two tables.
const (
	CreateSchema = `CREATE SCHEMA redoflow`
	CreateTables = `CREATE TABLE redoflow.position (
    capture text PRIMARY KEY,
    format integer NOT NULL,
    scn numeric NOT NULL DEFAULT 0,
    transactions text[] NOT NULL DEFAULT '{}',
    complete_scn numeric NOT NULL DEFAULT 0,
    last_chunk bigint NOT NULL DEFAULT 0,
    source_time timestamptz,
    applied_at timestamptz,
    writer text NOT NULL,
    epoch bigint NOT NULL
);
CREATE TABLE redoflow.tables (
    capture text,
    container integer,
    object_id bigint,
    source_name text NOT NULL,
    schema_name text NOT NULL,
    table_name text NOT NULL,
    dropped boolean NOT NULL,
    had_rows boolean NOT NULL,
    state text NOT NULL,
    definition text NOT NULL,
    definition_scn numeric NOT NULL,
    PRIMARY KEY (capture, container, object_id)
)`
)

// Missing returns the statements that create what the database lacks of the two tables.
func Missing(ctx context.Context, q pgschema.Querier) (statements []string, err error) {
	var hasSchema, hasTables bool
	err = q.QueryRow(ctx, `SELECT to_regnamespace('redoflow') IS NOT NULL,
		EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'redoflow' AND tablename = 'position')`).
		Scan(&hasSchema, &hasTables)
	if !hasSchema {
		statements = append(statements, CreateSchema)
	}
	if !hasTables {
		statements = append(statements, CreateTables)
	}
	return statements, err
}

// Position is how far a capture has been applied.
type Position struct {
	// SCN is that of the last commit that was applied, and Transactions are all those applied at that SCN.
	// They are named and not counted, so that the position means the same under any filter.
	SCN          oracle.SCN
	Transactions []string
	// Complete is an SCN up to which every commit has been applied. It moves on while the source is idle.
	Complete oracle.SCN
	// LastChunk is the number of the last chunk of copied rows that was applied, or 0.
	LastChunk uint32
}

// IsExact reports whether the replica is just what the source was at Complete. Otherwise it may lack a
// commit that shares its SCN with the last.
func (p Position) IsExact() bool { return p.Complete >= p.SCN }

// Writer is a process's right to change a replica. A later one takes it away from all before.
type Writer struct {
	Capture string
	// ID tells the process from others.
	ID string
	// epoch is 0 until the first Claim.
	epoch int64
}

// ErrFenced says that another process has begun to apply the same capture.
var ErrFenced = errors.New("another redoflow process has taken over this replica; only one may run under a name")

// Read returns the position of a capture, and whether it has one. In a REPEATABLE READ transaction, it is
// the position of the rows which that transaction sees.
func Read(ctx context.Context, q pgschema.Querier, capture string) (p Position, found bool, err error) {
	if missing, err := Missing(ctx, q); err != nil || len(missing) > 0 {
		return p, false, err
	}
	var format int
	err = q.QueryRow(ctx, `SELECT format, scn, transactions, complete_scn, last_chunk FROM redoflow.position
		WHERE capture = $1`, capture).
		Scan(&format, (*uint64)(&p.SCN), &p.Transactions, (*uint64)(&p.Complete), &p.LastChunk)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return p, false, nil
	case err == nil && format != Format:
		return p, false, fmt.Errorf("redoflow.position has the format %d, which a later release wrote; use that release", format)
	}
	return p, err == nil, err
}

// Claim makes w the only writer, and returns the position. It waits for a transaction that the last
// writer has under way. A Writer that has been replaced cannot claim the replica back.
func (w *Writer) Claim(ctx context.Context, conn *pgx.Conn) (p Position, err error) {
	var epoch int64
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if err := createMissing(ctx, tx); err != nil {
			return err
		}
		err := tx.QueryRow(ctx, `
			INSERT INTO redoflow.position AS p (capture, format, writer, epoch) VALUES ($1, $2, $3, $4::bigint + 1)
			ON CONFLICT (capture) DO UPDATE SET writer = $3, epoch = greatest(p.epoch, $4) + 1
			WHERE $4 = 0 OR p.writer = $3 OR p.epoch <= $4
			RETURNING epoch`, w.Capture, Format, w.ID, w.epoch).Scan(&epoch)
		if errors.Is(err, pgx.ErrNoRows) {
			return ErrFenced
		}
		if err == nil {
			p, _, err = Read(ctx, tx, w.Capture)
		}
		return err
	})
	if err == nil {
		w.epoch = epoch
	}
	return p, err
}

func createMissing(ctx context.Context, tx pgx.Tx) error {
	// Two processes that start together must not both create the tables.
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1, 0)`, lockClass); err != nil {
		return err
	}
	statements, err := Missing(ctx, tx)
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = tx.Exec(ctx, statements[i])
	}
	return err
}

// Begin starts a transaction, during which no other writer can claim the replica. held says that somebody
// has called Hold: the transaction must then apply no commit above the position's SCN.
func (w *Writer) Begin(ctx context.Context, conn *pgx.Conn) (held bool, err error) {
	var batch pgx.Batch
	batch.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	batch.Queue(`SELECT NOT pg_try_advisory_xact_lock_shared($1, hashtext(capture)) FROM redoflow.position
		WHERE capture = $2 AND writer = $3 AND epoch = $4 FOR UPDATE`, lockClass, w.Capture, w.ID, w.epoch).
		QueryRow(func(row pgx.Row) error { return row.Scan(&held) })
	err = conn.SendBatch(ctx, &batch).Close()
	if errors.Is(err, pgx.ErrNoRows) {
		return false, ErrFenced
	}
	return held, err
}

// Commit stores the position and commits the transaction. sourceTime is that of the redo, in Unix seconds, or 0.
func (w *Writer) Commit(ctx context.Context, conn *pgx.Conn, p Position, sourceTime int64) error {
	var batch pgx.Batch
	batch.Queue(`UPDATE redoflow.position SET scn = $2, transactions = coalesce($3::text[], '{}'), complete_scn = $4,
		source_time = coalesce(to_timestamp(nullif($5::bigint, 0)), source_time),
		last_chunk = $6, applied_at = clock_timestamp() WHERE capture = $1`,
		w.Capture, uint64(p.SCN), p.Transactions, uint64(p.Complete), sourceTime, p.LastChunk)
	batch.Queue(`COMMIT`)
	return conn.SendBatch(ctx, &batch).Close()
}
