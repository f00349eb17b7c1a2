package capture

import (
	"strings"
	"testing"

	"redoflow/internal/config/configtest"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

func TestOnlySettingsThatRenumberMessagesChangeTheDigest(t *testing.T) {
	// A change is "PLACE: KEYS", and its keys go where the file has <PLACE>.
	const file = `{<top> name: A, source: {<source> logs: redo}, tables: [{<table> name: A.B}, <tables>],
  targets: [{<target> kafka: {<kafka> brokers: k, format: {<format> show: {<show>}}}}]}`
	digestAfter := func(change string) string {
		changed, keys, _ := strings.Cut(change, ": ")
		text := strings.Replace(file, "<"+changed+">", keys+",", 1)
		for _, place := range []string{"top", "source", "table", "tables", "target", "kafka", "format", "show"} {
			text = strings.Replace(text, "<"+place+">", "", 1)
		}
		cfg := configtest.Parse(t, "%s", text)
		return numberingDigest(cfg, &cfg.Targets[0], []oracle.XID{{Segment: 1, Slot: 1, Sequence: 1}})
	}
	plain := digestAfter("")
	for _, change := range []string{
		"target: events: {ddl: true}", "target: events: {checkpoints: true}", "target: events: {truncate: false}",
		"tables: A.C", "target: tables: [A.C]", "top: exclude: [A.C]", `table: condition: "[op] != 'd'"`, "table: key: [ID]",
		"top: skip-xid: [2.2.2]", "top: on-gap: report, max-transaction: 1MB", "source: con-id: 3",
		"format: begin: false", "format: split-key-changes: false", "kafka: table-topic: '{owner}.{table}'", "kafka: truncates: gap",
	} {
		if digestAfter(change) == plain {
			t.Errorf("%s leaves the digest as it was", change)
		}
	}
	const native = "format: type: debezium-native"
	if digestAfter(native) == digestAfter(native+", transaction-metadata: true") {
		t.Error("transaction-metadata leaves the digest as it was")
	}
	for _, change := range []string{
		"top: skip-xid: [1.1.1]", "top: on-gap: report", "top: max-transaction: 1MB", "table: mask: [PIN]",
		"format: numbered: true", "show: all-types: false",
	} {
		if digestAfter(change) != plain {
			t.Errorf("%s changes the digest", change)
		}
	}
}

func TestAMaskRenumbersOnlyWhereChunksAreReplayed(t *testing.T) {
	digestWith := func(mask string) string {
		cfg := configtest.Parse(t, "{name: A, source: {server: //db/A, user: u, password: p}, tables: [{name: A.B, mask: [%s]}], "+
			"snapshot: never, targets: [{kafka: k}]}", mask)
		return numberingDigest(cfg, &cfg.Targets[0], nil)
	}
	for _, mask := range []string{"", "PIN"} {
		for _, replaysChunks := range []bool{false, true} {
			numbering := target.Numbering{Digest: digestWith(mask), ReplaysChunks: replaysChunks}
			if !numbering.Matches(digestWith(mask)) || numbering.Matches(digestWith("PIN, PAN")) == replaysChunks {
				t.Errorf("%+v is matched wrongly", numbering)
			}
		}
	}
}
