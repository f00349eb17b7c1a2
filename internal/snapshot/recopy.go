package snapshot

import (
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
)

// Recopy is a table that a target has found stale, and wants truncated and copied again. The target asks at
// each start until the truncation has come, so nothing is stored until the request enters the journal.
type Recopy struct {
	Table  change.TableID
	Target string
}

func recopyEntries(recopies []Recopy) (entries []*entry) {
	for _, r := range recopies {
		entries = append(entries, &entry{Table: r.Table, Targets: []string{r.Target}, Request: &scope{Empty: true}, Needed: true})
	}
	return entries
}

// RequestedTruncations returns those of a target's tables for which a Request with Truncate waits in a state folder.
func RequestedTruncations(folder checkpoint.Folder, target string, tables []*change.Table) map[change.TableID]bool {
	requested := map[change.TableID]bool{}
	for _, path := range listRequests(folder) {
		var request Request
		if readShared(folder.FS, path, &request) != nil { // it is refused when it is taken
			continue
		}
		if !request.Truncate || len(request.Targets) > 0 && !slices.Contains(request.Targets, target) {
			continue
		}
		for _, pattern := range request.Tables {
			for _, t := range matching(pattern, tables, (*change.Table).FullName) {
				requested[t.ID()] = true
			}
		}
	}
	return requested
}
