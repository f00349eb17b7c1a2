package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"redoflow/internal/synth"
	"redoflow/internal/testenv"
	"redoflow/internal/verify"
)

// outputOption is one setting, and what it does to a verdict.
type outputOption struct {
	key   string // in the format, unless it is a whole path
	value any
	// loses lists the columns of which the setting may leave something unchecked; "" is a whole change.
	loses []string
	// looksWrong says that, without the configuration, the stream cannot be told from one that has lost data.
	looksWrong bool
}

func (o outputOption) String() string { return fmt.Sprint(o.key, "=", o.value) }

func sharedOptions() []outputOption {
	rule := func(key string, value any) []map[string]any {
		return []map[string]any{{"owner": synth.Owner, "table": "KINDS", key: value}, {"owner": synth.Owner, "table": ".*"}}
	}
	return []outputOption{
		{key: "char", value: 1, loses: []string{"NAME", "WIDE"}},
		{key: "char", value: 2},
		{key: "char", value: 3},
		{key: "char-set", value: "CL8MSWIN1251", loses: []string{"NAME"}, looksWrong: true},
		{key: "show", value: []string{"all"}},
		{key: "show", value: []string{}, loses: []string{"PLACE", "UNSEEN", "DOC", "NAME", "WIDE", ""}, looksWrong: true},
		{key: "unknown-type", value: 1},
		{key: "source.flags", value: 8 | 32 | 64 | 128 | 4096},
		{key: "source.flags", value: 8 | 32768},
		{key: "source.flags", value: 8 | 131072},
		{key: "source.filter.table", value: rule("mask-columns", []string{"CASH", "BODY"}), loses: []string{"CASH", "BODY"}, looksWrong: true},
		{key: "source.filter.table", value: rule("drop-columns", []string{"NAME", "IMAGE"}), loses: []string{"NAME", "IMAGE"}, looksWrong: true},
		{key: "source.filter.table", value: rule("condition", "[op] != 'd'"), loses: []string{""}, looksWrong: true},
		{key: "source.filter.table", value: rule("key", "NAME")},
		{key: "source.filter.table", value: rule("key", "ID")[:1], looksWrong: true},
	}
}

func olrOptions() []outputOption {
	options := append(sharedOptions(),
		outputOption{key: "json-number-type", value: 0, loses: []string{"D"}, looksWrong: true},
		outputOption{key: "json-number-type", value: 1},
		outputOption{key: "column", value: 0, loses: []string{""}, looksWrong: true},
		outputOption{key: "column", value: 1, loses: []string{""}, looksWrong: true},
		outputOption{key: "column", value: 2})
	for _, message := range []int{1, 2, 4, 8, 12, 16} {
		options = append(options, outputOption{key: "message", value: message})
	}
	last := map[string]int{
		"timestamp": 15, "timestamp-metadata": 15, "timestamp-tz": 11, "interval-dts": 10, "interval-ytm": 4, "xid": 3,
		"schema": 7, "scn": 1, "rid": 1, "redo-thread": 1,
	}
	for _, key := range slices.Sorted(maps.Keys(last)) {
		for value := range last[key] + 1 {
			options = append(options, outputOption{key: key, value: value})
		}
	}
	for key, all := range map[string]int{"scn-type": 15, "timestamp-type": 15, "user-type": 15, "attributes": 7, "db": 3} {
		options = append(options, outputOption{key: key, value: all})
	}
	slices.SortStableFunc(options, func(a, b outputOption) int { return cmp.Compare(a.key, b.key) })
	return options
}

func debeziumOptions() []outputOption {
	return append(sharedOptions(),
		outputOption{key: "embed-schema", value: false, loses: []string{"CASH"}},
		outputOption{key: "decimal-handling", value: "string"},
		outputOption{key: "decimal-handling", value: "double", loses: []string{"BIG"}},
		outputOption{key: "time-precision", value: "connect", loses: []string{"AT"}},
		outputOption{key: "time-precision", value: "microseconds", loses: []string{"AT"}},
		outputOption{key: "time-precision", value: "nanoseconds"},
		outputOption{key: "time-precision", value: "isostring"},
		outputOption{key: "interval-handling", value: "string"},
		outputOption{key: "binary-handling", value: "base64"},
		outputOption{key: "binary-handling", value: "hex"},
		outputOption{key: "unavailable-placeholder", value: "n/a", looksWrong: true},
		outputOption{key: "on-unavailable", value: "mark"},
		outputOption{key: "transaction-metadata", value: true},
		outputOption{key: "split-key-changes", value: false})
}

