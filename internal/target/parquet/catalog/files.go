package catalog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"redoflow/internal/oracle"
)

// This file keeps count of the files that the views need, so that a start can notice the loss of one.

// Truncate forgets the files before one that holds a truncation, which is of a version of the table.
func (t *Table) Truncate(version *Version, path string) {
	present := t.present()
	t.Versions = slices.DeleteFunc(t.Versions, func(v *Version) bool { return v != version && v != present })
	for _, v := range t.Versions {
		v.Files, v.From = 0, strings.TrimPrefix(path, version.Folder+"/")
	}
}

// Needs reports whether the view needs a file of the version, which is named as within its folder.
func (v *Version) Needs(name string) bool { return name >= v.From }

// Count notes a file that is being published.
func (v *Version) Count(path string) {
	if v.Needs(strings.TrimPrefix(path, v.Folder+"/")) {
		v.Files++
	}
}

// HasFiles reports whether the table's view reads any file.
func (t *Table) HasFiles() bool {
	return slices.ContainsFunc(t.Versions, func(v *Version) bool { return v.HasFiles })
}

var dataFileName = regexp.MustCompile(`^` + datePartition + `=[-\d]+/(\d{20})-\d{12}-v(\d+)\.parquet$`)

// ParseName returns the _scn of the first record of a data file, and the number of its version. The file is named
// as within its table's folder.
func ParseName(name string) (first oracle.SCN, number int, isDataFile bool) {
	parts := dataFileName.FindStringSubmatch(name)
	if parts == nil {
		return 0, 0, false
	}
	scn, scnErr := strconv.ParseUint(parts[1], 10, 64)
	number, numberErr := strconv.Atoi(parts[2])
	return oracle.SCN(scn), number, scnErr == nil && numberErr == nil
}
