// Package validate holds the rules between the keys of a configuration, whatever kind of file it came from.
package validate

import (
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"

	"redoflow/internal/config"
	"redoflow/internal/config/keys"
	"redoflow/internal/filter"
	"redoflow/internal/oracle"
)

// checker reports each fault to the decoder, which knows where in the file a field came from.
type checker struct {
	*keys.Decoder
	cfg *config.Config
}

// Config reports to d what is wrong with cfg.
func Config(cfg *config.Config, d *keys.Decoder) {
	c := checker{d, cfg}
	if strings.ContainsAny(cfg.Name, "/\\\x00") {
		c.Errorf(&cfg.Name, "becomes part of file names, so it cannot hold a slash, a backslash or NUL")
	}
	if listen := &cfg.Metrics.Listen; *listen != "" && !isAddress(*listen) {
		c.Errorf(listen, notAddress, keys.Quote(*listen))
	}
	c.memory(&cfg.Memory)
	c.source(&cfg.Source)
	c.snapshot(&cfg.Snapshot)
	c.selection(&cfg.Selection)
	if cfg.Debug.StopTable != nil {
		c.tableName(cfg.Debug.StopTable)
		c.needsNames(cfg.Debug.StopTable)
	}
	c.targets()
	c.unusedTableKeys()
	c.unmasked()
}

const notAddress = `%s is not HOST:PORT, such as "127.0.0.1:5000" or "[::1]:5000"`

func isAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	return err == nil && port != ""
}

func (c checker) memory(m *config.Memory) {
	const reserve = 4 * config.MB
	if c.Refused(&m.Max) {
		return
	}
	if m.Min > m.Max {
		c.Errorf(&m.Min, "%v is more than max; allowed: up to %v", m.Min, m.Max)
	}
	if m.Swap > m.Max-reserve {
		c.Errorf(&m.Swap, "%v leaves no room below max; allowed: 0 to %v", m.Swap, m.Max-reserve)
	}
}

func (c checker) source(s *config.Source) {
	if _, _, err := s.StartTime.Parse(); err != nil {
		c.Errorf(&s.StartTime, "%v", err)
	}
	const keepOne = "cannot be given with %q; keep one of the two"
	switch bySCN := s.StartSCN != oracle.NoSCN; {
	case s.StartTime != "" && bySCN:
		c.Errorf(&s.StartTime, keepOne, "start-scn")
	case s.StartAgo > 0 && bySCN:
		c.Errorf(&s.StartAgo, keepOne, "start-scn")
	case s.StartAgo > 0 && s.StartTime != "":
		c.Errorf(&s.StartAgo, keepOne, "start-time")
	}
	var names []config.Identifier
	for i := range s.Containers {
		container := &s.Containers[i]
		if slices.Contains(names, container.Name) {
			c.Errorf(&container.Name, "is listed twice")
		}
		names = append(names, container.Name)
		if container.Server != "" && s.Reader != config.ReaderOnline {
			c.Errorf(&container.Server, "has no meaning with the %s reader; remove it", s.Reader)
		}
	}
	if s.ContainerID != nil && len(s.Containers) > 0 {
		c.Errorf(&s.ContainerID, keepOne, "containers")
	}
	if s.SFTP == nil {
		return
	}
	if s.BFile != nil {
		c.Errorf(&s.BFile, keepOne, "sftp")
	}
	if s.SFTP.HostKey != "" && s.SFTP.KnownHosts != "" {
		c.Errorf(&s.SFTP.HostKey, keepOne, "known-hosts")
	}
	if c.Given(&s.SFTP.Passphrase) && s.SFTP.KeyFile == "" {
		c.Errorf(&s.SFTP.Passphrase, `needs "key-file"`)
	}
}

// needsNames refuses a field that names tables or columns, if the capture is schemaless.
func (c checker) needsNames(field any) {
	if c.cfg.Source.Schemaless {
		c.Errorf(field, "cannot work: a schemaless capture reads no names of tables or columns")
	}
}

func (c checker) selection(s *config.Selection) {
	if len(s.Tables) > 0 {
		c.needsNames(&s.Tables)
	}
	if len(s.Exclude) > 0 {
		c.needsNames(&s.Exclude)
	}
	for i := range s.Tables {
		c.table(&s.Tables[i])
	}
	for i := range s.Exclude {
		c.tableName(&s.Exclude[i])
	}
}

func (c checker) tableName(n *config.TableName) {
	switch {
	case n.Regex != nil && n.Name != "":
		c.Errorf(&n.Regex, `cannot be given with "name"; keep one of the two`)
	case n.Regex == nil && n.Name == "":
		c.Errorf(&n.Name, `needs a "name", such as SALES.ORDERS, or a "regex"`)
	case len(n.Name) > maxTableName:
		c.Errorf(&n.Name, "is longer than %d bytes", maxTableName)
	case n.Regex == nil:
		name, err := n.Name.Patterns()
		if err != nil {
			c.Errorf(&n.Name, "%v", err)
		}
		c.listedContainer(name.Container, &n.Name)
	default:
		c.patterns(n.Regex)
	}
}

