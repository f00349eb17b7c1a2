package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"pgregory.net/rapid"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink/kafka/kafkatest"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/target"
)

func TestTableTopicNames(t *testing.T) {
	for table, want := range map[message.Topic]string{
		{Owner: "HR", Table: "JOB_HISTORY"}: "cdc.HR.JOB_HISTORY",
		{Owner: "C##A", Table: "T$1"}:       "cdc.C-23-23A.T-241",
		{Owner: "a.b", Table: "{owner}-ż"}:  "cdc.a-2Eb.-7Bowner-7D-2D-C5-BC",
	} {
		if got := tableTopic("cdc.{owner}.{table}", table, escape); got != want {
			t.Errorf("%v gives %s, want %s", table, got, want)
		}
	}
	name := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat("$", 90*rapid.IntRange(0, 1).Draw(t, "long")) + rapid.StringMatching(`[A2E._ż-]{1,3}`).Draw(t, "end")
	})
	seen := map[string]message.Topic{}
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			table := message.Topic{Owner: name.Draw(t, "owner"), Table: name.Draw(t, "table")}
			topic := tableTopic("{owner}.{table}", table, escape)
			if other, taken := seen[topic]; taken && other != table || CheckTopic(topic) != nil {
				t.Fatalf("%v gives %q, which is illegal or that of %v", table, topic, other)
			}
			seen[topic] = table
		}
	})
}

// addRow appends a message. The key "-" is none, and the body "" a tombstone.
func addRow(batch *message.Batch, table *message.Topic, key, body string) {
	m := message.Message{Position: message.Position{SCN: 9, Index: uint64(len(batch.Messages) + 1)}, Topic: table, Flags: message.Boundary}
	if m.RowID.Slot = 7; key != "-" {
		batch.Keys, m.Flags = append(batch.Keys, key...), m.Flags|message.HasKey
	}
	if batch.Data = append(batch.Data, body...); body == "" {
		m.Flags |= message.Tombstone
	}
	batch.End(m)
}

func TestTopicPerTable(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.Start(t))
	f.TableTopic, f.Options.Create = f.Topic+".{owner}.{table}", &TopicSpec{4, -1, nil}
	keyed, heap := &message.Topic{Owner: "HR", Table: "EMP$"}, &message.Topic{Owner: "HR", Table: "LOG"}
	var batch message.Batch
	addRow(&batch, nil, "-", "begin")
	addRow(&batch, keyed, `"ID":1`, "insert")
	addRow(&batch, keyed, `"ID":2`, "other")
	for i := range 20 {
		addRow(&batch, heap, "-", fmt.Sprintf("%100000d", i))
	}
	addRow(&batch, keyed, `"ID":1`, "")
	addRow(&batch, nil, "-", "commit")
	s, _ := f.open(target.Saved{})
	f.check(s.Write(f.ctx, &batch))
	f.check(s.Drain(f.ctx))

	var lines []string
	for i := range 20 {
		lines = append(lines, fmt.Sprintf("0  %d false", i))
	}
	for topic, want := range map[string][]string{
		f.Topic:                {"0  begin false", "0  commit false"},
		f.Topic + ".HR.EMP-24": {`1 "ID":1 insert false`, `1 "ID":1  true`, `3 "ID":2 other false`},
		f.Topic + ".HR.LOG":    lines,
	} {
		var got []string
		for _, r := range f.Read(topic, len(want)) {
			got = append(got, fmt.Sprintf("%d %s %s %v", r.Partition, r.Key, strings.TrimSpace(string(r.Value)), r.Value == nil))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s holds %q, want %q", topic, got, want)
		}
	}
}

func TestTablesCannotShareATopic(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.StartFake(t))
	f.TableTopic = "{owner}_{table}"
	var batch message.Batch
	addRow(&batch, &message.Topic{Owner: "A_B", Table: "C"}, "-", "x")
	addRow(&batch, &message.Topic{Owner: "A", Table: "B_C"}, "-", "y")
	s, _ := f.open(target.Saved{})
	f.refuses(s.Write(f.ctx, &batch), `"A_B"."C" and "A"."B_C"`, "topic A_B_C")
	f.refuses(s.Drain(f.ctx), "topic A_B_C")
}

func TestMissingTopic(t *testing.T) {
	t.Parallel()
	f := setUp(t, kafkatest.StartFake(t, kfake.AllowAutoTopicCreation()))
	f.Options.Create = nil
	s, _ := f.open(target.Saved{})
	f.check(f.deliver(s, transactions(1)...))
	f.expect(transactions(1))

	f.Topic, f.Properties.AutoCreate = "absent", false
	_, err := f.sink().Open(f.ctx, target.Saved{})
	f.refuses(err, "topic absent does not exist", "create-topics")
}

func TestTooLargeMessageNamesTableAndRow(t *testing.T) {
	rowID := oracle.RowID{Slot: 7}.String()
	for _, c := range []struct {
		name              string
		size, limit       int
		topicLimit, cause string
	}{
		{"for us", 2 << 20, 1 << 20, "1048588", "more than max-message allows (1MB)"},
		{"for the topic", 2 << 20, 100 << 20, "1048588", "Raise the topic's max.message.bytes"},
		{"for a topic with a low limit", 300_000, 100 << 20, "200000", "Raise the topic's max.message.bytes"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, kafkatest.Start(t))
			f.MaxMessage, f.Options.Create.Config = c.limit, map[string]string{"max.message.bytes": c.topicLimit}
			head, rest := message.Batch{Data: make([]byte, c.size-1)}, message.Batch{}
			addRow(&rest, &message.Topic{Owner: "HR", Table: "DOCS"}, "-", "x")
			addRow(&rest, &message.Topic{Owner: "HR", Table: "OTHER"}, "-", "y")
			s, saved := f.open(target.Saved{})
			for {
				f.check(s.Write(f.ctx, &head))
				err := s.Write(f.ctx, &rest)
				if err == nil {
					err = s.Drain(f.ctx)
				}
				if !errors.As(err, new(*target.Rewind)) {
					f.refuses(err, `"HR"."DOCS"`, rowID, fmt.Sprint(c.size, " bytes"), c.cause)
					break
				}
				_, err = s.Open(f.ctx, saved)
				f.check(err)
			}
			f.expect(nil)
		})
	}
}

func TestMessagesThatFitAreDelivered(t *testing.T) {
	for name, c := range map[string]struct {
		property, topicLimit string
		sizes                []int
	}{
		"large but compressible":        {"compression.type=zstd", "1048588", []int{10, 4 << 20, 10}},
		"topic limit below batch.size":  {"linger.ms=1000", "200000", slices.Repeat([]int{60_000}, 30)},
		"small ones after a larger one": {"batch.size=50000", "100000", append([]int{90_000}, slices.Repeat([]int{9000}, 60)...)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t, kafkatest.Start(t), c.property)
			f.Options.Create.Config = map[string]string{"max.message.bytes": c.topicLimit}
			p := pipeline(sinktest.Transaction(message.Position{}, 2000, c.sizes...))
			f.check(p.Run(f.ctx, f.sink()))
			if f.expect(p.Messages); p.Rewinds == 0 || p.Rewinds > 3 {
				t.Errorf("took %d rewinds, want 1 to 3", p.Rewinds)
			}
		})
	}
}