// formatTrial is one format with some options, and the stream that it wrote.
type formatTrial struct {
	*testing.T
	format     string
	options    []outputOption
	capture    *verify.Capture
	lines      []string
	references map[string]string
}

// TestVerifyEveryOutputOption tries each option of each format alone, and then in seeded sets.
// VERIFY_SEEDS=n tries n sets, and spoils every value. A quick run makes a fifth of the trials.
func TestVerifyEveryOutputOption(t *testing.T) {
	testenv.SkipIfShort(t)
	sets, err := strconv.Atoi(cmp.Or(os.Getenv("VERIFY_SEEDS"), "10"))
	if err != nil {
		t.Fatal(err)
	}
	type database struct {
		*synth.DB
		references map[string]string
	}
	var databases []database
	for _, charset := range []string{"AL32UTF8", "WE8MSWIN1252"} {
		db, export := sampleDatabase(t, charset)
		var logs strings.Builder
		opts := readOptions{queryFlags: queryFlags{paths: []string{db.ArchiveDir()}, schema: db.Run.Checkpoint}, listColumns: true}
		if err := readLogs(t.Context(), opts, &logs, io.Discard); err != nil {
			t.Fatal(err)
		}
		databases = append(databases, database{db, map[string]string{"export": export, "logs": logs.String()}})
	}
	random := rand.New(rand.NewPCG(1, 2))
	trials := 0
	try := func(format string, options ...outputOption) {
		db, seed := databases[random.IntN(len(databases))], random.Uint64()
		trials++
		if options != nil && trials%5 != 0 && !testenv.Long() && os.Getenv("VERIFY_SEEDS") == "" {
			return
		}
		t.Run(fmt.Sprint(format, options), func(t *testing.T) {
			trial := formatTrial{T: t, format: format, options: options, references: db.references}
			trial.write(db.DB)
			for reference := range db.references {
				trial.checkRightStream(reference)
				trial.checkSpoiledStreams(reference, rand.New(rand.NewPCG(seed, 0)))
			}
		})
	}
	for _, format := range []string{"json", "debezium", "debezium-native"} {
		options := olrOptions()
		if format == "debezium-native" {
			options = debeziumOptions()
		}
		try(format)
		for _, option := range options {
			if format != "debezium" { // which is json with a preset
				try(format, option)
			}
		}
		for range sets {
			byKey := map[string]outputOption{}
			for range 6 {
				option := options[random.IntN(len(options))]
				byKey[option.key] = option
			}
			try(format, slices.SortedFunc(maps.Values(byKey), func(a, b outputOption) int { return cmp.Compare(a.key, b.key) })...)
		}
	}
}

// The model's loads have what the script lacks: every kind of DDL and of storage, rollbacks, large LOBs.
func TestVerifyLoadsAgainstTheirLogs(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, load := range synth.Loads() {
		if load == "many-open" { // which is large at any size
			continue
		}
		db, err := synth.Generate(synth.Options{Dir: t.TempDir(), Seed: 1}, load, 256<<10)
		if err != nil {
			t.Fatal(err)
		}
		for _, format := range []string{"json", "debezium-native"} {
			t.Run(load+" "+format, func(t *testing.T) {
				trial := formatTrial{T: t, format: format, options: []outputOption{{key: "source.on-gap", value: "report"}}}
				if format == "debezium-native" { // whose counts cannot hold all of Oracle's range
					trial.options = append(trial.options,
						outputOption{key: "interval-handling", value: "string"}, outputOption{key: "time-precision", value: "isostring"})
				}
				run := trial.write(db)
				var out bytes.Buffer
				args := []string{"verify", run.Output, db.ArchiveDir(), "--schema", db.Run.Checkpoint, "-f", run.Config, "--max-differences", "2"}
				if code := Run(t.Context(), args, strings.NewReader(""), &out, &out); code != 0 {
					t.Errorf("exit code %d:\n%s", code, &out)
				}
			})
		}
	}
}

