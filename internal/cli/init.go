package cli

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/cobra"

	"redoflow/internal/capture"
	"redoflow/internal/catalog"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/config/keys"
	"redoflow/internal/config/validate"
	"redoflow/internal/config/yamlfile"
	"redoflow/internal/vfs"
)

func init() { register(settingUp, initCommand) }

//go:embed init.yaml.tmpl
var initText string

// initTemplate is given an initOptions. Its function "text" quotes a user's text for YAML.
var initTemplate = template.Must(template.New("init").Funcs(template.FuncMap{
	"text": func(text string) string { return yamlfile.Text(text).String() },
}).Parse(initText))

// initOptions are the flags of init. The template reads the exported ones.
type initOptions struct {
	Name, State, Format                     string
	Server, User, PasswordEnv, PasswordFile string
	Output, Listen, Zone                    string
	Kafka, Topic, TableTopic, Registry      string
	Parquet                                 string
	Logs, Tables                            []string
	StartSCN                                uint64
	Offline, Schemaless, AllowPlaintext     bool

	postgresInit

	file  string
	force bool
	// password is one that was typed in, for PasswordFile.
	password string
}

// initNeeds has pairs of flags, of which the first has no meaning without the second.
var initNeeds = [][2]string{
	{"topic", "kafka"}, {"table-topic", "kafka"}, {"registry", "kafka"}, {"dry-run", "postgres"},
	{"password-env", "server"}, {"password-file", "server"}, {"allow-plaintext", "listen"},
}

func initCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a configuration file",
		Long: "Write a commented configuration file, " + defaultYAML + ", with readable, lossless output.\n" +
			"On a terminal and with no flags, it asks what it needs to know.\n\n" +
			"Otherwise, choose one source (--logs, --offline or --server) and at most one destination\n" +
			"(--output, --kafka, --parquet, --postgres or --listen; else stdout). The file never holds the password.",
		Example: "  redoflow init --logs /backup/arch --state state --table SALES.ORDERS --output changes.jsonl\n" +
			"  redoflow init --server //db:1521/SALES --user CDC --table 'SALES.*' --postgres postgres://cdc@pg/sales\n" +
			"  redoflow init --server //db:1521/SALES --user CDC --table 'SALES.*' --kafka kafka:9092\n" +
			"  redoflow init --server //db:1521/SALES --user CDC --table 'SALES.*' --kafka kafka:9092 --format debezium-native\n" +
			"  redoflow init --server //db:1521/SALES --user CDC --table 'SALES.*' --kafka kafka:9092 --format avro " +
			"--registry http://registry:8081",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringArrayVar(&o.Logs, "logs", nil, "read this log or folder of logs at `PATH`, then exit (repeatable)")
	f.BoolVar(&o.Offline, "offline", false, "follow the logs that the saved dictionary names, with no connection")
	f.StringVar(&o.Server, "server", "", "follow the database at `//HOST:PORT/SERVICE`")
	f.StringVar(&o.User, "user", "", "the database user's `NAME`")
	f.StringVar(&o.PasswordEnv, "password-env", "REDOFLOW_PASSWORD", "the environment `VARIABLE` that will hold the password")
	f.StringVar(&o.PasswordFile, "password-file", "", "the `FILE` that will hold the password")
	f.StringVar(&o.State, "state", "checkpoint", "the `FOLDER` of the dictionary and the saved position")
	f.StringVar(&o.Name, "name", "", "the database's `NAME` in that folder (default: from its files, or the service)")
	f.StringArrayVar(&o.Tables, "table", nil, "capture `OWNER.NAME` or OWNER.*, written as in SQL (repeatable)")
	f.BoolVar(&o.Schemaless, "schemaless", false, "capture every table, without a dictionary")
	f.Uint64Var(&o.StartSCN, "start-scn", 0, "start at this `SCN`")
	f.StringVar(&o.Zone, "host-timezone", "", "the `ZONE` of the database host's clock (default: this host's)")
	f.StringVar(&o.Format, "format", config.FormatJSON,
		"`TYPE`: json, protobuf, avro, debezium-native for Kafka Connect, or debezium for its adapter")
	f.StringVar(&o.Output, "output", "", "write changes to this `FILE`")
	f.StringVar(&o.Kafka, "kafka", "", "send changes to the Kafka brokers at `HOST:PORT,...`")
	f.StringVar(&o.Topic, "topic", "redoflow", "the Kafka `TOPIC`")
	f.StringVar(&o.TableTopic, "table-topic", "",
		"a Kafka topic for each table, by a `TEMPLATE` such as cdc.{owner}.{table} "+
			"(default for debezium-native and avro: TOPIC.{owner}.{table})")
	f.StringVar(&o.Registry, "registry", "", "the schema registry's `URL`, for --format avro")
	f.StringVar(&o.Parquet, "parquet", "", "write Parquet files to this `FOLDER`, or to s3://BUCKET/PREFIX")
	f.StringVar(&o.Listen, "listen", "", "serve changes to a network client on `HOST:PORT`")
	f.BoolVar(&o.AllowPlaintext, "allow-plaintext", false, "listen beyond loopback, though anyone who reaches the port can read the changes")
	f.StringVar(&o.postgres, "postgres", "", "keep a replica in the PostgreSQL database at `URL`, which may be '${VARIABLE}'")
	f.BoolVar(&o.dryRun, "dry-run", false, "print the DDL that the replica needs, and write nothing")
	f.StringVarP(&o.file, "file", "f", defaultYAML, "the configuration `FILE` to write; - for stdout")
	f.BoolVar(&o.force, "force", false, "replace that file if it exists")
	cmd.MarkFlagsMutuallyExclusive("logs", "offline", "server")
	cmd.MarkFlagsRequiredTogether("server", "user")
	cmd.MarkFlagsMutuallyExclusive("table", "schemaless")
	cmd.MarkFlagsMutuallyExclusive("password-env", "password-file")
	cmd.MarkFlagsMutuallyExclusive("output", "kafka", "parquet", "postgres", "listen")
	cmd.MarkFlagsMutuallyExclusive("parquet", "format")
	cmd.MarkFlagsMutuallyExclusive("postgres", "format")
	return cmd
}

