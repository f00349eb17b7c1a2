package yamlfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"redoflow/internal/config"
	"redoflow/internal/config/keys"
	"redoflow/internal/config/yamlfile"
	"redoflow/internal/testenv"
)

const minimal = `name: sales
source:
  logs: [redo]
tables:
  - SALES.*
targets:
  - file: out.jsonl
`

// Changes to minimal, for edit.
const (
	toOnline = "logs: [redo] => server: //db/S\n  user: CDC"
	toKafka  = "file: out.jsonl => kafka:\n      brokers: [kafka:9092]"
)

// edit returns minimal with each change made: "OLD => NEW" replaces, and any other text is appended.
func edit(changes ...string) string {
	text := minimal
	for _, change := range changes {
		if old, replacement, ok := strings.Cut(change, " => "); ok {
			text = strings.Replace(text, old, replacement, 1)
		} else {
			text += change + "\n"
		}
	}
	return text
}

func inSource(line string) string { return "tables: =>   " + line + "\ntables:" }

func parse(text string) (*config.Config, []config.Problem, error) {
	return yamlfile.Loader{}.Parse("c.yaml", []byte(text))
}

func mustParse(t *testing.T, changes ...string) *config.Config {
	t.Helper()
	cfg, warnings, err := parse(edit(changes...))
	if err != nil || len(warnings) > 0 {
		t.Fatalf("%v, %v", err, warnings)
	}
	return cfg
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaultsAreSafe(t *testing.T) {
	cfg := mustParse(t, toKafka, "  - file: out.jsonl")
	kafka, format := cfg.Targets[0].Kafka, cfg.Targets[1].Format()
	expect(t, []string{cfg.OnGap, cfg.Source.Reader, kafka.Delivery, kafka.Topic, format.OnUnavailable, format.Layout.Columns},
		[]string{"stop", "batch", "exactly-once", "sales", "stop", "logged"})
	expect(t, kafka.CreateTopics, config.NewTopics{Enabled: true, Partitions: 1})
	expect(t, cfg.Rules(&cfg.Targets[0])[0].Tag, []string{"[pk]"})
	expect(t, format.Show, config.Show{InvisibleColumns: true, AllTypes: true, XML: true, ExactValues: true, OldLOBs: true})
	expect(t, cfg.Targets[1].Events, config.Events{Truncate: true, SchemaChanges: true})
}

func TestValuesAreWords(t *testing.T) {
	cfg := mustParse(t, "memory: 1.5GB", "state: {path: 007, interval: 1h30m}", "log: debug", "workers: 010",
		"skip-xid: 7.21.9042", "send-incomplete: Yes", inSource("start-time: 2025-03-31 23:59:00"), inSource("host-timezone: +05:30"))
	expect(t, []any{cfg.Memory.Max, cfg.Memory.Swap, cfg.State.Path, cfg.State.Interval, cfg.Log.Level, cfg.Workers},
		[]any{1536 * config.MB, 1152 * config.MB, "007", 90 * time.Minute, "debug", 10})
	expect(t, []any{len(cfg.SkipXIDs), cfg.SendIncomplete, string(cfg.Source.StartTime), cfg.Source.HostTimezone.String()},
		[]any{1, true, "2025-03-31 23:59:00", "+05:30"})
}

func TestTablesAreNamedAsInSQL(t *testing.T) {
	cfg := mustParse(t, "- SALES.* => - sales.order*\n  - hr.t$1\n  - hr.\"Mixed.*\"\n  - '*.AUDIT'\n  - pdb2.x.y",
		"exclude: [SALES.ORDER_TMP]")
	tables, err := cfg.Compile(&cfg.Targets[0])
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{
		"SALES ORDERS": true, "SALES ORDER_TMP": false, "SALES XORDER": false, "sales orders": false, "HR T$1": true,
		"HR Mixed.*": true, "HR Mixed.A": false, "ANY AUDIT": true, "X Y": false,
	} {
		owner, table, _ := strings.Cut(name, " ")
		if got := tables.In("PDB1").Match(owner, table) != nil; got != want {
			t.Errorf("%s is selected: %v", name, got)
		}
	}
	expect(t, tables.In("PDB2").Match("X", "Y") != nil, true)
}

func TestMasksOfTheTopLevelHoldForEveryTarget(t *testing.T) {
	cfg := mustParse(t, "- SALES.* => - name: SALES.CARDS\n    mask: [pan]\n  - SALES.ITEMS", "    tables: [SALES.C*]")
	tables, err := cfg.Compile(&cfg.Targets[0])
	if err != nil {
		t.Fatal(err)
	}
	expect(t, tables.Match("SALES", "ITEMS"), nil)
	expect(t, tables.Protecting("SALES", true, []string{"CARDS"})[0].MaskColumns, []string{"PAN"})
}

// A problemCase gives exactly one problem, whose text holds want.
type problemCase struct {
	want    string
	changes []string
}

func gives(want string, changes ...string) problemCase { return problemCase{want, changes} }

var errorCases = []problemCase{
	gives(`c.yaml:4:3: source.start-snc: unknown key; did you mean "start-scn"?`, inSource("start-snc: 1")),
	gives(`did you mean "targets"?`, "targets: => target:"),
	gives(`belongs in source`, "start-scn: 1"),
	gives("is not for a compressed file", "file: out.jsonl => file: {path: out.jsonl.zst, direct-io: true}"),
	gives(`lost-log-wait: "0s" is no wait`, "snapshot: {lost-log-wait: 0s}"),
	gives(`the key "name" is missing`, "name: sales => "),
	gives(`source: the key "password" is missing`, toOnline),
	gives(`source.server: has no meaning with reader "batch"`, inSource("server: //db/S")),
	gives(`on-gap: cannot be "stopp" (did you mean "stop"?)`, "on-gap: stopp"),
	gives(`memory: "512" is not a size`, "memory: 512"),
	gives(`memory: 1MB is out of range; allowed: 32MB or more`, "memory: 1MB"),
	gives(`state.interval: "60" is not a duration`, "state: {interval: 60}"),
	gives(`workers: must be a whole number`, "workers: 1.5"),
	gives(`workers: has no value`, "workers:"),
	gives(`name: is given twice`, "name: again"),
	gives(`tables[0]: "ORDERS" is not a table's name`, "SALES.* => ORDERS"),
	gives(`tables[0]: "SALES.ORD%" is not a table's name`, "SALES.* => SALES.ORD%"),
	gives(`tables[0].mask: "A, B" is not a name`, "SALES.* => name: A.B\n    mask: A, B"),
	gives(`tables[0].masks: unknown key; did you mean "mask"?`, "SALES.* => name: A.B\n    masks: [A]"),
	gives(`tables[0].mask: must be a list`, "SALES.* => name: A.B\n    mask:"),
	gives(`condition: [op] is never "C"`, "SALES.* => name: A.B\n    condition: \"[op] == 'C'\""),
	gives(`put the whole value in quotes`, "SALES.* => name: A.B\n    condition: [op] == 'c'"),
	gives(`put text that begins with * in quotes`, "SALES.* => *.ORDERS"),
	gives(`has no tables`, "tables:\n  - SALES.* => "),
	gives(`condition: has no effect, since every target has its own tables`,
		"SALES.* => name: A.B\n    condition: \"[op] == 'c'\"", "    tables: [A.B]"),
	gives(`needs one of the keys file, kafka`, "file: out.jsonl => name: a"),
	gives(`begin each target with "- "`, "    discard:"),
	gives(`another target is also called "file"`, "  - file: other.jsonl"),
	gives(`another target writes to the same file`, "  - {name: b, file: ./out.jsonl}"),
	gives(`another target writes to the same topic`, toKafka, "  - {name: b, kafka: kafka:9092}"),
	gives(`must be 1 for a topic that all tables share`, toKafka, "      create-topics: {partitions: 6}"),
	gives(`cannot be compacted`, toKafka, "      create-topics: {config: {cleanup.policy: compact}}"),
	gives(`rule out exactly-once`, toKafka, "      properties: {enable.idempotence: false}"),
	gives(`network must be the only target`, "  - network: 127.0.0.1:5000"),
	gives(`"allow-plaintext: true"`, "file: out.jsonl => network: 0.0.0.0:5000"),
	gives(`"allow-plaintext: true"`, "file: out.jsonl => network: :5000"),
	gives(`"allow-plaintext: true"`, "file: out.jsonl => zeromq: tcp://*:5000"),
	gives(`"REDOFLOW_UNSET" is not set`, toOnline, inSource("password: ${REDOFLOW_UNSET}")),
	gives(`a schemaless capture reads no names`, inSource("schemaless: true")),

	gives(`indent with spaces, not tabs`, "  logs: => \tlogs:"),
	gives(`c.yaml:4:3: not valid YAML`, inSource("start-scn 7")),
	gives(`c.yaml:4:2: not valid YAML`, "tables: =>  start-scn: 7\ntables:"),
	gives(`nested more than 32 deep`, "a: &a [*a]"),
	gives(`no-break space on line 1`, "name: sales => name:\u00a0sales"),
	gives(`remove the backquotes`, "name: => ```yaml\nname:"),
	gives(`a second document begins here`, "---", "name: b"),
	gives(`is not UTF-8`, "sales => caf\xe9"),
	gives(`holds no configuration`, minimal+" => # nothing"),
	gives(`nested more than 32 deep`, "a: "+strings.Repeat("[", 20000)),
	gives(`nested more than 32 deep`, "a: "+strings.Repeat("[", 40)+strings.Repeat("]", 40)),
	gives(`nested more than 32 deep`, "a:\n"+strings.Repeat("- ", 10000)+"b"),
	gives(`more than 100000 values`, aliasBomb()),
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 20 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	return text
}

func TestErrors(t *testing.T) {
	for _, c := range errorCases {
		cfg, _, err := parse(edit(c.changes...))
		invalid, ok := errors.AsType[*config.Error](err)
		if !ok || cfg != nil || len(invalid.Problems) != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v\nwant only %s", err, c.want)
		}
	}
}

