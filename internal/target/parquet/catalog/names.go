package catalog

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"redoflow/internal/message"
)

// The columns that every file has, before those of the table.
const (
	FieldIndex      = "_index"
	FieldSCN        = "_scn"
	FieldOp         = "_op"
	FieldCommitTime = "_commit_time"
	FieldXID        = "_xid"
	FieldRowID      = "_rowid"
	FieldSQL        = "_sql"
	FieldLogged     = "_logged"
)

// The values of FieldOp.
const (
	OpInsert = "insert"
	OpUpdate = "update"
	// OpBefore precedes an update that changes what identifies its row, and has the old values.
	OpBefore   = "before"
	OpDelete   = "delete"
	OpRead     = "read"
	OpTruncate = "truncate"
	OpDDL      = "ddl"
)

// The letters of FieldLogged, which has one for each of the table's columns.
const (
	Logged      = '1'
	NotLogged   = '0'
	Unavailable = 'u'
)

// datePartition names the folders of the days. Readers show it as a column.
const datePartition = "commit_date"

// Names hands out names that differ in more than letter case, which neither readers nor all file systems heed.
type Names map[string]bool

// FieldNames returns the Names of a file's columns, with those taken that the table's columns must not have.
func FieldNames() Names {
	return Names{
		FieldIndex: true, FieldSCN: true, FieldOp: true, FieldCommitTime: true, FieldXID: true,
		FieldRowID: true, FieldSQL: true, FieldLogged: true, datePartition: true,
	}
}

// Take returns the wanted name, with a number after it if it is taken.
func (n Names) Take(wanted string) string {
	name := wanted
	for i := 2; n[strings.ToLower(name)]; i++ {
		name = fmt.Sprintf("%s_%d", wanted, i)
	}
	n[strings.ToLower(name)] = true
	return name
}

func (n Name) parts() []string {
	if n.Container == "" {
		return []string{n.Owner, n.Table}
	}
	return []string{n.Container, n.Owner, n.Table}
}

// plainName joins the parts of a name, with "_" for each character that may mean something in a path or a pattern.
func plainName(name Name, separator string) string {
	const maxPartBytes = 80 // three of them fit in a file name
	parts := name.parts()
	for i, part := range parts {
		plain := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return r
			}
			return '_'
		}, part)
		parts[i] = strings.ToValidUTF8(plain[:min(len(plain), maxPartBytes)], "")
	}
	return strings.Join(parts, separator)
}

// folder returns the folder of a name, and chooses one the first time.
func (c *Catalog) folder(name Name) *Folder {
	if folder := c.folderOf[name]; folder != nil {
		return folder
	}
	path := plainName(name, ".")
	if strings.HasPrefix(path, "_") { // readers pass over such a folder
		path = "x" + path
	}
	folder := &Folder{Name: name, Path: c.paths.Take(path)}
	c.folderOf[name] = folder
	c.Folders = append(c.Folders, folder)
	return folder
}

// Path returns the name of the file whose first record has that commit time, _scn and _index.
// The names in a folder sort in the order in which the files were begun.
func (v *Version) Path(committed time.Time, first message.Position) string {
	return fmt.Sprintf("%s/%s=%s/%020d-%012d-v%d.parquet",
		v.Folder, datePartition, committed.UTC().Format(time.DateOnly), uint64(first.SCN), first.Index, v.Number)
}

// pattern matches the files of the version with that number, which may be "*".
func pattern(folder, number string) string {
	return fmt.Sprintf("%s/%s=*/*-v%s.parquet", folder, datePartition, number)
}
