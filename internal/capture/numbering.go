package capture

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/oracle"
	"redoflow/internal/sequence"
	"redoflow/internal/sink"
	"redoflow/internal/snapshot"
	"redoflow/internal/target"
)

// numbering describes the settings in force to the target with an index.
func (r *run) numbering(index int) target.Numbering {
	cfg := r.cfg
	t := &cfg.Targets[index]
	numbering := r.numberingIn(r.state.Store, r.state.Saved(), t)
	numbering.FirstRelease = sync.OnceValue(func() string {
		if t.FirstReleaseDigest == "" || r.firstReleaseSentMore(cfg, t) {
			return ""
		}
		return t.FirstReleaseDigest
	})
	return numbering
}

// numberingIn is numbering without a look at the dictionary, so it takes the first release to have sent no more.
func (r *run) numberingIn(state snapshot.SealedReader, saved []*checkpoint.Checkpoint, t *config.Target) target.Numbering {
	from := new(checkpoint.Checkpoint) // a client may go back to any checkpoint
	if len(saved) > 0 && !t.ServesClient() {
		from = saved[len(saved)-1]
	}
	return target.Numbering{
		Digest:        numberingDigest(r.cfg, t, r.unsent),
		ReplaysChunks: snapshot.HasChunks(state, from),
		Spelling:      digestOf(t.Format(), r.cfg.Rules(t)),
		FirstRelease:  func() string { return t.FirstReleaseDigest },
	}
}

// numberingDigest changes with every setting that decides which of a target's events take a position.
// The spelling of values does not. unsent are transactions that are known never to have had a position.
//
// The digest is stored, so the text that is hashed must not change for settings that number as before.
func numberingDigest(cfg *config.Config, t *config.Target, unsent []oracle.XID) string {
	var tables, excluded [][]string
	for _, rule := range cfg.Rules(t) {
		if !rule.ProtectOnly {
			tables = append(tables, append([]string{rule.Container, rule.Owner, rule.Table, rule.Condition}, rule.Key...))
		}
	}
	for _, name := range cfg.Exclusions(t) {
		excluded = append(excluded, []string{name.Container, name.Owner, name.Table})
	}
	var skipped []string
	for _, xid := range cfg.SkipXIDs {
		if !slices.Contains(unsent, xid) {
			skipped = append(skipped, xid.String())
		}
	}
	// A transaction above the limit is left out only if gaps are reported. Otherwise it stops the run.
	var sizeLimit int64
	if cfg.OnGap == config.OnGapReport {
		sizeLimit = cfg.MaxTransaction.Bytes()
	}
	var ofFormat []any
	if f := t.Format(); f != nil {
		ofFormat = []any{
			f.Type, f.Layout.WholeTransaction, f.Layout.Begin, f.Layout.Commit, f.Debezium.TransactionMetadata,
			f.SplitKeyChanges, t.HasTableTopics(), t.Kafka != nil && t.Kafka.Truncates == config.TruncatesGap,
		}
	}
	source, events := &cfg.Source, &t.Events
	settings := digestOf(
		tables, excluded, skipped, sizeLimit, ofFormat,
		source.Schemaless, source.Adaptive, source.ContainerID, cfg.SendIncomplete,
		events.Truncate, events.SchemaChanges, events.DDL, events.Checkpoints, events.SystemTables,
		source.StartSCN, source.StartSequence, source.StartTime,
	)
	return settings + hiddenColumnsDigest(cfg, t)
}

// hiddenColumnsDigest is the end of a target.Numbering's Digest, or "".
func hiddenColumnsDigest(cfg *config.Config, t *config.Target) string {
	var hidden []any
	for _, rule := range cfg.Rules(t) {
		if rule.Protects() {
			hidden = append(hidden, rule.Container, rule.Owner, rule.Table, rule.MaskColumns, rule.DropColumns)
		}
	}
	if len(hidden) == 0 || t.Format() == nil || !cfg.CanReadTables() {
		return ""
	}
	return target.HiddenColumnsMark + digestOf(hidden...)
}

// firstReleaseSentMore reports whether the first release may have numbered rows that are left out now.
// Those are the delete of a key that another row has taken, where rows go by their keys, and the rows
// of a materialized view log or another table of Oracle's that a pattern matches.
//
// Otherwise later releases send only more kinds of event, so counting to that release's c_idx can repeat
// a message of its SCN, but skips none.
func (r *run) firstReleaseSentMore(cfg *config.Config, t *config.Target) bool {
	if t.Format().IsNative() || t.HasTableTopics() {
		return true
	}
	furthest := r.furthestCheckpoint()
	if furthest == nil || len(furthest.Containers) == 0 {
		return false
	}
	file, loadErr := r.state.LoadDictionary(furthest.Containers[0].Dictionary)
	selecting, filterErr := cfg.Compile(t)
	return loadErr != nil || filterErr != nil || file.PassesOver(selecting)
}

// filterDigest changes whenever the set of captured tables may. Checkpoints store it, so the text that is
// hashed for one target must stay as it is.
func filterDigest(cfg *config.Config) string {
	type name struct{ Owner, Table string }
	nameOf := func(container, owner, table string) name {
		if container != "" {
			owner = container + "\x00" + owner
		}
		return name{owner, table}
	}
	mode := 0
	if cfg.Source.Schemaless {
		mode += 2
	}
	if cfg.Source.Adaptive {
		mode += 4
	}
	var texts []string
	for i := range cfg.Targets {
		var excluded []name
		for _, exclusion := range cfg.Exclusions(&cfg.Targets[i]) {
			excluded = append(excluded, nameOf(exclusion.Container, exclusion.Owner, exclusion.Table))
		}
		text := fmt.Sprintf("%q %d", excluded, mode)
		for _, rule := range cfg.Rules(&cfg.Targets[i]) {
			if !rule.ProtectOnly {
				text += fmt.Sprintf("%q", nameOf(rule.Container, rule.Owner, rule.Table))
			}
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(slices.Compact(texts), "\n"))))
}

func digestOf(settings ...any) string {
	text, _ := json.Marshal(settings) // they are numbers, text and lists of those
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// A transaction that has stopped a run was never sent, so listing it in skip-xid renumbers nothing.
// Those transactions are kept in a file, so that the usual way past one repeats no message.
var unsentRecord = sink.Record[[]oracle.XID]{Kind: "unsent", Version: 1, Remedy: "Remove it to go on"}

const (
	unsentName = "unsent.json"
	maxUnsent  = 1000
)

func (r *run) loadUnsent() error {
	stored, err := unsentRecord.Get(r.state.Files, unsentName, r.state.Local().Path(unsentName))
	if stored != nil {
		r.unsent = *stored
	}
	return err
}

// noteUnsent records the transaction that a run has failed on, if any.
func (r *run) noteUnsent(failure error) {
	undecodable, ok := errors.AsType[*sequence.Undecodable](failure)
	if !ok || slices.Contains(r.unsent, undecodable.XID) {
		return
	}
	unsent := append(r.unsent[max(0, len(r.unsent)+1-maxUnsent):], undecodable.XID)
	if err := unsentRecord.Put(r.state.Files, unsentName, unsent); err != nil {
		r.Log.Warn("the transaction cannot be noted, so skipping it may repeat the messages of one SCN", "cause", err)
	}
}