func TestAllErrorsComeAtOnceInOrder(t *testing.T) {
	_, _, err := parse(edit("SALES.* => ORDERS", "    evnts: {}", "workers: -1", inSource("checks: {grants: maybe}")))
	expect(t, fmt.Sprint(err), `4 errors in the configuration:
  c.yaml:4:12: source.checks.grants: cannot be "maybe"; allowed: true, false
  c.yaml:6:5: tables[0]: "ORDERS" is not a table's name; write OWNER.TABLE or CONTAINER.OWNER.TABLE, `+
		`with * for any text and double quotes as in SQL
  c.yaml:9:5: targets[0].evnts: unknown key; did you mean "events"?
  c.yaml:10:1: workers: -1 is out of range; allowed: 0 to 1024`)
}

func TestColonsInsideBrackets(t *testing.T) {
	cfg := mustParse(t, "file: out.jsonl => kafka: {brokers: [kafka:9092, 10.0.0.1:9092], properties: {client.id: a://b:1}}")
	expect(t, cfg.Targets[0].Kafka.PlainProperties(), map[string]string{"bootstrap.servers": "kafka:9092,10.0.0.1:9092", "client.id": "a://b:1"})
}

func TestAliasesAndMerges(t *testing.T) {
	cfg := mustParse(t, "file: out.jsonl => file: &f {path: a, new-line: crlf}", "  - name: b\n    file: {<<: *f, path: b}")
	expect(t, []string{cfg.Targets[1].File.Path, cfg.Targets[1].File.NewLine}, []string{"b", "crlf"})
}

