package sequence

import (
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/ddltext"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// This file finds the statements that change the rows of a table which they do not name.

// hasStatement reports whether a transaction holds a part of a statement of which something is true.
func hasStatement(t *txn.Txn, is func(op.DDL) bool) (bool, error) {
	if !t.Is(txn.HasDDL) {
		return false, nil
	}
	return t.Has(func(entry *txn.Entry) bool {
		if entry.Kind != txn.KindDDL {
			return false
		}
		part, err := op.ParseDDL(t.Vector(entry.Redo))
		return err == nil && is(part)
	})
}

// exchangesPartition tells an EXCHANGE PARTITION from a move, which the dictionary cannot if it lacks the other
// table's owner.
func exchangesPartition(part op.DDL) bool { return ddltext.ExchangesPartition(part.Text) }

func removesRows(part op.DDL) bool {
	const commandTruncateCluster = 86
	return part.Command == change.CommandTruncate || part.Command == commandTruncateCluster ||
		part.Command == change.CommandAlterTable && ddltext.RemovesPartitionRows(part.Text)
}

// reportCascades reports a gap for each table that has lost a segment to a statement about another object: by
// TRUNCATE ... CASCADE, with its cluster, or with a partition of the parent by which it is partitioned.
func (s *Sequencer) reportCascades(c *Commit, lostSegments []*tabledef.Table) error {
	unnamed := slices.DeleteFunc(lostSegments, func(table *tabledef.Table) bool {
		names := func(ref txn.Ref) bool { return ref.Statement && ref.Table != nil && ref.Table.Obj == table.Obj }
		return table.System || slices.ContainsFunc(c.Txn.Refs, names)
	})
	if len(unnamed) == 0 || c.SCN <= s.startSCN {
		return nil
	}
	removes, err := hasStatement(c.Txn, removesRows)
	if !removes {
		return err
	}
	for _, table := range unnamed {
		s.reportUnloggedRows(c, table, "a statement about another table or a cluster has removed rows of this one, without logging them")
	}
	return nil
}

// reportUnloggedRows reports the gap of a commit after which any row of a table may be new or gone.
func (s *Sequencer) reportUnloggedRows(c *Commit, table *tabledef.Table, cause string) {
	gap := change.Gap{
		Kind: change.GapRows, SCN: c.SCN, XID: c.Txn.XID, Table: table.FullName(), Reason: cause + "; load the table again at the receiver",
	}
	if s.heals(gap.Kind, gap.SCN, table, 0) {
		gap.State = change.GapHealing
	}
	s.out.Gap(gap)
}