func (t *formatTrial) write(db *synth.DB) synth.Run {
	format := map[string]any{"type": t.format}
	if t.format == "debezium-native" {
		format["on-unavailable"] = "omit" // the script changes the key of a row with LOBs
	}
	edits := synth.Edits{"source.format": format, "source.workers": 1}
	for _, option := range t.options {
		if strings.Contains(option.key, ".") {
			edits[option.key] = option.value
		} else {
			format[option.key] = option.value
		}
	}
	run, err := db.NewRun(t.TempDir(), edits)
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	if code := Run(t.Context(), []string{"run", "-f", run.Config}, strings.NewReader(""), &log, &log); code != 0 {
		t.Fatalf("exit code %d:\n%s", code, &log)
	}
	output, err := os.ReadFile(run.Output)
	if err != nil {
		t.Fatal(err)
	}
	t.lines = slices.Collect(strings.Lines(string(output)))
	flags := verifyFlags{config: configFlag{run.Config}}
	if err := flags.loadConfig(verifyCommand()); err != nil {
		t.Fatal(err)
	}
	t.capture = flags.Capture
	return run
}

func (t *formatTrial) compare(reference string, lines []string, opts verify.Options) (*verify.Report, string) {
	left := verify.Source{Name: reference, Reader: strings.NewReader(t.references[reference]), Decoded: reference == "logs"}
	right := verify.Source{Name: "stream", Reader: strings.NewReader(strings.Join(lines, ""))}
	opts.MaxDifferences = 3
	report, err := verify.Compare(t.Context(), left, right, opts)
	if err != nil {
		t.Fatal(err)
	}
	report.ByRule = nil
	brief := *report
	brief.Unchecked = nil
	var text strings.Builder
	if err := brief.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	return report, text.String()
}

func isLOBName(column string) bool { return column == "BODY" || column == "IMAGE" || column == "DOC" }

// mayLose reports whether something in an image of a column may go unchecked.
func (t *formatTrial) mayLose(column, image string) bool {
	return isLOBName(column) && image != "after" || column == "BAD" || // which no export can spell
		t.format == "debezium-native" && column == "DS" || // whose count ends at the microsecond
		slices.ContainsFunc(t.options, func(o outputOption) bool { return slices.Contains(o.loses, column) })
}

func (t *formatTrial) checkRightStream(reference string) {
	report, text := t.compare(reference, t.lines, verify.Options{Capture: t.capture, Strict: true})
	lossy := report.Values.Unchecked+report.Values.ByRule > 0
	if report.DifferenceCount > 0 || len(report.Doubts) > 0 || lossy == (report.Verdict == verify.Equal) {
		t.Fatalf("the right stream is not equal:\n%s", text)
	}
	for _, note := range report.Unchecked {
		if !t.mayLose(note.Column, note.Image) && note.Right != "unavailable" {
			t.Errorf("%s: nothing is lost of %s.%s, but it is unchecked: %s", reference, note.Table, note.Column, note.Reason)
		}
	}
	looksWrong := slices.ContainsFunc(t.options, func(o outputOption) bool { return o.looksWrong })
	if report, text := t.compare(reference, t.lines, verify.Options{}); report.Verdict == verify.Different && !looksWrong {
		t.Errorf("without its configuration, the right stream is different:\n%s", text)
	}
}

// spoiled is a stream with one fault.
type spoiled struct {
	fault         string
	column, image string // empty if the fault is of a whole change
	lines         []string
}

func (t *formatTrial) checkSpoiledStreams(reference string, random *rand.Rand) {
	streams := append(spoilValues(t.T, t.lines), spoilChanges(t.lines)...)
	if len(streams) < 50 {
		t.Fatalf("only %d faults can be made", len(streams))
	}
	if os.Getenv("VERIFY_SEEDS") == "" {
		random.Shuffle(len(streams), func(i, j int) { streams[i], streams[j] = streams[j], streams[i] })
		streams = streams[:12]
	}
	for _, s := range streams {
		if reference == "export" && isLOBName(s.column) && s.image == "before" {
			continue // LogMiner never shows an old LOB
		}
		report, text := t.compare(reference, s.lines, verify.Options{Capture: t.capture})
		unchecked := slices.ContainsFunc(report.Unchecked, func(note verify.Note) bool { return note.Column == s.column })
		if report.Verdict != verify.Different && (!unchecked || s.column == "" || !t.mayLose(s.column, s.image)) {
			t.Errorf("%s:\n%s", s.fault, text)
		}
	}
}

