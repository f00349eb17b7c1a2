package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"

	"redoflow/internal/vfs"
)

// S3 is a Store under a prefix of a bucket. It publishes a file by copying it within the bucket.
type S3 struct {
	S3Options
	client *minio.Client
	// etag is that of the file last read or written under guard, or "" if there was none.
	etag string
	// patient says that the bucket has taken a write, so that the settings are right.
	patient bool
}

func (s *S3) String() string { return "s3://" + path.Join(s.Bucket, s.Prefix) }

// SparkRoot implements Store.
func (s *S3) SparkRoot() string { return "s3a://" + path.Join(s.Bucket, s.Prefix) }

// WorkFolder implements Store.
func (s *S3) WorkFolder() string { return filepath.Join(s.Work, "files") }

func (s *S3) key(name string) string { return path.Join(s.Prefix, name) }

// Read implements Store.
func (s *S3) Read(ctx context.Context, name string) (content []byte, err error) {
	s.etag = ""
	err = s.request(ctx, "reading", name, func() error {
		body, info, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.Bucket, s.key(name), minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		s.etag = info.ETag
		content, err = io.ReadAll(body)
		return err
	})
	return content, err
}

// List implements Store. It stops after as many names as one run leaves staged at most.
func (s *S3) List(ctx context.Context, folder string) (names []string, err error) {
	const maxNames = 100_000
	prefix := strings.TrimPrefix(s.key(folder)+"/", "/")
	err = s.request(ctx, "listing", folder, func() error {
		names = nil
		for object := range s.client.ListObjectsIter(ctx, s.Bucket, minio.ListObjectsOptions{Prefix: prefix}) {
			if object.Err != nil || len(names) == maxNames {
				return object.Err
			}
			if name := strings.Trim(strings.TrimPrefix(object.Key, prefix), "/"); name != "" {
				names = append(names, name)
			}
		}
		return ctx.Err()
	})
	return names, err
}

// Walk implements Store, with one request for each thousand files.
func (s *S3) Walk(ctx context.Context, folder, firstDay string, visit func(name string)) error {
	prefix := s.key(folder) + "/"
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	if firstDay != "" {
		// Some servers pass over a whole folder if they are to start after its very name.
		options.StartAfter = prefix + firstDay[:len(firstDay)-1]
	}
	return s.request(ctx, "listing", folder, func() error {
		for object := range s.client.ListObjectsIter(ctx, s.Bucket, options) {
			if object.Err != nil {
				return object.Err
			}
			visit(strings.TrimPrefix(object.Key, prefix))
			options.StartAfter = object.Key // another attempt goes on from here
		}
		return ctx.Err()
	})
}

// Lock implements Store.
func (s *S3) Lock() (io.Closer, error) {
	if err := s.FS.MkdirAll(s.WorkFolder(), vfs.PrivateFolder); err != nil {
		return nil, err
	}
	return s.FS.Lock(filepath.Join(s.Work, "lock"))
}

// put sends an object in one request, which is how it appears whole or not at all.
func (s *S3) put(ctx context.Context, name string, content io.ReaderAt, size int64, opts minio.PutObjectOptions) (string, error) {
	var etag string
	opts.DisableMultipart, opts.SendContentMd5 = true, true
	err := s.request(ctx, "writing", name, func() error {
		info, err := s.client.PutObject(ctx, s.Bucket, s.key(name), io.NewSectionReader(content, 0, size), size, opts)
		etag = info.ETag
		return err
	})
	return etag, err
}

// Replace implements Store.
func (s *S3) Replace(ctx context.Context, name string, content []byte) error {
	_, err := s.put(ctx, name, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	return err
}

// ReplaceGuarded implements Store, by a conditional write.
func (s *S3) ReplaceGuarded(ctx context.Context, name string, content []byte) error {
	var condition minio.PutObjectOptions
	if s.etag == "" {
		condition.SetMatchETagExcept("*")
	} else {
		condition.SetMatchETag(s.etag)
	}
	etag, err := s.put(ctx, name, bytes.NewReader(content), int64(len(content)), condition)
	if errors.Is(err, errChanged) {
		// The other writer is this one, if a request was sent again because its answer was lost.
		if found, readErr := s.Read(ctx, name); readErr == nil && bytes.Equal(found, content) {
			etag, err = s.etag, nil
		}
	}
	s.etag = etag
	s.patient = s.patient || err == nil
	return err
}

// Probe writes and removes a small object, to see that the bucket allows both.
func (s *S3) Probe(ctx context.Context) error {
	const name = Private + "/probe"
	if err := s.Replace(ctx, name, []byte("a full bucket refuses this")); err != nil {
		return err
	}
	return s.remove(ctx, name)
}

// Stage implements Store.
func (s *S3) Stage(ctx context.Context, files []File) error {
	return eachFile(ctx, files, func(ctx context.Context, file File) error {
		local := filepath.Join(s.WorkFolder(), file.Name)
		opened, err := s.FS.OpenFile(local, os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		options := minio.PutObjectOptions{ContentType: "application/vnd.apache.parquet"}
		_, err = s.put(ctx, Staged+"/"+file.Name, opened, file.Size, options)
		return errors.Join(err, opened.Close(), s.FS.Remove(local))
	})
}

// Publish implements Store.
func (s *S3) Publish(ctx context.Context, files []File) error {
	return eachFile(ctx, files, func(ctx context.Context, file File) error {
		staged := Staged + "/" + file.Name
		size, err := s.size(ctx, file.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = s.copy(ctx, staged, file.Path)
		case err == nil && size != file.Size:
			if _, err = s.size(ctx, staged); err == nil {
				err = inTheWay(s, file.Path)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // It was published before, and its reader has moved or replaced it.
		}
		if err != nil {
			return err
		}
		return s.remove(ctx, staged)
	})
}

func (s *S3) size(ctx context.Context, name string) (size int64, err error) {
	err = s.request(ctx, "looking for", name, func() error {
		info, err := s.client.StatObject(ctx, s.Bucket, s.key(name), minio.StatObjectOptions{})
		size = info.Size
		return err
	})
	return size, err
}

func (s *S3) copy(ctx context.Context, from, to string) error {
	if _, err := s.size(ctx, from); err != nil { // servers differ in how a copy reports a missing source
		return err
	}
	return s.request(ctx, "writing", to, func() error {
		source := minio.CopySrcOptions{Bucket: s.Bucket, Object: s.key(from)}
		_, err := s.client.CopyObject(ctx, minio.CopyDestOptions{Bucket: s.Bucket, Object: s.key(to)}, source)
		return err
	})
}

func (s *S3) remove(ctx context.Context, name string) error {
	return s.request(ctx, "removing", name, func() error {
		return s.client.RemoveObject(ctx, s.Bucket, s.key(name), minio.RemoveObjectOptions{})
	})
}

// Clean implements Store.
func (s *S3) Clean(ctx context.Context) error {
	names, err := s.List(ctx, Staged)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.remove(ctx, Staged+"/"+name); err != nil {
			return err
		}
	}
	return emptyFolder(s.FS, s.WorkFolder())
}
