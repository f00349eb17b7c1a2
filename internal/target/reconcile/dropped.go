package reconcile

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"redoflow/internal/change"
)

// Dropped is what a target stores of the columns that the filter drops, so that it notices when one is back.
// It has digests, since not even their names are for the target's readers.
type Dropped []string

// DroppedOf returns the Dropped of a table.
func DroppedOf(table *change.Table) (dropped Dropped) {
	for _, name := range table.Dropped {
		dropped = append(dropped, digest(name))
	}
	return dropped
}

// Has reports whether a column is among them.
func (d Dropped) Has(name string) bool { return len(d) > 0 && slices.Contains(d, digest(name)) }

func digest(name string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))) }