// spoilValues returns, for each value in an image, a stream in which it is slightly wrong and one in which it is NULL.
func spoilValues(t *testing.T, lines []string) (streams []spoiled) {
	for n, line := range lines {
		decoder := jsontext.NewDecoder(strings.NewReader(line))
		for decoder.PeekKind() != 0 {
			kind, length := decoder.StackIndex(decoder.StackDepth())
			path := slices.Collect(decoder.StackPointer().Tokens())
			inImage := len(path) > 1 && (path[len(path)-2] == "before" || path[len(path)-2] == "after")
			if !inImage || kind != '{' || length%2 == 0 {
				if _, err := decoder.ReadToken(); err != nil {
					t.Fatal(err)
				}
				continue
			}
			value, err := decoder.ReadValue()
			if err != nil {
				t.Fatal(err)
			}
			image, column, end := path[len(path)-2], path[len(path)-1], int(decoder.InputOffset())
			for _, wrong := range wrongValues(string(value), column) {
				s := spoiled{fmt.Sprintf("line %d, %s %s: %s for %s", n+1, image, column, wrong, value), column, image, slices.Clone(lines)}
				s.lines[n] = line[:end-len(value)] + wrong + line[end:]
				streams = append(streams, s)
			}
		}
	}
	return streams
}

func wrongValues(value, column string) []string {
	switch {
	case value == "null":
		return []string{"1"}
	case strings.HasPrefix(value, `"fff8`) || strings.HasPrefix(value, `"//gA`): // stored bytes, in which every NaN is the same
		return []string{"null"}
	case value == "true" || value == "false":
		return []string{strconv.FormatBool(value == "false"), "null"}
	case strings.Contains(value, "unavailable") || strings.Contains(value, `\u`):
		return []string{`"x"`}
	}
	// The last letter or digit is the least that can change. In base64, that one may have spare bits.
	at := strings.LastIndexFunc(value, func(r rune) bool {
		return r < 128 && r > ' ' && (r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z')
	})
	if at > 0 && value[at-1] == '\\' {
		at = 1
	}
	if strings.Contains(value, "=") {
		at--
	}
	if at < 0 {
		return []string{"null"}
	}
	other := "1"
	if value[at] == '1' {
		other = "2"
	}
	wrong := []string{value[:at] + other + value[at+1:], "null"}
	if column == "NAME" {
		wrong = append(wrong, `{"unavailable":"for no reason"}`)
	}
	return wrong
}

// spoilChanges returns the streams in which a message with changes is lost, repeated, or swapped with the next.
func spoilChanges(lines []string) (streams []spoiled) {
	isChange := func(n int) bool {
		return n < len(lines) && (strings.Contains(lines[n], `"after":`) || strings.Contains(lines[n], `"before":`) ||
			strings.Contains(lines[n], `"TRUNCATE `))
	}
	for n, line := range lines {
		if !isChange(n) {
			continue
		}
		streams = append(streams,
			spoiled{fault: fmt.Sprint("line ", n+1, " lost"), lines: slices.Delete(slices.Clone(lines), n, n+1)},
			spoiled{fault: fmt.Sprint("line ", n+1, " repeated"), lines: slices.Insert(slices.Clone(lines), n, line)})
		// Transactions that share no row may come in any order.
		if isChange(n+1) && transactionOf(line) == transactionOf(lines[n+1]) {
			swapped := slices.Clone(lines)
			swapped[n], swapped[n+1] = swapped[n+1], swapped[n]
			streams = append(streams, spoiled{fault: fmt.Sprint("line ", n+1, " swapped"), lines: swapped})
		}
	}
	return streams
}

var xidMember = regexp.MustCompile(`"(xid|xidn|txId)":[^,]+`)

func transactionOf(line string) string { return xidMember.FindString(line) }
