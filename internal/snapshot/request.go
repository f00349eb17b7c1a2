package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/vfs"
)

// A user's request is a file in the state folder. The capture puts an answer beside it, and removes it.
const (
	requestSuffix = ".request"
	answerSuffix  = ".answer"
)

// Request asks a capture to copy tables, or to give that up.
type Request struct {
	// Tables are OWNER.NAME, or CONTAINER.OWNER.NAME if the run names containers. A * stands for any
	// characters. Letter case counts only if some table has the very name.
	Tables []string `json:"tables"`
	// Targets are all if there are none.
	Targets []string `json:"targets,omitempty"`
	// Truncate empties each table at the targets first.
	Truncate bool `json:"truncate,omitempty"`
	Cancel   bool `json:"cancel,omitempty"`
}

// Answer says what has become of a Request.
type Answer struct {
	Error  string           `json:"error,omitempty"`
	Tables []change.TableID `json:"tables,omitempty"`
	Names  []string         `json:"names,omitempty"`
	// NextEntry is the least checkpoint.Copies.NextEntry of a checkpoint that follows the request.
	NextEntry uint64 `json:"next-entry,omitempty"`
}

// Ticket is a Request that has been submitted.
type Ticket struct {
	folder checkpoint.Folder
	path   string // without a suffix
}

func requestPrefix(folder checkpoint.Folder) string {
	return url.QueryEscape(folder.Name) + "-snapshot-"
}

// Submit leaves a request for the capture that has the state folder, or for the next one.
func Submit(folder checkpoint.Folder, request Request) (Ticket, error) {
	name := fmt.Sprintf("%s%019d-%d", requestPrefix(folder), time.Now().UnixNano(), os.Getpid())
	ticket := Ticket{folder, filepath.Join(folder.Dir, name)}
	return ticket, writeShared(folder.FS, ticket.path+requestSuffix, request)
}

// writeShared writes a file that another user of the folder can read.
func writeShared(fsys vfs.FS, path string, value any) error {
	file, err := fsys.OpenFile(path+vfs.TempSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(value), file.Sync(), file.Close()); err != nil {
		return err
	}
	return fsys.Rename(path+vfs.TempSuffix, path)
}

func readShared(fsys vfs.FS, path string, value any) error {
	const maxBytes = 16 << 20
	file, err := fsys.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewDecoder(io.NewSectionReader(file, 0, maxBytes)).Decode(value)
}

// Answer returns the capture's answer and removes it, or returns nil if there is none yet.
func (t Ticket) Answer() (*Answer, error) {
	answer := new(Answer)
	err := readShared(t.folder.FS, t.path+answerSuffix, answer)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return answer, errors.Join(err, t.folder.FS.Remove(t.path+answerSuffix))
}

// listRequests returns the paths of the requests, oldest first.
func listRequests(folder checkpoint.Folder) (paths []string) {
	names, _ := folder.FS.ReadDir(folder.Dir) // a fault in the folder shows at the next checkpoint
	for _, name := range names {
		if strings.HasPrefix(name, requestPrefix(folder)) && strings.HasSuffix(name, requestSuffix) {
			paths = append(paths, filepath.Join(folder.Dir, name))
		}
	}
	return paths
}

// takeRequest carries out a request or refuses it. After a crash in between, it is carried out again.
func (c *Copier) takeRequest(path string) error {
	fsys := c.opts.State.FS
	var request Request
	var answer Answer
	var entries []*entry
	refusal := readShared(fsys, path, &request)
	if errors.Is(refusal, fs.ErrNotExist) {
		return nil // it was listed again while it was being taken
	}
	if refusal == nil {
		entries, refusal = c.entriesFor(&request, &answer)
	}
	if refusal != nil {
		c.opts.Log.Error("a request for a snapshot is refused", "cause", refusal)
		answer = Answer{Error: refusal.Error()}
	} else if err := c.enter(c.complete(), entries...); err != nil {
		return err
	}
	answer.NextEntry = c.nextEntry
	c.changed = c.changed || refusal == nil
	err := writeShared(fsys, strings.TrimSuffix(path, requestSuffix)+answerSuffix, answer)
	return c.opts.State.Local().WriteError(errors.Join(err, fsys.Remove(path)))
}

