package capture

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"redoflow/dev/fixture"
	"redoflow/dev/oraclesim"
	"redoflow/internal/config/configfile"
	"redoflow/internal/message"
	"redoflow/internal/sink/kafka/kafkatest"
	"redoflow/internal/sink/stream"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

// example runs a file of examples/ on a simulated database. Only names, paths and addresses are changed.
type example struct {
	*testing.T
	text string
	db   *synth.DB
	ctx  context.Context
	// ended is closed when the run is over.
	ended chan struct{}
}

const exampleCard = "4000-1234"

func TestExamplesCapture(t *testing.T) {
	trials := map[string]func(*example) string{
		"batch-to-file.yaml":    (*example).batchToFile,
		"offline.yaml":          (*example).offline,
		"online-to-kafka.yaml":  (*example).onlineToKafka,
		"debezium-adapter.yaml": (*example).debeziumAdapter,
	}
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "examples", "*.yaml"))
	inGuides := []string{"postgres-replica.yaml", "parquet-lake.yaml", "avro-to-kafka.yaml"} // tried by e2e/guides
	paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(inGuides, filepath.Base(path)) })
	if len(paths) != len(trials) {
		t.Fatalf("%d examples have a trial here, and there are %q", len(trials), paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got := trials[filepath.Base(path)](newExample(t, path))
			fixture.WantParts(t, got, `"table":"CUSTOMERS"`, `"NAME":"Ada"`)
		})
	}
}

func newExample(t *testing.T, path string) *example {
	e := &example{T: t, ended: make(chan struct{})}
	text, err := os.ReadFile(path)
	e.must(err)
	e.text = string(text)
	e.replace("name: SALES\n", "name: "+synth.DatabaseName+"\n")
	e.replace("SALES.", synth.Owner+".")

	e.db, err = synth.New(synth.Options{Dir: t.TempDir(), Online: &synth.Online{}})
	e.must(err)
	columns := []synth.Column{
		{Name: "ID", Type: synth.Number, Key: true}, {Name: "NAME", Type: synth.Varchar2, Length: 20}, {Name: "CARD_NUMBER", Type: synth.Varchar2, Length: 20},
	}
	scratch := e.db.CreateTable(synth.TableSpec{Name: "TMP_LOAD", Logging: synth.LogAll, Columns: columns})
	customers := e.db.CreateTable(synth.TableSpec{Name: "CUSTOMERS", Logging: synth.LogAll, Columns: columns})
	e.db.Start()
	s := e.db.Session()
	s.Insert(scratch, 1, "Bo", nil)
	s.Insert(customers, 7, "Ada", exampleCard)
	s.Commit()
	e.db.SwitchLog()
	e.db.Heartbeat()
	e.must(e.db.Close())
	t.Chdir(t.TempDir())
	return e
}

func (e *example) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *example) replace(old, with string) {
	e.Helper()
	if !strings.Contains(e.text, old) {
		e.Fatalf("the example has no %s", old)
	}
	e.text = strings.ReplaceAll(e.text, old, with)
}

func (e *example) freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	e.must(err)
	defer l.Close()
	return l.Addr().String()
}