func TestSecrets(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PW", "ti${ger}: #1")
	if err := os.WriteFile("pw", []byte("tiger2\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for written, want := range map[string]string{"${PW}": "ti${ger}: #1", "{env: PW}": "ti${ger}: #1", "{file: pw}": "tiger2"} {
		expect(t, mustParse(t, toOnline, inSource("password: "+written)).Source.Password.Reveal(), want)
	}
	for _, line := range []string{
		"password: tiger", "password:tiger", "password tiger", "password: *tiger", "password: !tiger", "password: &tiger",
		"password: @tiger", "password: %tiger", "password: [tiger]", "password: {tiger}", "password: \"ti\\ger tiger", "password: 'tiger",
		"password: a: tiger", "password: ${tiger", "password: a${tiger}", "password: |tiger", "pasword: tiger", "password: >tiger",
		"password: \"a\\qtiger\"", "password=tiger", "wallet: {path: w, password:tiger}",
	} {
		cfg, warnings, err := parse(edit(toOnline, inSource(line)))
		if shown := fmt.Sprintf("%+v %v %v", cfg, warnings, err); strings.Contains(shown, "tiger") || err == nil && warnings == nil {
			t.Errorf("%s gives %s", line, shown)
		}
	}
}

func TestSecretsInTargetsGetAWarning(t *testing.T) {
	for target, want := range map[string]int{
		"postgres: postgres://u@db/d": 0, "postgres: postgres://u:tiger@db/d": 1,
		"kafka: {brokers: k, format: avro, registry: {url: https://r, token: tiger}}": 1,
	} {
		_, warnings, err := parse(edit("file: out.jsonl => " + target))
		if err != nil || len(warnings) != want || strings.Contains(fmt.Sprint(warnings), "tiger") {
			t.Errorf("%s: got %v, %v", target, warnings, err)
		}
	}
}

func compileSchema(t *testing.T) func(text string) error {
	compiled, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(t), "config.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var tree any
		if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
			return err
		}
		plain, err := json.Marshal(tree)
		if err != nil {
			return err
		}
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(plain)))
		if err != nil {
			return err
		}
		return compiled.Validate(document)
	}
}

