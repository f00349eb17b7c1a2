// Package configfile loads a configuration from either kind of file: redoflow's YAML, or OpenLogReplicator's JSON.
package configfile

import (
	"path/filepath"
	"regexp"
	"strings"

	"redoflow/internal/compat/olr/olrconfig"
	"redoflow/internal/config"
	"redoflow/internal/config/keys"
	"redoflow/internal/config/yamlfile"
	"redoflow/internal/textfile"
)

// Load reads and checks the file at path, and fetches its secrets. Faults in the file come as one
// *config.Error. Warnings are returned with or without an error.
func Load(path string) (*config.Config, []config.Problem, error) { return Loader{}.Load(path) }

// Loader reads configurations.
type Loader struct {
	// SkipSecrets leaves secrets from variables and files empty, for work that connects to nothing.
	SkipSecrets bool
}

// Load is the function Load, with the loader's options.
func (l Loader) Load(path string) (*config.Config, []config.Problem, error) {
	text, err := textfile.ReadFile(path, keys.MaxFileBytes)
	if err != nil {
		return nil, nil, err
	}
	cfg, warnings, err := l.Parse(path, text)
	if err == nil {
		cfg.Path = path
	}
	return cfg, warnings, err
}

// Parse is Load for UTF-8 text. The name stands for the file in messages.
func (l Loader) Parse(name string, text []byte) (*config.Config, []config.Problem, error) {
	if !isOwn(name, text) {
		return olrconfig.Loader{SkipSecrets: l.SkipSecrets}.Parse(name, text)
	}
	cfg, warnings, err := yamlfile.Loader{SkipSecrets: l.SkipSecrets}.Parse(name, text)
	if err == nil {
		olrconfig.Inherit(cfg)
	}
	return cfg, warnings, err
}

// Each kind of file has a required key that the other lacks.
var (
	importedKey = regexp.MustCompile(`(?m)^[^#]*"version"\s*:`)
	ownKey      = regexp.MustCompile(`(?m)^targets:|"targets"\s*:`)
)

// isOwn reports whether a file has redoflow's own keys. A file may have any name, such as /dev/stdin.
func isOwn(name string, text []byte) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".yaml", ".yml":
		return ownKey.Match(text) || !importedKey.Match(text)
	}
	return ownKey.Match(text) && !importedKey.Match(text)
}