func (o *initOptions) run(cmd *cobra.Command) error {
	if err := o.gather(cmd); err != nil {
		return err
	}
	text, err := o.prepare()
	if err != nil {
		return usageError(err)
	}
	if o.dryRun {
		return o.printDDLOf(cmd)
	}
	if o.file == "-" {
		_, err := cmd.OutOrStdout().Write(text)
		return err
	}
	if err := writeNewFile(o.file, text, o.force); err != nil {
		return err
	}
	stderr := cmd.ErrOrStderr()
	fmt.Fprintf(stderr, "Wrote %s.\n", o.file)
	if err := o.saveURL(cmd); err != nil {
		return err
	}
	if o.password != "" {
		if err := writeSecret(o.PasswordFile, o.password); err != nil {
			return err
		}
	}
	if o.Server != "" && o.PasswordFile == "" {
		fmt.Fprintf(stderr, "Put the Oracle user's password in the environment variable %s.\n", o.PasswordEnv)
	}
	if strings.EqualFold(filepath.Ext(o.file), ".json") {
		fmt.Fprintln(stderr, "The file is YAML, and is read as such in spite of its name.")
	}
	naming := " -f " + o.file
	if o.file == defaultYAML && !pathExists(defaultJSON) {
		naming = ""
	}
	fmt.Fprintf(stderr, "Next: redoflow check%[1]s, then redoflow run%[1]s\n", naming)
	return nil
}

// gather asks for the options, or else checks that the flags give them.
func (o *initOptions) gather(cmd *cobra.Command) error {
	if keyboard := keyboardForQuestions(cmd); keyboard != nil {
		if o.file != "-" && !o.force && pathExists(o.file) {
			return fileExistsError(o.file)
		}
		return o.askAt(cmd.Context(), keyboard, cmd.ErrOrStderr())
	}
	given := cmd.Flags().Changed
	for _, need := range initNeeds {
		if given(need[0]) && !given(need[1]) {
			return usageError(fmt.Errorf("--%s needs --%s", need[0], need[1]))
		}
	}
	// An unset variable in a script must not turn a target into stdout.
	for _, name := range []string{"server", "kafka", "parquet", "postgres", "listen"} {
		if given(name) && cmd.Flag(name).Value.String() == "" {
			return usageError(fmt.Errorf("--%s is empty", name))
		}
	}
	switch {
	case o.Server == "" && o.Logs == nil && !o.Offline:
		return usageError(errors.New("give a source: --server, --logs or --offline. On a terminal and with no flags, init asks"))
	case o.Tables == nil && !o.Schemaless:
		return usageError(errors.New("give the tables with --table, or use --schemaless"))
	}
	return nil
}

