package wiring

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"redoflow/internal/config"
	"redoflow/internal/sink"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/file/frames"
	"redoflow/internal/target"
)

func newFileTarget(_ context.Context, s TargetSetup) (target.Target, error) {
	codec, err := s.fileCodec()
	if err != nil {
		return nil, err
	}
	to, err := s.fileSink(codec)
	if err != nil {
		return nil, err
	}
	messages := s.Messages(to, s.Target.File.Terminator())
	if codec != nil {
		messages.Compress = codec.Append
	}
	return messages, nil
}

// fileCodec returns nil for plain files.
func (s TargetSetup) fileCodec() (*frames.Codec, error) {
	kind := s.Target.File.CompressionKind()
	if kind == "" {
		return nil, nil
	}
	return frames.New(kind, max(1, s.Budget.Workers))
}

// FileSink returns the sink of a file target, not yet open.
func (s TargetSetup) FileSink() (sink.Sink, error) {
	codec, err := s.fileCodec()
	if err != nil {
		return nil, err
	}
	return s.fileSink(codec)
}

func (s TargetSetup) fileSink(codec *frames.Codec) (sink.Sink, error) {
	w := s.Target.File
	switch w.Path {
	case "", "/dev/stdout":
		return file.NewOutput(os.Stdout), nil
	case "/dev/stderr":
		return file.NewOutput(os.Stderr), nil
	}
	if info, err := os.Stat(w.Path); err == nil && !info.Mode().IsRegular() {
		if info.IsDir() {
			return nil, fmt.Errorf("output %s is a folder; add a file name", w.Path)
		}
		if w.DirectIO {
			return nil, fmt.Errorf("output %s is a pipe or a device; set direct-io to false", w.Path)
		}
		if codec != nil {
			return nil, fmt.Errorf("output %s is a pipe or a device, where a crash could leave a frame unfinished\n"+
				"Set compression to none, and let its reader compress", w.Path)
		}
		return file.NewDevice(w.Path), nil
	}
	directBuffer := 0
	if w.DirectIO {
		directBuffer = file.DirectBuffer
	}
	files, err := file.New(file.Options{
		FS: s.FS, Log: s.Log, Output: w.Path, MaxSize: w.MaxFileSize.Bytes(), Append: w.Append, TimeFormat: w.TimestampFormat,
		Codec: codec, DirectBuffer: directBuffer, Binary: w.Format.Type == config.FormatProtobuf, StartSCN: s.givenStartSCN(),
		HandoverSCN: s.handoverSCN(),
		Terminator:  w.Terminator(), Journal: filepath.Join(s.Config.State.Path, s.Config.StateName(s.Target)+"-output.json"),
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}