// maxTableName keeps the patterns of a name, with every letter escaped, within filter.MaxPattern.
const maxTableName = filter.MaxPattern / 2

func (c checker) patterns(p *config.Patterns) {
	for _, pattern := range []*string{&p.Container, &p.Owner, &p.Table} {
		if strings.Contains(*pattern, "%") {
			c.Warnf(pattern, `is a regular expression, in which %% is no wildcard; write ".*" for any text`)
		}
	}
	fields := map[string]any{"container": &p.Container, "owner": &p.Owner, "table": &p.Table}
	c.rule(filter.Rule{Container: p.Container, Owner: p.Owner, Table: p.Table}, fields)
	c.listedContainer(p.Container, &p.Container)
}

// listedContainer refuses a name that would hold in no container. If none is listed, only the dictionary can tell.
func (c checker) listedContainer(pattern string, field any) {
	if pattern == "" {
		return
	}
	var listed []string
	for _, container := range c.cfg.Source.Containers {
		listed = append(listed, string(container.Name))
	}
	names, err := filter.Compile([]filter.Rule{{Container: pattern, Owner: "X", Table: "X"}}, nil)
	if err == nil && len(listed) > 0 && names.CheckContainers(listed) != nil {
		c.Errorf(field, "is for a container that is not captured; source.containers lists %s", strings.Join(listed, ", "))
	}
}

func (c checker) table(t *config.Table) {
	c.tableName(&t.TableName)
	rule := t.Rule()
	rule.Container, rule.Owner, rule.Table = "", "X", "X" // the name has been checked
	if rule.Protects() || len(rule.Key)+len(rule.Tag) > 0 || rule.Condition != "" {
		c.rule(rule, map[string]any{
			"key": &t.Key, "tag": &t.Tag, "condition": &t.Condition, "drop-columns": &t.Drop, "mask-columns": &t.Mask,
		})
	}
	if c.Given(&t.MaskText) && len(t.Mask) == 0 && !c.Refused(&t.Mask) {
		c.Warnf(&t.MaskText, "has no effect, since no column is masked")
	}
}

// rule reports the faults that package filter finds. fields has the field for each of its names for them.
func (c checker) rule(rule filter.Rule, fields map[string]any) {
	_, err := filter.Compile([]filter.Rule{rule}, nil)
	faults, _ := errors.AsType[filter.Errors](err)
	for _, fault := range faults {
		if field := fields[fault.Field]; !c.HasRefusedKey(field) {
			c.Errorf(field, "%v", fault.Err)
		}
	}
}

// unmasked warns of each setting that puts redo itself somewhere, though columns are hidden.
func (c checker) unmasked() {
	const bare = "%s the values of dropped and masked columns too; restrict who may read %s"
	cfg := c.cfg
	if !cfg.Protects() {
		return
	}
	if cfg.Debug.Dump == config.DumpValues {
		c.Warnf(&cfg.Debug.Dump, bare, "dumps", "dump-path")
	}
	if cfg.Source.RedoCopyPath != "" {
		c.Warnf(&cfg.Source.RedoCopyPath, bare, "copies", "that folder")
	}
	if cfg.State.Type == config.StateKafka {
		c.Warnf(&cfg.State.Type, bare, "kafka stores open transactions with", "the state topic")
	}
}

// unusedTableKeys refuses what the top level says of a table, where no target takes its tables. Masks and drops
// hold for all targets, but a condition that did so would take changes from a replica unasked.
func (c checker) unusedTableKeys() {
	cfg := c.cfg
	if len(cfg.Targets) == 0 || slices.ContainsFunc(cfg.Targets, func(t config.Target) bool { return len(t.Tables) == 0 }) {
		return
	}
	for i := range cfg.Tables {
		table := &cfg.Tables[i]
		for _, field := range []any{&table.Condition, &table.Key, &table.Tag} {
			if c.Given(field) {
				c.Errorf(field, "has no effect, since every target has its own tables; move it there")
			}
		}
	}
}

// targetName is safe in the names of files and of Kafka topics.
var targetName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (c checker) targets() {
	cfg := c.cfg
	named := map[string]bool{}
	for i := range cfg.Targets {
		t := &cfg.Targets[i]
		c.selection(&t.Selection)
		if !c.hasOneWriter(t) {
			continue
		}
		// Some file systems do not tell letter case apart.
		switch name := strings.ToLower(t.Name); {
		case !targetName.MatchString(name):
			c.Errorf(&t.Name, "must be 1 to 64 letters, digits, underscores and hyphens")
		case named[name]:
			c.Errorf(&t.Name, `another target is also called %q; give each a "name" of its own`, t.Name)
		default:
			named[name] = true
		}
		if t.ServesClient() && len(cfg.Targets) > 1 {
			c.Errorf(t, "a client has its own pace, so %s must be the only target; run a process for it", t.Kind())
		}
		c.target(t)
	}
	c.sharedOutputs()
	c.stateInKafka()
}
