package sequence

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/txn"
)

// dictionaryChanges gathers one transaction's changes to the SYS tables.
type dictionaryChanges struct {
	// open counts the open transactions that change the dictionary.
	open      int
	assembler *assemble.Assembler
	rows      []dict.RowChange
	// keepsOld asks for the rows' old values too.
	keepsOld bool

	lastUnowned uint32
}

// Row implements assemble.Handler.
func (d *dictionaryChanges) Row(row *assemble.Change) error {
	changed := dict.RowChange{Table: row.Definition, RowID: row.RowID}
	changed.Op = [...]dict.Op{change.Insert: dict.Insert, change.Update: dict.Update, change.Delete: dict.Delete}[row.Op]
	for _, c := range row.Cells {
		if c.New == change.Null || c.New == change.Stored {
			changed.Columns = append(changed.Columns, dict.ColumnValue{Index: c.Column, Value: bytes.Clone(c.After)})
		}
		if d.keepsOld && (c.Old == change.Null || c.Old == change.Stored) {
			changed.Before = append(changed.Before, dict.ColumnValue{Index: c.Column, Value: bytes.Clone(c.Before)})
		}
	}
	d.rows = append(d.rows, changed)
	return nil
}

// DDL implements assemble.Handler.
func (d *dictionaryChanges) DDL(*assemble.Change) error { return nil }

// StaleLOB implements assemble.Handler.
func (d *dictionaryChanges) StaleLOB(lob.Stale) {}

func (d *dictionaryChanges) of(t *txn.Txn) ([]dict.RowChange, error) {
	if d.assembler == nil {
		d.assembler = assemble.NewAssembler(assemble.Options{Dictionary: true, Time: func(oracle.Clock) int64 { return 0 }})
	}
	err := d.assembler.Run(t, t.All(), d)
	rows := d.rows
	d.rows = nil
	return rows, err
}

// applyDictionary follows a committed change to the dictionary, and then works out which tables the
// transaction's own rows and statements are about.
func (s *Sequencer) applyDictionary(c *Commit, it *op.Item) error {
	t := c.Txn
	var effects dict.Effects
	if t.Is(txn.ChangesDictionary) && c.SCN >= s.dict.SCN() {
		rows, err := s.sysChanges.of(t)
		switch {
		case err != nil:
		case t.Fault() != "":
			err = errors.New(t.Fault())
		case !t.Is(txn.Begun) && c.SCN > s.dict.SCN():
			err = errors.New("it began before the oldest log, so some of its changes are unknown; " + s.earlierLogsRemedy())
		}
		if storage := (*txn.StorageError)(nil); errors.As(err, &storage) {
			return err
		}
		if err == nil {
			if effects, err = s.dict.Apply(c.SCN, rows); err != nil {
				return fmt.Errorf("%s: transaction %v changes the dictionary: %w", s.input.Where(it.Offset), t.XID, err)
			}
		} else if !s.skips(t) {
			// Later rows would be decoded with outdated definitions, which can put a masked value in another
			// column. So this counts before the start point too, and whatever the policy for gaps.
			return fmt.Errorf("%s: a change to the dictionary cannot be followed: %w\n"+
				"Go on from a new dictionary, exported after SCN %v. Only if transaction %v changed no captured table, add it to skip-xid instead",
				s.input.Where(it.Offset), err, c.SCN, t.XID)
		}
	}
	if err := s.refuseUnfollowedDDL(c, it); err != nil {
		return err
	}
	s.resolveRefs(t, effects)
	for _, changed := range effects.Tables {
		if changed.Reshaped {
			c.Tables = append(c.Tables, changed)
		}
	}
	return s.newSegments(c, effects)
}

// Oracle's numbers for the statements that, beside ALTER TABLE, give a table its name and columns.
const (
	commandCreateTable = 1
	commandRename      = 28
)

// refuseUnfollowedDDL stops at a statement that may change what is captured, if the dictionary cannot learn its effect.
func (s *Sequencer) refuseUnfollowedDDL(c *Commit, it *op.Item) error {
	t := c.Txn
	definesTable := func(ref txn.Ref) bool {
		altersTable := ref.Command == change.CommandAlterTable || ref.Command == commandRename
		return ref.Statement && (ref.Command == commandCreateTable || altersTable && ref.Table != nil && ref.Table.Captured)
	}
	if !s.missesDDL || c.SCN <= s.dict.SCN() || s.skips(t) || !slices.ContainsFunc(t.Refs, definesTable) {
		return nil
	}
	return fmt.Errorf("%s: transaction %v creates or alters a table, which cannot be followed: "+
		"the dictionary does not describe SYS.OBJ$, SYS.TAB$ and SYS.COL$\n"+
		"Go on from a new dictionary, exported after SCN %v. Only if it changed no captured table, add it to skip-xid instead",
		s.input.Where(it.Offset), t.XID, c.SCN)
}

func (s *Sequencer) resolveRefs(t *txn.Txn, effects dict.Effects) {
	created := slices.IndexFunc(effects.Tables, func(c dict.TableChange) bool { return c.Old == nil })
	for i := range t.Refs {
		ref := &t.Refs[i]
		if !ref.Statement && slices.ContainsFunc(effects.Tables, func(c dict.TableChange) bool { return c.Old == ref.Table && c.Rewrites() }) {
			ref.Output = false // the old and new images of its rows differ in layout, and in no value
			continue
		}
		now := s.dict.Object(ref.Obj).Table
		switch {
		// The statement that creates a table with a foreign key can name the table referred to.
		case ref.Command == commandCreateTable && created >= 0 && (now == nil || now == ref.Table):
			ref.Table, ref.Obj = effects.Tables[created].New, effects.Tables[created].New.Obj
		// A statement that drops or renames a table goes by the name that it had.
		case now == nil, ref.Statement && ref.Table != nil && ref.Table.Captured && ref.Table.Name != now.Name:
		// Rows that a DDL statement writes can have columns that it is adding.
		case ref.Statement || ref.Table == nil || len(now.Columns) > len(ref.Table.Columns):
			ref.Table = now
		}
		ref.Output = s.policy.Schemaless || ref.Table != nil && ref.Table.Captured || ref.Statement && s.policy.AllDDL
		if ref.Output && !ref.Statement && ref.Table != nil && ref.Table.HasLocators {
			t.Flags |= txn.HasLOBs
		}
	}
}