// start runs the capture until it or the test ends.
func (e *example) start() {
	cfg, warnings, err := configfile.Loader{}.Parse("example.yaml", []byte(e.text))
	if e.must(err); len(warnings) > 0 {
		e.Fatal(warnings)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	e.ctx = ctx
	go func() {
		defer close(e.ended)
		defer cancel()
		if err := Run(ctx, cfg, Env{Log: slog.New(slog.NewTextHandler(e.Output(), nil))}); err != nil {
			e.Error(err)
		}
	}()
	e.Cleanup(func() { cancel(); <-e.ended })
}

func (e *example) await(done func() bool) {
	e.Helper()
	for !done() {
		if time.Sleep(10 * time.Millisecond); e.ctx.Err() != nil && !done() {
			e.Fatal("the run ended without the expected output")
		}
	}
}

func (e *example) awaitCommitIn(path string) string {
	var text []byte
	e.await(func() bool {
		text, _ = os.ReadFile(path)
		return strings.Contains(string(text), `"op":"commit"`)
	})
	return string(text)
}

// pretendOnline makes a simulated server describe the database, just before its transaction.
func (e *example) pretendOnline() {
	dictionary, err := os.ReadFile(e.db.Run.Checkpoint)
	e.must(err)
	o := oraclesim.StartTest(e.T, oraclesim.Options{Dictionary: dictionary})
	o.SetPassword("redoflow", "for oracle")
	e.text = regexp.MustCompile(`server: .+`).ReplaceAllString(e.text, fmt.Sprintf("server: %q", o.Server()))
	o.Alter(e.T, fmt.Sprintf(`UPDATE SYS.V_$DATABASE SET CURRENT_SCN = %[1]d, PLATFORM_NAME = 'Linux', FORCE_LOGGING = 'YES';
		UPDATE SYS.V_$DATABASE_INCARNATION SET RESETLOGS_ID = %[2]d WHERE STATUS = 'CURRENT';
		UPDATE SYS.V_$PARAMETER SET VALUE = NULL WHERE NAME IN ('db_recovery_file_dest', 'log_archive_dest_1');
		UPDATE SYS.V_$PARAMETER SET VALUE = 'location=%[3]s' WHERE NAME = 'log_archive_dest_3';
		UPDATE SYS.V_$THREAD SET SEQUENCE# = %[4]d + 1;
		DELETE FROM SYS.V_$LOG; DELETE FROM SYS.V_$LOGFILE; DELETE FROM SYS.V_$ARCHIVED_LOG;
		INSERT INTO SYS.V_$ARCHIVED_LOG VALUES (%[2]d, 1, %[4]d, %[1]d, %[1]d + 1000, '%[5]s', 3, 'NO', 'NO', 0)`,
		uint64(e.db.StartSCN()), synth.Resetlogs, e.db.ArchiveDir(), synth.FirstSequence, e.db.Logs()[0].Path))
}

func (e *example) batchToFile() string {
	e.must(os.CopyFS("state", os.DirFS(e.db.Run.State)))
	e.must(os.CopyFS("redo", os.DirFS(e.db.ArchiveDir())))
	e.start()
	<-e.ended
	return e.awaitCommitIn("changes.jsonl")
}

func (e *example) offline() string {
	// The logs are moved, so that only the mapping can lead to them.
	e.must(os.CopyFS("state", os.DirFS(e.db.Run.State)))
	mount := filepath.Join(e.TempDir(), "mount")
	e.must(os.Rename(e.db.Run.Dir, mount))
	e.replace("from: /u01/app/oracle, to: /mnt/oracle", fmt.Sprintf("from: %q, to: %q", e.db.Run.Dir, mount))
	e.start()
	return e.awaitCommitIn("changes-0.jsonl")
}

func (e *example) onlineToKafka() string {
	e.pretendOnline()
	certified := httptest.NewTLSServer(nil) // only for its certificate, which is good for loopback
	certified.Close()
	const topic = "sales." + synth.Owner + ".CUSTOMERS"
	cluster := kafkatest.StartFake(e.T, kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.SeedTopics(1, topic),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "redoflow", "for kafka"))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})
	e.replace("kafka.example.com:9093", cluster.Address)
	e.replace("properties:\n", fmt.Sprintf("properties:\n        ssl.ca.pem: %q\n", authority))
	e.replace("127.0.0.1:8080", e.freeAddress())
	e.Setenv("REDOFLOW_PASSWORD", "for oracle")
	e.Setenv("KAFKA_PASSWORD", "for kafka")
	e.start()

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(certified.Certificate())
	records := cluster.Read(topic, 1, kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: "redoflow", Pass: "for kafka"}.AsSha512Mechanism()))
	got := fmt.Sprintf("%s", kafkatest.Values(records))
	if len(records) != 1 || string(records[0].Key) != `"ID":7` || strings.Contains(got, exampleCard) || strings.Contains(got, "TMP_LOAD") {
		e.Errorf("want one row, keyed and masked: %s", got)
	}
	return got
}

func (e *example) debeziumAdapter() (got string) {
	e.pretendOnline()
	e.must(os.WriteFile("password", []byte("for oracle\n"), 0o600))
	e.replace("/etc/redoflow/password", "password")
	address := e.freeAddress()
	e.replace("127.0.0.1:5000", address)
	e.start()

	endpoint, err := stream.ParseEndpoint(address)
	e.must(err)
	var client *stream.Client
	e.await(func() bool {
		client, err = stream.Dial(e.ctx, endpoint, nil, synth.DatabaseName)
		return err == nil
	})
	defer client.Close()
	e.must(client.Subscribe(stream.Request{SCN: new(e.db.StartSCN())}, message.Position{}))
	for !strings.Contains(got, `"op":"commit"`) {
		body, err := client.Next()
		e.must(err)
		got += string(body)
	}
	return got
}
