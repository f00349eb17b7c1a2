package snapshot

import (
	"errors"
	"slices"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/checkpoint"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/txn"
	"redoflow/internal/view"
)

// This file heals DDL that changes rows without logging them, for the targets that cannot follow it.

// HealDDL is given a transaction and what it does to tables, before it is added to the stream. It begins a copy
// for each view.Untold that one cures, unless the user has accepted that gap. The workers report the gaps.
func (c *Copier) HealDDL(t *txn.Txn, changes []dict.TableChange, isAccepted func(table string) bool) error {
	if !c.opts.Heal {
		return nil
	}
	statements, err := statementsOf(t)
	if err != nil {
		return err
	}
	type cure struct {
		table
		target int
		part   scope
	}
	var cures []cure
	for target, v := range c.opts.Containers[t.ContainerIndex].Views {
		for _, untold := range untoldBy(v, statements, changes) {
			if untold.Copy == nil || isAccepted(untold.Table) {
				continue
			}
			now, captured := c.find(change.TableID{Container: v.Database.Container, Obj: untold.Copy.Obj})
			if captured && !c.isSpared(now, target) {
				cures = append(cures, cure{now, target, scope{Empty: untold.Empty}})
			}
		}
	}
	c.followDictionaries(false) // only now, since isSpared needs the segments as they were
	for _, each := range cures {
		if r := c.recipient(each.table, each.target); r != nil && each.part.Empty && !r.Empty && len(r.Held) > 0 {
			c.opts.Log.Warn("a copy begins again, since DDL has removed or moved rows that the target has",
				"table", each.name(), "target", r.Name)
		}
		edited := c.edit(each.table, checkpoint.CopyOfGap)
		c.add(each.table, edited, each.target, each.part)
		c.keep(each.table, edited, true)
	}
	return nil
}

func untoldBy(v *view.View, statements []assemble.Change, all []dict.TableChange) []view.Untold {
	changes := v.TableChanges(all)
	untold := changes.Untold(func(uint32) bool { return true }) // no copy cures a missing statement
	for i := range statements {
		if one := v.UntoldOf(statements[i].Definition, &statements[i].Event, changes); one != nil {
			untold = append(untold, *one)
		}
	}
	return untold
}

// statementList is an assemble.Handler that keeps the statements.
type statementList []assemble.Change

func (*statementList) Row(*assemble.Change) error { return nil }

func (*statementList) StaleLOB(lob.Stale) {}

func (l *statementList) DDL(statement *assemble.Change) error {
	kept := *statement
	kept.Text = slices.Clone(kept.Text)
	*l = append(*l, kept)
	return nil
}

func statementsOf(t *txn.Txn) (statements statementList, err error) {
	if !t.Is(txn.HasDDL) {
		return nil, nil
	}
	assembler := assemble.NewAssembler(assemble.Options{Statements: true, Time: func(oracle.Clock) int64 { return 0 }})
	if err := assembler.Run(t, t.All(), &statements); errors.As(err, new(*txn.StorageError)) {
		return nil, err
	}
	return statements, nil // a worker meets any other fault too, and reports it
}
