package capture

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/sink"
	"redoflow/internal/statestore"
)

// Two configurations with one name and one state folder share a position, so each would get only a part of the
// changes. The state therefore records which configuration has used it last.

// owner is that configuration.
type owner struct {
	// Config and State are absolute paths. Config is empty if it was no file.
	Config string `json:"config"`
	State  string `json:"state"`
	// Places has each target's config.Target.Place.
	Places []string `json:"places"`
}

var ownerRecord = sink.Record[owner]{Kind: "owner", Version: 1, Remedy: "Remove it to go on"}

const ownerName = "owner.json"

const ownStateRemedy = "Give it a state folder of its own, with a copy of any dictionary file. " +
	"Or, to feed both from one pass, add its target to that configuration"

func ownerOf(cfg *config.Config) (o owner, err error) {
	for i := range cfg.Targets {
		o.Places = append(o.Places, cfg.Targets[i].Place())
	}
	if isFile(cfg.Path) {
		o.Config, err = filepath.Abs(cfg.Path)
	}
	state, stateErr := filepath.Abs(cfg.State.Path)
	o.State = state
	return o, errors.Join(err, stateErr)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// otherOwner returns the configuration that has saved the checkpoints, if cfg has none of its targets.
func otherOwner(cfg *config.Config, files statestore.Reader, saved []*checkpoint.Checkpoint) (*owner, error) {
	if len(saved) == 0 || saved[len(saved)-1].Provisional {
		return nil, nil
	}
	last, err := ownerRecord.Get(files, ownerName, filepath.Join(cfg.State.Path, checkpoint.Prefix(cfg.Name)+ownerName))
	if last == nil || slices.ContainsFunc(cfg.Targets, func(t config.Target) bool { return slices.Contains(last.Places, t.Place()) }) {
		return nil, err
	}
	return last, nil
}

// refuseSecondConfiguration tells a second configuration from an edited or moved one by the first one's file, which
// is still there. Scripts write an OpenLogReplicator file for each batch, with an output of its own, so those pass.
func refuseSecondConfiguration(cfg *config.Config, files statestore.Reader, saved []*checkpoint.Checkpoint) error {
	other, err := otherOwner(cfg, files, saved)
	if other == nil || cfg.Imported {
		return err
	}
	now, err := ownerOf(cfg)
	if err != nil || other.State != now.State || other.Config == now.Config || !isFile(other.Config) {
		return err
	}
	return fmt.Errorf("%s has the position of %s, which writes to %s. This configuration would get only the later commits, "+
		"and that one would miss them\n%s. If it replaces that file, rename or remove the file",
		cfg.State.Path, other.Config, other.Places[0], ownStateRemedy)
}

// CheckNewConfiguration refuses a configuration that is about to be written, if its state is that of a capture to other targets.
func CheckNewConfiguration(cfg *config.Config, folder checkpoint.Folder) error {
	saved, _, _ := folder.Load() // check and run report a state that cannot be read
	other, err := otherOwner(cfg, folder.Local(), saved)
	if other == nil {
		return err
	}
	return fmt.Errorf("%s has the position of a capture %s that writes to %s, so this one would get only the later commits\n"+
		"Choose another folder with --state, and put a copy of any dictionary file there. To add or change a target of that capture, edit its file",
		cfg.State.Path, cfg.Name, other.Places[0])
}

// recordOwner is called once the targets have accepted the run, and before they are sent anything.
func (r *run) recordOwner() error {
	now, err := ownerOf(r.cfg)
	if err != nil {
		return err
	}
	if last, _ := ownerRecord.Get(r.state.Files, ownerName, ""); reflect.DeepEqual(last, &now) {
		return nil
	}
	return ownerRecord.Put(r.state.Files, ownerName, now)
}
