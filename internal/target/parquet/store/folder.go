package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"redoflow/internal/vfs"
)

// The modes of what is written, before the umask. Other users' programs read it.
const (
	FileMode   fs.FileMode = 0o666
	folderMode fs.FileMode = 0o777
)

// parallelFiles is how many files are synced or sent at once.
const parallelFiles = 8

// Folder is a Store on a file system. Its work folder is Staged itself.
type Folder struct {
	FS   vfs.FS
	Path string
}

func (f *Folder) String() string { return f.Path }

// SparkRoot implements Store.
func (f *Folder) SparkRoot() string {
	absolute, _ := filepath.Abs(f.Path) // it fails only where the folder cannot be opened either
	return filepath.ToSlash(absolute)
}

// WorkFolder implements Store.
func (f *Folder) WorkFolder() string { return f.join(Staged) }

func (f *Folder) join(name string) string { return filepath.Join(f.Path, filepath.FromSlash(name)) }

// Read implements Store.
func (f *Folder) Read(_ context.Context, name string) ([]byte, error) {
	return vfs.ReadFile(f.FS, f.join(name))
}

// List implements Store.
func (f *Folder) List(_ context.Context, folder string) ([]string, error) {
	names, err := f.FS.ReadDir(f.join(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

// Walk implements Store.
func (f *Folder) Walk(ctx context.Context, folder, firstDay string, visit func(name string)) error {
	days, err := f.List(ctx, folder)
	if err != nil {
		return err
	}
	for _, day := range days {
		if day < firstDay || !strings.Contains(day, "=") { // the rest is someone else's
			continue
		}
		names, err := f.List(ctx, folder+"/"+day)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, name := range names {
			visit(day + "/" + name)
		}
	}
	return nil
}

// Lock implements Store.
func (f *Folder) Lock() (io.Closer, error) {
	if err := f.FS.MkdirAll(f.WorkFolder(), folderMode); err != nil {
		return nil, err
	}
	return f.FS.Lock(f.join(Private + "/lock"))
}

// Replace implements Store.
func (f *Folder) Replace(_ context.Context, name string, content []byte) error {
	return vfs.WriteAtomicWithMode(f.FS, f.join(name), FileMode, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// ReplaceGuarded implements Store. The lock is the guard.
func (f *Folder) ReplaceGuarded(ctx context.Context, name string, content []byte) error {
	return f.Replace(ctx, name, content)
}

// Stage implements Store.
func (f *Folder) Stage(ctx context.Context, files []File) error {
	err := eachFile(ctx, files, func(_ context.Context, file File) error {
		opened, err := f.FS.OpenFile(filepath.Join(f.WorkFolder(), file.Name), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(opened.Sync(), opened.Close())
	})
	if err != nil {
		return err
	}
	return f.FS.SyncDir(f.WorkFolder())
}

// Publish implements Store.
func (f *Folder) Publish(ctx context.Context, files []File) error {
	err := eachFile(ctx, files, func(_ context.Context, file File) error {
		day := filepath.Dir(f.join(file.Path))
		if err := f.FS.MkdirAll(day, folderMode); err != nil {
			return err
		}
		if err := f.move(file); err != nil {
			return err
		}
		// The folders above are synced too, since a process that was killed may have made them.
		return errors.Join(f.FS.SyncDir(day), f.FS.SyncDir(filepath.Dir(day)))
	})
	if err != nil {
		return err
	}
	return f.FS.SyncDir(f.Path)
}

func (f *Folder) move(file File) error {
	staged, path := filepath.Join(f.WorkFolder(), file.Name), f.join(file.Path)
	_, err := vfs.Size(f.FS, staged)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	size, err := vfs.Size(f.FS, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f.FS.Rename(staged, path)
	case err == nil && size != file.Size:
		return inTheWay(f, file.Path)
	}
	return err // A loss of power can leave a file that was moved under both names.
}

// Clean implements Store.
func (f *Folder) Clean(context.Context) error { return emptyFolder(f.FS, f.WorkFolder()) }

func emptyFolder(disk vfs.FS, folder string) error {
	names, err := disk.ReadDir(folder)
	for _, name := range names {
		err = errors.Join(err, disk.Remove(filepath.Join(folder, name)))
	}
	return err
}

// eachFile calls do for several files at once, and returns the first error.
func eachFile(ctx context.Context, files []File, do func(context.Context, File) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, file := range files {
		group.Go(func() error { return do(ctx, file) })
	}
	return group.Wait()
}
