package catalog

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"time"

	ora "github.com/sijms/go-ora/v2"
)

// NoTimeout as Options.Timeout lets the database be silent for as long as the context lasts.
const NoTimeout time.Duration = -1

// How long the database may be silent, unless Options.Timeout or the address says otherwise.
const (
	usualSilence = time.Minute
	// longSilence is for queries that search the whole dictionary.
	longSilence = 15 * time.Minute
	// closeSilence is for the calls that give something up: closing a statement, rolling back and logging off.
	closeSilence = 3 * time.Second
)

type longKey struct{}

// expectingLong marks the context of queries for which longSilence holds.
func expectingLong(ctx context.Context) context.Context {
	return context.WithValue(ctx, longKey{}, true)
}

// guardedConn is the driver's connection, with every call made to end when its context does or the
// database has been silent for too long. The driver itself is given no context: it would send a break
// from another goroutine, and go on waiting.
type guardedConn struct {
	*ora.Connection
	pool    *connector
	link    *link
	number  int64         // among the pool's logins
	silence time.Duration // 0 for the defaults
}

// do makes a call of the driver under a context.
func (s *guardedConn) do(ctx context.Context, call func() error) error {
	return s.call(ctx, s.silenceFor(ctx), call)
}

func (s *guardedConn) silenceFor(ctx context.Context) time.Duration {
	silence := usualSilence
	if ctx.Value(longKey{}) != nil {
		silence = longSilence
	}
	return cmp.Or(s.silence, silence)
}

func (s *guardedConn) call(ctx context.Context, silence time.Duration, call func() error) error {
	defer s.watch(ctx)()
	s.link.silence.Store(int64(silence))
	return s.guard(call)
}

// watch ends the session if ctx ends before unwatch is called.
func (s *guardedConn) watch(ctx context.Context) (unwatch func()) {
	stop := context.AfterFunc(ctx, func() { _ = s.link.fail(context.Cause(ctx)) })
	return func() {
		if !stop() {
			_ = s.link.fail(context.Cause(ctx)) // before the pool asks whether the session is valid
		}
	}
}

// guard makes a call on a session that is alive, and turns the driver's panic into an error.
func (s *guardedConn) guard(call func() error) (err error) {
	if reason := s.link.failure(); reason != nil {
		return fmt.Errorf("%w: %w", reason, driver.ErrBadConn)
	}
	defer func() {
		// The driver indexes what it receives without checking its length.
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: the answer is not that of an Oracle server (%v)", errLost, fault)
		}
		err = s.conclude(err)
	}()
	return call()
}

// conclude keeps the session only after an answer that the driver has read to its end.
func (s *guardedConn) conclude(err error) error {
	if err == nil || err == io.EOF || oracleCode(err) != 0 { //nolint:errorlint // only a bare one ends the rows
		s.pool.unanswered.Store(false)
		return err
	}
	err = s.link.fail(err)
	if errors.Is(err, errLost) || errors.Is(err, driver.ErrBadConn) {
		s.pool.lost.Store(s.pool.logins.Load())
	} else {
		s.pool.unanswered.Store(true)
	}
	return err
}

// close makes a call that lets go of something, which closing the socket does as well.
func (s *guardedConn) close(call func() error) {
	if s.pool.unanswered.Load() {
		_ = s.link.fail(errLost)
	}
	_ = s.call(context.Background(), closeSilence, call)
}

// again lets database/sql repeat a query on another session if this one has died, as it may while idle.
func again(err error) error {
	if errors.Is(err, errLost) {
		return fmt.Errorf("%w: %w", err, driver.ErrBadConn)
	}
	return err
}

func (s *guardedConn) IsValid() bool { return s.link.failure() == nil }

// ResetSession is called before the pool hands out an idle session. What ended one session has often ended
// all that were open then, and PL/SQL that meets a dead one is not repeated.
func (s *guardedConn) ResetSession(ctx context.Context) error {
	if s.number <= s.pool.lost.Load() {
		return driver.ErrBadConn
	}
	return s.Connection.ResetSession(ctx)
}

func (s *guardedConn) Close() error {
	s.close(s.Connection.Close)
	_ = s.link.fail(errLost)
	return nil
}

func (s *guardedConn) Ping(ctx context.Context) error {
	return again(s.do(ctx, func() error { return s.Connection.Ping(context.Background()) }))
}

func (s *guardedConn) ExecContext(
	ctx context.Context, query string, args []driver.NamedValue,
) (result driver.Result, err error) {
	err = s.do(ctx, func() (err error) {
		result, err = s.Connection.ExecContext(context.Background(), query, args)
		return err
	})
	return result, err
}

func (s *guardedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return s.query(ctx, func() (driver.Rows, error) {
		return s.Connection.QueryContext(context.Background(), query, args)
	})
}

func (s *guardedConn) query(ctx context.Context, start func() (driver.Rows, error)) (driver.Rows, error) {
	result := &guardedRows{session: s, ctx: ctx}
	err := s.do(ctx, func() error {
		started, err := start()
		result.DataSet, _ = started.(*ora.DataSet)
		return err
	})
	if err != nil {
		return nil, again(err)
	}
	return result, nil
}

// PrepareContext sends nothing: a statement is parsed when it first runs.
func (s *guardedConn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return &guardedStmt{ora.NewStmt(query, s.Connection), s}, nil
}

func (s *guardedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := s.Connection.BeginTx(context.Background(), options)
	return &guardedTx{tx, s, ctx}, err
}

type guardedRows struct {
	*ora.DataSet
	session *guardedConn
	ctx     context.Context // of the query, which the fetches belong to
	// unwatch is set from the first row on. A watch for each row would cost a good part of what its fetch does.
	unwatch func()
	silence time.Duration
}

func (r *guardedRows) Next(values []driver.Value) error {
	if r.unwatch == nil {
		r.unwatch, r.silence = r.session.watch(r.ctx), r.session.silenceFor(r.ctx)
	}
	r.session.link.silence.Store(int64(r.silence))
	return r.session.guard(func() error { return r.DataSet.Next(values) })
}

// Close has nothing to report: the rows were read, or are not wanted.
func (r *guardedRows) Close() error {
	if r.unwatch != nil {
		r.unwatch()
		r.unwatch = nil
	}
	_ = r.session.do(r.ctx, r.DataSet.Close)
	return nil
}

type guardedStmt struct {
	*ora.Stmt
	session *guardedConn
}

func (s *guardedStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (result driver.Result, err error) {
	err = s.session.do(ctx, func() (err error) {
		result, err = s.Stmt.ExecContext(context.Background(), args)
		return err
	})
	return result, err
}

func (s *guardedStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.session.query(ctx, func() (driver.Rows, error) { return s.Stmt.QueryContext(context.Background(), args) })
}

func (s *guardedStmt) Close() error {
	s.session.close(s.Stmt.Close)
	return nil
}

type guardedTx struct {
	driver.Tx
	session *guardedConn
	ctx     context.Context
}

func (t *guardedTx) Commit() error { return t.session.do(t.ctx, t.Tx.Commit) }

// Rollback does not wait long, since the database also rolls back a session that is lost.
func (t *guardedTx) Rollback() error { return t.session.call(t.ctx, closeSilence, t.Tx.Rollback) }