// prepare completes the options, and returns the file's text.
func (o *initOptions) prepare() ([]byte, error) {
	if err := o.complete(); err != nil {
		return nil, err
	}
	if o.postgres != "" {
		if err := o.completePostgres(o.file); err != nil {
			return nil, err
		}
	}
	return o.render()
}

// complete checks the flags that the loader cannot check, and fills in those that follow from others.
func (o *initOptions) complete() (err error) {
	// SQL*Plus habits, and the driver's URLs, put the password in these.
	if config.HoldsPassword(o.Server, o.User) {
		return errors.New("--server and --user must not hold a password; use --password-env or --password-file")
	}
	if !keys.IsVariableName(o.PasswordEnv) {
		return errors.New("--password-env takes the name of an environment variable")
	}
	for _, table := range o.Tables {
		if _, err := config.SQLName(table).Patterns(); err != nil {
			return fmt.Errorf("--table: %w", err)
		}
	}
	if validate.IsExposed(&config.Network{Listen: o.Listen}) && !o.AllowPlaintext {
		return errors.New(`--listen is beyond loopback, so anyone who reaches it could read the changes; ` +
			`pass --allow-plaintext, and add "tls" to the file if you can`)
	}
	if o.Output == "-" {
		o.Output = ""
	}
	// The format of Debezium's adapter is of no use to Kafka Connect.
	if o.Format == "debezium" && o.Kafka != "" {
		o.Format = config.FormatDebeziumNative
	} else if o.Format == "debezium" {
		o.Format = config.FormatDebeziumAdapter
	}
	isAvro := o.Format == config.FormatAvro
	if isAvro != (o.Registry != "") {
		return errors.New("--format avro and --registry go together, with --kafka")
	}
	if (isAvro || o.Format == config.FormatDebeziumNative) && o.Kafka != "" {
		o.TableTopic = cmp.Or(o.TableTopic, o.Topic+".{owner}.{table}")
	}
	service := ""
	if o.Server != "" {
		if service, err = catalog.ServiceOf(o.Server); err != nil {
			return fmt.Errorf("--server: %w", err)
		}
	}
	if o.Name == "" {
		o.Name, err = o.defaultName(service)
	}
	return err
}

// Brokers returns the addresses in --kafka.
func (o *initOptions) Brokers() []string {
	return strings.FieldsFunc(o.Kafka, func(c rune) bool { return c == ',' || c == ' ' })
}

// render returns the file's text, once it is known to load.
func (o *initOptions) render() ([]byte, error) {
	var text bytes.Buffer
	if err := initTemplate.Execute(&text, o); err != nil {
		return nil, err
	}
	cfg, _, err := yamlfile.Loader{SkipSecrets: true}.Parse(o.file, text.Bytes())
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		var faults []error
		for _, p := range invalid.Problems {
			faults = append(faults, fmt.Errorf("  %s: %s", p.Path, p.Message))
		}
		return nil, fmt.Errorf("this gives no valid configuration:\n%w", errors.Join(faults...))
	}
	if err == nil && !o.dryRun {
		err = capture.CheckNewConfiguration(cfg, checkpoint.Folder{FS: vfs.OS, Dir: cfg.State.Path, Name: cfg.Name})
	}
	return text.Bytes(), err
}

var (
	dictionaryFileName = regexp.MustCompile(`^(.+)-chkpt-[0-9]+\.json$`)
	// firstLabel is a service's name without its domain.
	firstLabel = regexp.MustCompile(`^[\w$#-]+`)
)

// defaultName returns the name under which the state folder holds, or will hold, the dictionary.
func (o *initOptions) defaultName(service string) (string, error) {
	entries, err := os.ReadDir(o.State)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("--state: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if parts := dictionaryFileName.FindStringSubmatch(entry.Name()); parts != nil && !slices.Contains(names, parts[1]) {
			names = append(names, parts[1])
		}
	}
	switch label := firstLabel.FindString(service); {
	case len(names) == 1:
		return names[0], nil
	case len(names) > 1:
		return "", fmt.Errorf("%s holds several databases (%s); choose one with --name", o.State, strings.Join(names, ", "))
	case label != "":
		return strings.ToUpper(label), nil
	case o.Server != "" || o.Schemaless:
		return "ORACLE", nil
	}
	return "", fmt.Errorf("the folder %s holds no dictionary (NAME-chkpt-SCN.json); point --state at one, "+
		"give --name if 'redoflow schema' will put it there, or use --schemaless", o.State)
}
