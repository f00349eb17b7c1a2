package capture

import (
	"crypto/sha256"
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
	// Tables is the tablesDigest, and Imported says that the file is OpenLogReplicator's.
	Tables   string `json:"tables,omitempty"`
	Imported bool   `json:"imported,omitempty"`
	// Former is the Config of the owner before this one.
	Former string `json:"former,omitempty"`
}

var ownerRecord = sink.Record[owner]{Kind: "owner", Version: 1, Remedy: "Remove it to go on"}

const ownerName = "owner.json"

const ownStateRemedy = "Give it a state folder of its own, with a copy of any dictionary file. " +
	"Or, to feed both from one pass, add its target or tables to that configuration"

func ownerOf(cfg *config.Config) (o owner, err error) {
	for i := range cfg.Targets {
		o.Places = append(o.Places, cfg.Targets[i].Place())
	}
	o.Tables, o.Imported = tablesDigest(cfg), cfg.Imported
	if isFile(cfg.Path) {
		o.Config, err = filepath.Abs(cfg.Path)
	}
	state, stateErr := filepath.Abs(cfg.State.Path)
	o.State = state
	return o, errors.Join(err, stateErr)
}

// tablesDigest identifies the tables that a configuration takes, and the columns that it hides.
func tablesDigest(cfg *config.Config) string {
	var hidden []string
	for i := range cfg.Targets {
		for _, rule := range cfg.Rules(&cfg.Targets[i]) {
			hidden = append(hidden, rule.ProtectedColumns()...)
		}
	}
	slices.Sort(hidden)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %q", filterDigest(cfg), slices.Compact(hidden))))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// lastOwner returns the configuration that has saved the checkpoints, or nil.
func lastOwner(cfg *config.Config, files statestore.Reader, saved []*checkpoint.Checkpoint) (*owner, error) {
	if len(saved) == 0 || saved[len(saved)-1].Provisional {
		return nil, nil
	}
	return ownerRecord.Get(files, ownerName, filepath.Join(cfg.State.Path, checkpoint.Prefix(cfg.Name)+ownerName))
}

// sharesPlace reports whether two configurations have a target in common.
func (o *owner) sharesPlace(other *owner) bool {
	return slices.ContainsFunc(o.Places, func(place string) bool { return slices.Contains(other.Places, place) })
}

// differenceFrom says what makes an earlier configuration in another file a capture of its own, or returns "".
func (o *owner) differenceFrom(earlier *owner) string {
	bothToStdout := slices.Contains(o.Places, config.Stdout) && slices.Contains(earlier.Places, config.Stdout)
	switch {
	// Scripts write an OpenLogReplicator file for each batch, with an output of its own.
	case !o.Imported && !o.sharesPlace(earlier):
		return "writes to " + earlier.Places[0]
	// Such a file with the same target may be the next version of the other, until the two take turns.
	case o.Imported && o.sharesPlace(earlier) && o.Config != earlier.Former:
		return ""
	case earlier.Tables != o.Tables:
		return "takes other tables or columns"
	case !o.Imported && !earlier.Imported && bothToStdout:
		return "has a reader of its own on stdout"
	}
	return ""
}

// refuseSecondConfiguration tells a second configuration from an edited or moved one by the first one's file, which
// is still there.
func refuseSecondConfiguration(cfg *config.Config, files statestore.Reader, saved []*checkpoint.Checkpoint) error {
	last, err := lastOwner(cfg, files, saved)
	if last == nil {
		return err
	}
	now, err := ownerOf(cfg)
	if err != nil || last.State != now.State || last.Config == now.Config || !isFile(last.Config) {
		return err
	}
	difference := now.differenceFrom(last)
	if difference == "" {
		return nil
	}
	return fmt.Errorf("%s has the position of %s, which %s. This configuration would get only the later commits, "+
		"and that one would miss them\n%s. If it replaces that file, rename or remove the file",
		cfg.State.Path, last.Config, difference, ownStateRemedy)
}

// CheckNewConfiguration refuses a configuration that is about to be written, if its state is that of another capture.
func CheckNewConfiguration(cfg *config.Config, folder checkpoint.Folder) error {
	saved, _, _ := folder.Load() // check and run report a state that cannot be read
	last, err := lastOwner(cfg, folder.Local(), saved)
	if last == nil {
		return err
	}
	now, err := ownerOf(cfg)
	if err != nil {
		return err
	}
	if now.sharesPlace(last) {
		return refuseSecondConfiguration(cfg, folder.Local(), saved)
	}
	return fmt.Errorf("%s has the position of a capture %s that writes to %s, so this one would get only the later commits\n"+
		"Choose another folder with --state, and put a copy of any dictionary file there. "+
		"To add or change a target of that capture, edit its file",
		cfg.State.Path, cfg.Name, last.Places[0])
}

// recordOwner is called once the targets have accepted the run, and before they are sent anything.
func (r *run) recordOwner() error {
	now, err := ownerOf(r.cfg)
	if err != nil {
		return err
	}
	last, _ := ownerRecord.Get(r.state.Files, ownerName, "") // it is only of use beside checkpoints, where it has been read
	if last != nil && last.Config == now.Config {
		now.Former = last.Former
	} else if last != nil {
		now.Former = last.Config
	}
	if reflect.DeepEqual(last, &now) {
		return nil
	}
	return ownerRecord.Put(r.state.Files, ownerName, now)
}