func (c *Copier) entriesFor(request *Request, answer *Answer) (entries []*entry, err error) {
	if c.opts.Open == nil && !request.Cancel {
		return nil, errNoConnection
	}
	for _, name := range request.Targets {
		if !slices.Contains(c.opts.Targets, name) {
			return nil, fmt.Errorf("the capture has no target %q; it has %q", name, c.opts.Targets)
		}
	}
	for _, pattern := range request.Tables {
		found := false
		for _, t := range c.match(pattern) {
			e, err := c.entryFor(request, t)
			if err != nil {
				return nil, err
			}
			found = found || e != nil
			if e != nil && !slices.Contains(answer.Tables, t.id()) {
				entries = append(entries, e)
				answer.Tables, answer.Names = append(answer.Tables, t.id()), append(answer.Names, t.name())
			}
		}
		if !found && request.Cancel {
			return nil, fmt.Errorf("no table %q is being copied; 'redoflow status' lists those that are", pattern)
		} else if !found {
			return nil, fmt.Errorf("no table %q is captured for the targets; write OWNER.NAME, or add the table to the configuration", pattern)
		}
	}
	return entries, nil
}

// entryFor returns nil if the request does not concern the table.
func (c *Copier) entryFor(request *Request, t table) (*entry, error) {
	e := &entry{Table: t.id(), Cancel: request.Cancel}
	if request.Cancel {
		if c.copies[e.Table] == nil {
			return nil, nil
		}
		return e, nil
	}
	e.Request = &scope{Empty: request.Truncate}
	for _, target := range t.takers() {
		name := c.opts.Targets[target]
		if len(request.Targets) > 0 && !slices.Contains(request.Targets, name) {
			continue
		}
		if !t.canEmpty(target) && (request.Truncate || len(t.seenBy(target).Key) == 0) {
			return nil, fmt.Errorf("table %s must be emptied at target %s first, which is not sent a TRUNCATE\n"+
				"Let the target take truncations, or copy a table with a key and without --truncate", t.name(), name)
		}
		e.Targets = append(e.Targets, name)
	}
	if len(e.Targets) == 0 {
		return nil, nil
	}
	return e, nil
}

// match returns the tables that a request's name stands for.
func (c *Copier) match(pattern string) []table {
	var all []table
	c.eachTable(func(t table) { all = append(all, t) })
	return matching(pattern, all, table.name)
}

// matching returns the candidates that have the very name, or else those whose names fit it in any letter case.
func matching[T any](pattern string, candidates []T, nameOf func(T) string) (exact []T) {
	var alike []T
	bare := strings.ReplaceAll(pattern, `"`, "")
	for _, t := range candidates {
		if nameOf(t) == bare {
			exact = append(exact, t)
		} else if matches(strings.ToUpper(bare), strings.ToUpper(nameOf(t))) {
			alike = append(alike, t)
		}
	}
	if len(exact) == 0 {
		return alike
	}
	return exact
}

// matches reports whether a name fits a pattern in which * stands for any characters.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	rest, fits := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		fits = fits && found
	}
	return fits && strings.HasSuffix(rest, parts[len(parts)-1])
}

// beginRequested begins the copy that a user or a target has asked for. Without a key, old rows cannot be replaced one by one.
func (c *Copier) beginRequested(t table, e *entry) {
	reason, message := checkpoint.CopyRequested, "copying a table, as was requested"
	if e.Needed {
		reason, message = checkpoint.CopyOfNew, "copying a table that is stale at a target"
	}
	edited := c.edit(t, reason)
	edited.Rows, edited.Blocks = 0, 0
	for _, target := range t.takers() {
		if c.isFor(e, target) {
			c.add(t, edited, target, scope{Empty: e.Request.Empty || len(t.seenBy(target).Key) == 0})
		}
	}
	c.opts.Log.Info(message, "table", t.name())
	c.keep(t, edited, true)
}
