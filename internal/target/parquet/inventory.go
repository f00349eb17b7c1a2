package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"redoflow/internal/change"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/parquet/store"
)

// inventory is what a store has of the files that a manifest counts.
type inventory struct {
	// lost says, for each table that lacks files, which those are.
	lost map[change.TableID]string
	// newer is a file that the manifest is too old to know of, or "".
	newer string
}

// takeInventory lists the folders of the tables that have views, from their last truncations on. It opens no file.
func takeInventory(ctx context.Context, place store.Store, m *manifest) (inventory, error) {
	const parallelFolders = 8
	unpublished, err := stagedPaths(ctx, place, m)
	if err != nil {
		return inventory{}, err
	}
	found := inventory{lost: map[change.TableID]string{}}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFolders)
	for _, table := range m.Catalog.Tables {
		if table.Gone {
			continue
		}
		group.Go(func() error {
			lost, newer, err := listTable(ctx, place, m, table, unpublished)
			mu.Lock()
			defer mu.Unlock()
			if lost != "" {
				found.lost[table.ID()] = lost
			}
			found.newer = max(found.newer, newer)
			return err
		})
	}
	return found, group.Wait()
}

// stagedPaths returns the paths that the files of the last commit are yet to be given.
func stagedPaths(ctx context.Context, place store.Store, m *manifest) (map[string]bool, error) {
	staged, err := place.List(ctx, store.Staged)
	slices.Sort(staged)
	paths := map[string]bool{}
	for _, file := range m.Files {
		if _, isStaged := slices.BinarySearch(staged, file.Name); isStaged {
			paths[file.Path] = true
		}
	}
	return paths, err
}

func listTable(
	ctx context.Context, place store.Store, m *manifest, table *catalog.Table, unpublished map[string]bool,
) (lost, newer string, err error) {
	byFolder := map[string][]*catalog.Version{}
	for _, version := range table.Versions {
		if version.Folder != "" { // a version without one stands for rows that were forgotten
			byFolder[version.Folder] = append(byFolder[version.Folder], version)
		}
	}
	for folder, versions := range byFolder {
		missing := map[int]int{} // by the number of the version
		from := versions[0].From
		for _, version := range versions {
			missing[version.Number], from = version.Files, min(from, version.From)
		}
		count := func(name string) {
			first, number, isDataFile := catalog.ParseName(name)
			switch {
			case !isDataFile || name < from:
			case first > m.Position.SCN:
				newer = folder + "/" + name
			default:
				missing[number]--
			}
		}
		for path := range unpublished {
			if name, isInFolder := strings.CutPrefix(path, folder+"/"); isInFolder {
				count(name)
			}
		}
		firstDay, _, _ := strings.Cut(from, "/")
		err := place.Walk(ctx, folder, firstDay, func(name string) {
			if !unpublished[folder+"/"+name] {
				count(name)
			}
		})
		if err != nil {
			return "", "", err
		}
		for _, version := range versions {
			if lacks := missing[version.Number]; lacks > 0 {
				lost = fmt.Sprintf("%s/%s lacks %d of the %d files named *-v%d.parquet that its view needs",
					place, folder, lacks, version.Files, version.Number)
			}
		}
	}
	return lost, newer, nil
}

func (i inventory) refuseNewer(place store.Store, m *manifest) error {
	if i.newer == "" {
		return nil
	}
	return fmt.Errorf("%s/%s is newer than %s, which ends at SCN %v, so its changes would be there twice\n"+
		"Nothing was overwritten. Bring back the newer manifest, or move away every file whose name begins with a higher SCN",
		place, i.newer, manifestName, m.Position.SCN)
}