func TestExamplesLoad(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "examples", "*.yaml"))
	if len(paths) < 4 {
		t.Fatalf("found only %v", paths)
	}
	validate := compileSchema(t)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		_, warnings, err := yamlfile.Loader{SkipSecrets: true}.Parse(path, text)
		if invalid := validate(string(text)); err != nil || len(warnings) > 0 || invalid != nil {
			t.Errorf("%s: %v, %v, %v", path, err, warnings, invalid)
		}
	}
}

// Each key gets values of every kind. What loads must pass in an editor.
func TestSchemaAgreesWithLoad(t *testing.T) {
	validate := compileSchema(t)
	places := map[string]string{
		"": "%s", "state": "state: {%s}", "memory": "memory: {%s}", "source": inSource("%s"),
		"tables": "SALES.* => {name: A.B, %s}", "targets.file.format": "out.jsonl => {format: {%s}}",
		"targets.kafka": toKafka + "\n      %s",
	}
	loaded, refused := 0, 0
	for _, s := range keys.Sections(configType) {
		for _, k := range keys.Of(s.Type) {
			if places[s.Path] == "" {
				continue
			}
			for _, value := range []string{"-2", "0", "16", "true", "a", "64MB", "5s", "[a]", "{a: 1}", "null"} {
				text := edit(fmt.Sprintf(places[s.Path], k.Name+": "+value))
				_, _, err := parse(text)
				switch invalid := validate(text); {
				case invalid != nil && err == nil:
					t.Errorf("%s: %s loads, but the schema says %v", k.Name, value, invalid)
				case invalid != nil:
					refused++
				case err == nil:
					loaded++
				}
			}
		}
	}
	if loaded < 100 || refused < loaded {
		t.Errorf("%d values loaded, and the schema refused %d", loaded, refused)
	}
}

func BenchmarkManyTables(b *testing.B) {
	text := []byte(edit("- SALES.*\n => " + strings.Repeat("- SALES.ORDERS\n  ", 50_000) + "- A.B\n"))
	for b.Loop() {
		if _, _, err := (yamlfile.Loader{}).Parse("c.yaml", text); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(minimal)
	f.Add(edit(toOnline, inSource("password: {file: pw}"), toKafka, "      format: {type: debezium-native}", "  - &d {discard: json}"))
	for _, c := range errorCases {
		if text := edit(c.changes...); len(text) < 1000 {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		loader := yamlfile.Loader{SkipSecrets: true}
		cfg, _, err := loader.Parse("c.yaml", []byte(text))
		if invalid, ok := errors.AsType[*config.Error](err); ok && len(invalid.Problems) > 0 && cfg == nil {
			return
		}
		if err != nil {
			t.Fatalf("got %v beside %v", err, cfg)
		}
		written, variables, err := yamlfile.Marshal(cfg)
		if err != nil {
			t.Fatal(err)
		}
		if len(variables) > 0 {
			return
		}
		again, _, err := loader.Parse("again.yaml", written)
		if err != nil || keys.Changes(cfg, again) != nil {
			t.Errorf("written as\n%s\nit loads otherwise: %v", written, err)
		}
	})
}
