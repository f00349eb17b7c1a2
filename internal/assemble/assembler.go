package assemble

import (
	"fmt"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// Handler takes what an Assembler makes of a transaction. Its arguments are valid during the call.
type Handler interface {
	Row(*Change) error
	DDL(*Change) error
	// StaleLOB reports a LOB that changed without a row change to deliver it with.
	StaleLOB(lob.Stale)
}

// Options configure an Assembler.
type Options struct {
	// Dictionary asks for the changes to the dictionary's own tables, as stored, and nothing else.
	Dictionary bool
	// Statements asks for the DDL statements, and no row.
	Statements bool
	// Time turns a redo clock into Unix seconds.
	Time func(oracle.Clock) int64
	// Keys decrypts columns. It may be nil.
	Keys Keys
	// TolerateMissingPages makes a new LOB that lacks some pages Unavailable, and not an error.
	TolerateMissingPages bool
}

// Assembler turns the entries of committed transactions into changes. It keeps its buffers from one
// transaction to the next, and belongs to one goroutine.
type Assembler struct {
	opts    Options
	txn     *txn.Txn
	handler Handler
	reader  txn.Reader

	next   *pair    // receives the next entry
	single [1]*pair // the group of a row in one piece, which needs no allocation
	spare  []*pair
	groups []group // row changes that await more pieces, at most one a table
	chains chains

	image  image
	row    Change
	cells  []change.Cell // of a row in one piece
	values [][]byte      // scratch
	ddl    Change

	// generalPathOnly turns off onePieceRow and storedRow, so that a test can compare the two.
	generalPathOnly bool

	lobs lob.Store
	held heldRow
}

// NewAssembler returns an Assembler.
func NewAssembler(opts Options) *Assembler { return &Assembler{opts: opts, next: new(pair)} }

// Error is a change that cannot be decoded.
type Error struct {
	// Object is OWNER.TABLE, or the object's number if there is no dictionary.
	Object   string
	Sequence uint32
	Offset   int64
	Err      error
}

func (e *Error) Error() string { return fmt.Sprintf("table %s: %v", e.Object, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// Run gives h the changes in some chunks of t, which must hold whole rows; a transaction with LOBs
// or DDL is run whole. Every error is an *Error, around h's own if it was h that failed.
func (a *Assembler) Run(t *txn.Txn, chunks txn.Range, h Handler) error {
	a.reset(t, h)
	hasLOBs := t.Is(txn.HasLOBs) && !a.opts.Dictionary && !a.opts.Statements
	if hasLOBs {
		if err := a.lobs.Reset(t); err != nil {
			return err
		}
	}
	a.reader.Reset(t, chunks)
	for {
		p := a.next
		ok, err := a.reader.Next(&p.Entry)
		if err != nil {
			return err
		}
		if !ok {
			break
		}
		if p.Kind == txn.KindLOB || !a.wants(&t.Refs[p.Ref], p.Kind) {
			continue
		}
		if err := a.addEntry(p); err != nil {
			return a.errorAt(&p.Entry, err)
		}
	}
	if err := a.finish(); err != nil || !hasLOBs {
		return err
	}
	for _, stale := range a.lobs.Stale() {
		h.StaleLOB(stale)
	}
	return nil
}

func (a *Assembler) reset(t *txn.Txn, h Handler) {
	a.txn, a.handler = t, h
	a.held.waiting = false
	if a.chains.pieces != nil {
		a.chains = chains{}
	}
	for i := range a.groups {
		a.emptyGroup(&a.groups[i])
	}
	a.groups = a.groups[:0]
	a.ddl.Text = a.ddl.Text[:0]
}

func (a *Assembler) wants(ref *txn.Ref, kind txn.Kind) bool {
	if a.opts.Dictionary {
		return ref.Table != nil && ref.Table.System && kind != txn.KindDDL
	}
	return ref.Output && !a.opts.Statements || kind == txn.KindDDL
}

// errorAt gives err the table and the place in the log of an entry.
func (a *Assembler) errorAt(e *txn.Entry, err error) error {
	if _, located := err.(*Error); located { //nolint:errorlint // only this package's own wrapping counts
		return err
	}
	ref := &a.txn.Refs[e.Ref]
	return &Error{tabledef.ObjectName(ref.Table, ref.Obj), e.Sequence, e.Offset, err}
}

// finish checks that no row change is left half done, and delivers the held row.
func (a *Assembler) finish() error {
	for _, g := range a.groups {
		if !onlyLocks(g.pairs) {
			return a.errorAt(&g.pairs[0].Entry, ErrUnfinished)
		}
	}
	if len(a.chains.pieces) > 0 {
		return a.errorAt(&a.chains.entry, ErrUnfinished)
	}
	return a.deliverHeld()
}

// addEntry takes the entry in p, and delivers the changes that it completes.
func (a *Assembler) addEntry(p *pair) error {
	switch p.Kind {
	case txn.KindDDL:
		return a.statement(&p.Entry)
	case txn.KindBlock:
		return a.blockRows(&p.Entry)
	}
	if a.reader.Borrowed() {
		p.keep()
	}
	if p.isIndexEntry() {
		return a.indexEntry(p)
	}
	if err := p.parseHeaders(a.txn); err != nil {
		if p.isUnparsedLock(a.txn) {
			return nil // it changes no row, however it was logged
		}
		return err
	}
	if a.onePieceRow(p) {
		return a.deliver()
	}
	switch operation := p.redo.Operation; operation {
	case op.InsertRows:
		return a.arrayRows(p, change.Insert, after, &p.redo)
	case op.DeleteRows:
		return a.arrayRows(p, change.Delete, before, &p.undo)
	case op.UpdateRows:
		return a.arrayUpdates(p)
	case op.InsertPiece, op.DeletePiece, op.LockRow, op.UpdatePiece, op.OverwritePiece, op.RepointPiece, op.Supplement:
		if err := p.parseValues(); err != nil {
			if p.isLock() || (p.undo.Flags|p.redo.Flags)&op.PieceClusterKey != 0 {
				return nil // it changes no row, however it was logged
			}
			return err
		}
		return a.addToGroup()
	default:
		if operation.Housekeeping() || !op.MayChangeRow(a.txn.Vector(p.Undo)) {
			return nil
		}
		return fmt.Errorf("row operation 11.%d cannot be decoded", operation)
	}
}

// statement gathers the parts of a statement's text, and delivers it with the last.
func (a *Assembler) statement(e *txn.Entry) error {
	part, err := op.ParseDDL(a.txn.Vector(e.Redo))
	if err != nil {
		return err
	}
	if part.Internal && part.Part <= 1 {
		return nil
	}
	ref := &a.txn.Refs[e.Ref]
	if part.Part <= 1 {
		text := a.ddl.Text[:0]
		a.ddl = Change{Definition: ref.Table}
		a.ddl.Event = change.Event{Op: change.Schema, Command: part.Command, Obj: ref.Obj, Text: text}
	}
	a.ddl.Origin = a.origin(e)
	a.ddl.Text = append(a.ddl.Text, part.Text...)
	if part.Part < part.Parts || !ref.Output {
		return nil
	}
	if err := a.deliverHeld(); err != nil {
		return err
	}
	return a.handler.DDL(&a.ddl)
}

func (a *Assembler) origin(e *txn.Entry) change.Origin {
	return change.Origin{SCN: e.SCN, Time: a.opts.Time(e.Time), Sequence: e.Sequence, Offset: e.Offset}
}

// startRow empties a.row and a.image for the change that e is part of.
func (a *Assembler) startRow(e *txn.Entry, kind change.Op) {
	a.describeRow(e, kind)
	a.row.RowID = oracle.RowID{}
	a.image.reset()
}

// describeRow sets what a.row takes from an entry.
func (a *Assembler) describeRow(e *txn.Entry, kind change.Op) {
	ref := &a.txn.Refs[e.Ref]
	r := &a.row
	r.Op, r.Origin = kind, a.origin(e)
	r.Definition, r.Obj = ref.Table, ref.Obj
	r.Keyed, r.Cut = false, false
	r.FirstUnstored = 0
}

// finishRow applies what the dictionary says about the gathered columns, and delivers the row.
func (a *Assembler) finishRow() error {
	table := a.row.Definition
	if table == nil {
		a.row.Cells = a.image.finish()
		return a.deliver()
	}
	if table.HasEncrypted {
		if err := a.decrypt(table); err != nil {
			return err
		}
	}
	if table.HasAdded && !a.opts.Dictionary {
		if err := a.fillDefaults(table); err != nil {
			return err
		}
	}
	a.row.Cells = a.image.finish()
	if err := a.fitColumns(table); err != nil {
		return err
	}
	if table.HasLocators && !a.opts.Dictionary {
		return a.hold()
	}
	return a.deliver()
}

func (a *Assembler) deliver() error {
	if a.held.waiting {
		if err := a.deliverHeld(); err != nil {
			return err
		}
	}
	return a.handler.Row(&a.row)
}
