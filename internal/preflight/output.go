package preflight

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"redoflow/internal/config"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/kafka"
	"redoflow/internal/sink/stream"
	"redoflow/internal/vfs"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

func (c *checker) folders(_ context.Context, s *Step) {
	folders := [][2]string{{"state", c.cfg.State.Path}, {"swap", c.cfg.Memory.SwapPath}, {"copy", c.cfg.Source.RedoCopyPath}}
	var tried []string
	for _, folder := range folders {
		if folder[1] == "" {
			continue
		}
		tried = append(tried, folder[0]+" in "+folder[1])
		if err := writable(folder[1], true); err != nil {
			s.add(true, fmt.Sprintf("the %s folder %s cannot be written: %v", folder[0], folder[1], err), folderRemedy)
		}
	}
	s.Summary = strings.Join(tried, ", ")
}

const folderRemedy = "Create the folder and let this user write to it, or configure another."

// writable makes and removes a file in a folder. If the folder is missing and may be made, its
// nearest parent is tried.
func writable(dir string, mayBeMade bool) error {
	probe, err := os.CreateTemp(dir, ".redoflow-check-")
	if parent := filepath.Dir(dir); errors.Is(err, os.ErrNotExist) && mayBeMade && parent != dir {
		return writable(parent, true)
	}
	if err != nil {
		return errors.Unwrap(err) // without the probe's name
	}
	_, err = probe.WriteString("a full disk refuses this")
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// target checks the target with an index. It does not open it, which would take it from a running capture.
func (c *checker) target(ctx context.Context, s *Step, index int) {
	t := &c.cfg.Targets[index]
	setup := wiring.TargetSetup{Config: c.cfg, Target: t, FS: vfs.OS, Log: c.log}
	tables := view.TablesOf(c.containers, index)
	switch t.Kind() {
	case config.KindFile:
		checkOutputFile(s, t.File.Path)
		c.checkFileJournal(s, setup, index)
	case config.KindNetwork, config.KindZeroMQ:
		checkServer(ctx, s, t.Server())
	case config.KindKafka:
		checkKafka(ctx, s, setup.KafkaOptions())
		c.checkKafkaState(ctx, s, setup.KafkaOptions(), index)
		if registry := t.Kafka.Registry; registry != nil {
			s.Summary += "; schema registry " + strings.Join(registry.URLs, ",")
		}
		if s.Failed() {
			s.Findings = slices.Concat(s.Findings, setup.FormatFindings(tables), setup.SchemaFindings(ctx, tables))
			return
		}
	case config.KindPostgres:
		c.checkPostgres(ctx, s, setup, index)
		return
	case config.KindParquet:
		c.checkParquet(ctx, s, setup, index)
	case config.KindDiscard:
		s.skip("messages are discarded")
	}
	findings, err := setup.Review(ctx, tables)
	s.Findings = append(s.Findings, findings...)
	s.fail(err, "Check the target's settings.")
}

func checkServer(ctx context.Context, s *Step, server *config.Network) {
	s.Summary = "a client connects to " + server.Listen
	if endpoint, err := stream.ParseEndpoint(server.Listen); !s.fail(err, "") && endpoint.Network != "unix" {
		checkListen(ctx, s, endpoint.Address)
	}
	if files := server.TLS; files.Certificate != "" {
		_, err := stream.TLSFiles{Certificate: files.Certificate, Key: files.Key, CA: files.ClientCA}.Load()
		s.fail(err, "Check the paths of the certificate and its key.")
	}
}

// checkFileJournal foresees the file writer's refusal of its journal or its newest file.
func (c *checker) checkFileJournal(s *Step, setup wiring.TargetSetup, index int) {
	writer, err := setup.FileSink()
	files, isFiles := writer.(*file.Sink)
	if err != nil || !isFiles || c.saved == nil {
		return // other findings report a wrong output or state
	}
	saved := c.saved[index]
	if !saved.Started && !saved.Joining && c.cfg.State.Type == config.StateKafka {
		return // the run gets its checkpoints from the topic
	}
	err = files.CheckState(saved)
	isRunning := errors.As(vfs.CheckLock(c.folder().LockPath()), new(*vfs.LockedError))
	if isRunning && errors.Is(err, file.ErrUnfinished) || s.fail(err, "") || isRunning {
		return
	}
	if doubt := files.Doubt(saved); doubt != nil {
		message, remedy, _ := strings.Cut(doubt.Error(), "\n")
		s.add(false, message, remedy)
	}
}

func checkOutputFile(s *Step, output string) {
	if output == "" {
		s.Summary = "standard output"
		return
	}
	s.Summary = output
	info, err := os.Stat(output)
	switch {
	case err != nil:
		if err := writable(filepath.Dir(output), false); err != nil {
			s.add(true, fmt.Sprintf("the folder of %s cannot be written: %v", output, err), folderRemedy)
		}
	case info.IsDir():
		s.add(true, output+" is a folder", "Add a file name to the writer's output.")
	case info.Mode().IsRegular():
		file, err := os.OpenFile(output, os.O_WRONLY, 0)
		if !s.fail(err, "Let this user write to the file.") {
			file.Close()
		}
	}
}

func (c *checker) metrics(ctx context.Context, s *Step) {
	if c.cfg.Metrics.Listen == "" {
		s.skip("they are off")
		return
	}
	s.Summary = c.cfg.Metrics.Listen
	address := s.Summary
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	checkListen(ctx, s, address)
}

// checkListen only warns of an address that answers, since that may be this very capture.
func checkListen(ctx context.Context, s *Step, address string) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil {
		listener.Close()
		return
	}
	// The text serves on Windows too, whose error number is another.
	if text := err.Error(); strings.Contains(text, "already in use") || strings.Contains(text, "Only one usage") {
		s.add(false, address+" is in use", "That is right if this capture is running. Otherwise stop what listens there, or choose another port.")
		return
	}
	s.fail(err, "Choose an address of this host, and a port that this user may open.")
}

func checkKafka(ctx context.Context, s *Step, o kafka.Options) {
	checkBrokers(ctx, s, o.Properties.Brokers)
	if s.Failed() {
		return
	}
	warnings, err := kafka.Check(ctx, o)
	for _, warning := range warnings {
		message, remedy, _ := strings.Cut(warning.Error(), "\n")
		s.add(false, message, remedy)
	}
	s.fail(err, "Check the target's properties.")
}

// checkKafkaState leaves out a state that is kept in Kafka, since the folder is then only its cache.
func (c *checker) checkKafkaState(ctx context.Context, s *Step, o kafka.Options, index int) {
	if !s.Failed() && c.saved != nil && c.cfg.State.Type != config.StateKafka {
		s.fail(kafka.CheckState(ctx, o, c.saved[index]), "")
	}
}

func checkBrokers(ctx context.Context, s *Step, addresses []string) {
	s.Summary = "brokers " + strings.Join(addresses, ",")
	var faults []string
	for _, address := range addresses {
		if conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address); err != nil {
			faults = append(faults, err.Error())
		} else {
			conn.Close()
		}
	}
	for _, fault := range faults {
		s.add(len(faults) == len(addresses), fault, "Check bootstrap.servers, and that the broker is up.")
	}
}
