package migration_test

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"redoflow/internal/cli"
	"redoflow/internal/cutover"
	"redoflow/internal/synth"
)

// view inserts a row into one of the source's views. Its arguments are columns and their values, in turn.
func (s *site) view(name string, pairs ...any) {
	s.Helper()
	var columns, values []string
	for i := 0; i < len(pairs); i += 2 {
		columns = append(columns, `"`+fmt.Sprint(pairs[i])+`"`)
		values = append(values, "'"+strings.ReplaceAll(fmt.Sprint(pairs[i+1]), "'", "''")+"'")
	}
	s.sim.Alter(s, fmt.Sprintf("INSERT INTO SYS.%s (%s) VALUES (%s)", name, strings.Join(columns, ", "), strings.Join(values, ", ")))
}

func (s *site) constraint(table, name, kind, columns string, more ...any) {
	s.view("DBA_CONSTRAINTS", append([]any{"OWNER", "APP", "TABLE_NAME", table, "CONSTRAINT_NAME", name, "CONSTRAINT_TYPE",
		kind}, more...)...)
	for i, column := range strings.Fields(columns) {
		s.view("DBA_CONS_COLUMNS", "OWNER", "APP", "CONSTRAINT_NAME", name, "COLUMN_NAME", column, "POSITION", i+1)
	}
}

// index takes each column as a name, as a quoted name if it descends, or as an expression.
func (s *site) index(table, name, kind, uniqueness string, columns ...string) {
	s.view("DBA_INDEXES", "OWNER", "APP", "TABLE_OWNER", "APP", "TABLE_NAME", table, "INDEX_NAME", name, "INDEX_TYPE", kind,
		"UNIQUENESS", uniqueness)
	for i, column := range columns {
		place, order := []any{"INDEX_OWNER", "APP", "INDEX_NAME", name, "COLUMN_POSITION", i + 1}, "ASC"
		if column[0] == '"' {
			order = "DESC"
		}
		if strings.Contains(column, `"`) {
			s.view("DBA_IND_EXPRESSIONS", append(place, "COLUMN_EXPRESSION", column)...)
			column = "SYS_NC00009$"
		}
		s.view("DBA_IND_COLUMNS", append(place, "COLUMN_NAME", column, "DESCEND", order)...)
	}
}

func (s *site) column(table, name string, more ...any) {
	s.view("DBA_TAB_COLS", append([]any{"OWNER", "APP", "TABLE_NAME", table, "COLUMN_NAME", name}, more...)...)
}

func (s *site) sequence(name string, increment int, next any) {
	least, most := "1", strings.Repeat("9", 28)
	if increment < 0 {
		least, most = "-"+most[1:], "-1"
	}
	s.view("DBA_SEQUENCES", "SEQUENCE_OWNER", "APP", "SEQUENCE_NAME", name, "MIN_VALUE", least, "MAX_VALUE", most,
		"INCREMENT_BY", increment, "CYCLE_FLAG", "N", "LAST_NUMBER", next)
}

const quickCutover = "cutover --quiet-for 0s "

func (s *site) cutover(flags string, code int) *cutover.Report {
	s.Helper()
	report := new(cutover.Report)
	s.must(json.Unmarshal([]byte(s.run(quickCutover+"--json "+flags, code)), report))
	return report
}

func (s *site) wantNothingBuilt(report *cutover.Report) {
	s.Helper()
	for _, item := range report.Items {
		if item.Outcome == cutover.Built {
			s.Errorf("built again: %+v", item)
		}
	}
}

const (
	indexesQuery     = "SELECT regexp_replace(indexdef, 'CREATE | USING btree', '', 'g') FROM pg_indexes WHERE schemaname = 'app' ORDER BY indexname"
	constraintsQuery = "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint " +
		"WHERE connamespace = 'app'::regnamespace AND contype IN ('u', 'f') AND conparentid = 0 ORDER BY 1"
)

// shop has one of all that a cutover meets.
func shop(s *site) (customers, orders, events *synth.Table) {
	s.tables = "[{name: APP.CUSTOMERS, mask: [PAN], drop: [PIN]}, APP.ORDERS, APP.EVENTS]"
	customers = s.table("CUSTOMERS", id(), text("EMAIL"), text("PAN"), text("PIN"), text("TIER"))
	orders = s.table("ORDERS", id(), number("CUSTOMER", 9), number("QTY", 4), text("STATUS"),
		synth.Column{Name: "PLACED", Type: synth.Date}, synth.Column{Name: "TICKET", Type: synth.Number})
	events = s.table("EVENTS", synth.Column{Name: "N", Type: synth.Number}, text("WHAT"))
	s.table("OTHER", id())
	s.serve()

	s.constraint("CUSTOMERS", "CUSTOMERS_PK", "P", "ID", "INDEX_NAME", "CUSTOMERS_PK")
	s.index("CUSTOMERS", "CUSTOMERS_PK", "NORMAL", "UNIQUE", "ID")
	s.constraint("CUSTOMERS", "EMAIL_UQ", "U", "EMAIL", "INDEX_NAME", "EMAIL_UQ")
	s.index("CUSTOMERS", "EMAIL_UQ", "NORMAL", "UNIQUE", "EMAIL")
	s.constraint("CUSTOMERS", "SYS_C001", "C", "EMAIL", "SEARCH_CONDITION", `"EMAIL" IS NOT NULL`)
	s.constraint("CUSTOMERS", "PAN_UQ", "U", "PAN")
	s.constraint("CUSTOMERS", "PIN_CK", "C", "PIN", "SEARCH_CONDITION", "pin <> '"+secretValue+"'")
	s.constraint("CUSTOMERS", "EMAIL_CK", "C", "EMAIL", "SEARCH_CONDITION", "REGEXP_LIKE(email, '@')")
	s.index("CUSTOMERS", "BY_UPPER", "FUNCTION-BASED NORMAL", "UNIQUE", `UPPER("EMAIL")`)
	s.index("CUSTOMERS", "WORDS", "DOMAIN", "NONUNIQUE", "TIER")
	s.column("CUSTOMERS", "EMAIL", "NULLABLE", "N")
	s.column("CUSTOMERS", "PAN", "DATA_DEFAULT", "'"+secretValue+"'")
	s.column("CUSTOMERS", "PIN", "DATA_DEFAULT", "'"+secretValue+"'")
	s.column("CUSTOMERS", "TIER", "DATA_DEFAULT", "'it''s \\ new' \n")
	s.column("CUSTOMERS", "ID", "NULLABLE", "N", "DATA_DEFAULT", `"APP"."ISEQ$$_7".nextval`)
	s.sequence("ISEQ$$_7", 1, 21)

	s.constraint("ORDERS", "ORDERS_FK", "R", "CUSTOMER", "R_OWNER", "APP", "R_CONSTRAINT_NAME", "CUSTOMERS_PK",
		"DELETE_RULE", "CASCADE")
	s.constraint("ORDERS", "OTHER_FK", "R", "QTY", "R_OWNER", "HR", "R_CONSTRAINT_NAME", "X")
	s.constraint("ORDERS", "TICKET_UQ", "U", "TICKET", "DEFERRABLE", "DEFERRABLE", "DEFERRED", "DEFERRED")
	s.constraint("ORDERS", "QTY_CK", "C", "QTY STATUS", "SEARCH_CONDITION", "qty * qty < 99999999 and status in ('new', 'paid')")
	s.constraint("ORDERS", "OLD_CK", "C", "QTY", "SEARCH_CONDITION", "qty ^= 7", "VALIDATED", "NOT VALIDATED")
	s.constraint("ORDERS", "OFF_CK", "C", "QTY", "SEARCH_CONDITION", "qty = 0", "STATUS", "DISABLED")
	s.constraint("ORDERS", "MIXED_CK", "C", "STATUS", "SEARCH_CONDITION", "status <> 5")
	s.index("ORDERS", "ORDERS", "FUNCTION-BASED NORMAL", "NONUNIQUE", "CUSTOMER", `"PLACED"`)
	s.index("ORDERS", "BY_STATUS", "BITMAP", "NONUNIQUE", "STATUS")
	s.column("ORDERS", "QTY", "DATA_DEFAULT", "(1)")
	s.column("ORDERS", "STATUS", "DATA_DEFAULT", "NULL")
	s.column("ORDERS", "PLACED", "DATA_DEFAULT", "SYSDATE ")
	s.column("ORDERS", "TICKET", "DATA_DEFAULT", `"APP"."TICKETS"."NEXTVAL"`)
	s.column("ORDERS", "TOTAL", "VIRTUAL_COLUMN", "YES", "DATA_DEFAULT", `"QTY"*2`)
	s.sequence("TICKETS", -5, -100)
	s.sequence("HUGE", 1, "1"+strings.Repeat("0", 20))

	for name, kind := range map[string]string{"ORDERS": "TABLE", "OTHER": "TABLE", "TOTALS": "VIEW", "BILLING": "PACKAGE", "AUDIT": "TRIGGER"} {
		s.view("DBA_OBJECTS", "OWNER", "APP", "OBJECT_NAME", name, "OBJECT_TYPE", kind)
	}
	return customers, orders, events
}

func TestPostgresRehearseAndCutOver(t *testing.T) {
	s := newSite(t)
	customers, orders, events := shop(s)
	people := s.insert(customers, []any{1, "a@x", secretValue, secretValue}, []any{2, "b@x", secretValue}, []any{3, "c@x"})
	sold := s.insert(orders, []any{1, 1, 7, "new", afternoon, -1}, []any{2, 3, 9999, "paid", afternoon, -6})
	event := s.insert(events, []any{0, "first"})[0]
	next := 0
	stop := s.every(25*time.Millisecond, func() {
		next++
		s.transaction(func(session *synth.Session) {
			session.Update(event, synth.Set{"N": next})
			session.Update(people[next%2], synth.Set{"EMAIL": "b@x"})
			session.Update(people[1-next%2], synth.Set{"EMAIL": "a@x"})
		})
	})
	s.catchUp()

	s.run("cutover --dry-run", 0, `CREATE INDEX CONCURRENTLY "by_status" ON "app"."orders" ("status");`, "--   view APP.TOTALS")
	s.pg.Want(constraintsQuery)
	out := s.run(quickCutover+"--rehearse", 0, "Rehearsed", "the source is still being written", "Equal: 6 rows in 3 tables")
	_, notCarried, _ := strings.Cut(out, "Not carried over:\n")
	notCarried, _, _ = strings.Cut(notCarried, "\n\n")
	const hidden = "it uses a column that is masked, dropped or virtual"
	if want := `  sequence APP.HUGE: its next value 100000000000000000000, or its increment, is beyond the range of bigint
  default of APP.CUSTOMERS.PAN: the column is masked
  default of APP.ORDERS.PLACED: it is an expression: SYSDATE
  virtual column APP.ORDERS.TOTAL
  key APP.PAN_UQ: ` + hidden + `
  unique index APP.BY_UPPER: it is function-based
  index APP.WORDS: it is a domain index
  check APP.EMAIL_CK: its condition is Oracle's SQL: REGEXP_LIKE(email, '@')
  check APP.PIN_CK: ` + hidden + `
  check APP.MIXED_CK: its condition relies on Oracle's conversion between types
  check APP.OFF_CK: it is disabled in Oracle
  foreign key APP.OTHER_FK: it refers to a table that is not replicated
  package APP.BILLING
  table APP.OTHER: it is not replicated
  trigger APP.AUDIT
  view APP.TOTALS`; notCarried != want {
		t.Errorf("not carried over:\n%s\nwant:\n%s", notCarried, want)
	}
	s.run(quickCutover, 1, "Not ready", "the source is still being written: a change was committed")

	// The capture goes on under the new constraints, and the cascade is not run twice.
	stop()
	s.commit(func(session *synth.Session) {
		session.Delete(people[2])
		session.Delete(sold[1])
	})
	s.view("GV_$LOCKED_OBJECT", "OBJECT_ID", orders.Object())
	s.run(quickCutover+"--skip-compare", 1, "transactions are open on APP.ORDERS")
	s.sim.Alter(t, "DELETE FROM SYS.GV_$LOCKED_OBJECT")
	s.pg.Want("SELECT count(*) FROM pg_indexes WHERE tablename = 'events'", "1")

	other := s.db.FindTable(synth.Owner, "OTHER")
	s.every(25*time.Millisecond, func() {
		next++
		s.transaction(func(session *synth.Session) { session.Insert(other, next) })
	})
	s.onceBefore("GV_$LOCKED_OBJECT", func() {
		s.sim.Alter(t, "UPDATE SYS.DBA_SEQUENCES SET LAST_NUMBER = LAST_NUMBER * 2 WHERE SEQUENCE_NAME <> 'HUGE'")
	})
	s.wantNothingBuilt(s.cutover("", 0))
	s.run(quickCutover, 0, "Ready: the replica has every commit")
	s.run("cutover --dry-run", 0, "ALTER TABLE \"app\".\"orders\" ADD CONSTRAINT \"mixed_ck\"")

	s.pg.Want(indexesQuery,
		"INDEX by_status ON app.orders (status)", "UNIQUE INDEX customers_pkey ON app.customers (id)",
		"UNIQUE INDEX email_uq ON app.customers (email)", "INDEX orders_2 ON app.orders (customer, placed DESC)",
		"UNIQUE INDEX orders_pkey ON app.orders (id)", "UNIQUE INDEX ticket_uq ON app.orders (ticket)")
	s.pg.Want(constraintsQuery, "email_uq|UNIQUE (email)",
		"orders_fk|FOREIGN KEY (customer) REFERENCES app.customers(id) ON DELETE CASCADE",
		"ticket_uq|UNIQUE (ticket) DEFERRABLE INITIALLY DEFERRED")
	s.pg.Want("INSERT INTO app.customers (email) VALUES ('d@x') RETURNING id, pan, tier", `42|NULL|it's \ new`)
	s.pg.Want("INSERT INTO app.orders (id, customer) VALUES (5, 42), (6, 42) RETURNING qty, ticket", "1|-200", "1|-205")
	for statement, refusal := range map[string]string{
		"INSERT INTO app.customers (id) VALUES (50)": "not-null", "INSERT INTO app.orders (id, qty) VALUES (7, 7)": "old_ck",
		"INSERT INTO app.orders (id, status) VALUES (7, 'lost')": "qty_ck",
		"INSERT INTO app.orders (id, customer) VALUES (7, 99)":   "orders_fk",
	} {
		if _, err := s.pg.TryRows(statement); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("%s: got %v, want %s", statement, err, refusal)
		}
	}

	// Once applications write to PostgreSQL, a cutover takes neither their rows nor their numbers back.
	s.run(quickCutover, 1, "the replica differs")
	s.pg.Want("SELECT nextval('app.customers_id_seq'), count(*) FROM app.orders", "43|3")
}

func TestPostgresCutoverUsesWhatIsThere(t *testing.T) {
	s := newSite(t)
	s.pg.Exec(`CREATE SCHEMA app;
		CREATE TABLE app.a (id integer GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, code varchar(30) DEFAULT 'stale',
			at timestamp DEFAULT now());
		CREATE UNIQUE INDEX theirs ON app.a (code);
		CREATE TABLE app.b (id serial PRIMARY KEY, a integer) PARTITION BY RANGE (id);
		CREATE TABLE app.b_all PARTITION OF app.b DEFAULT;
		CREATE SEQUENCE app.ahead START 900`)
	a := s.table("A", id(), text("CODE"), synth.Column{Name: "AT", Type: synth.Date})
	s.table("B", id(), number("A", 9))
	s.serve()
	s.insert(a, []any{1, "x", afternoon}, []any{2, "y", afternoon})
	s.catchUp()
	// A build that fails, like one that is interrupted, leaves an index that is not valid.
	if _, err := s.pg.TryRows("CREATE UNIQUE INDEX CONCURRENTLY by_time ON app.a (at)"); err == nil {
		t.Fatal("the build has not failed")
	}
	s.index("A", "BY_TIME", "NORMAL", "NONUNIQUE", "AT")
	s.index("A", "BY_CODE", "NORMAL", "NONUNIQUE", "CODE")
	s.index("B", "BY_A", "NORMAL", "NONUNIQUE", "A")
	s.constraint("A", "A_PK", "P", "ID")
	s.constraint("A", "CODE_UQ", "U", "CODE")
	s.constraint("B", "B_FK", "R", "A", "R_OWNER", "APP", "R_CONSTRAINT_NAME", "A_PK", "DELETE_RULE", "SET NULL")
	s.column("A", "ID", "DATA_DEFAULT", `"APP"."ISEQ$$_1".nextval`)
	s.column("A", "CODE", "DATA_DEFAULT", "'fresh'")
	s.column("A", "AT", "DATA_DEFAULT", "SYSDATE")
	s.column("B", "ID", "DATA_DEFAULT", "ahead.nextval")
	s.sequence("ISEQ$$_1", 1, 21)
	s.sequence("AHEAD", 1, 500)
	s.run(quickCutover, 0)
	s.wantNothingBuilt(s.cutover("--skip-compare", 0))
	s.pg.Want("SELECT indexrelid::regclass::text, indisvalid FROM pg_index WHERE indrelid IN ('app.a'::regclass, 'app.b'::regclass) ORDER BY 1",
		"app.a_pkey|t", "app.b_pkey|t", "app.by_a|t", "app.by_time|t", "app.theirs|t")
	s.pg.Want(constraintsQuery, "b_fk|FOREIGN KEY (a) REFERENCES app.a(id) ON DELETE SET NULL")
	s.pg.Want("INSERT INTO app.a DEFAULT VALUES RETURNING id, code, at IS NOT NULL, nextval('app.ahead'), nextval('app.b_id_seq')", "21|fresh|t|900|500")
}

func TestPostgresCutoverIsNotReady(t *testing.T) {
	s := newSite(t)
	user, url := s.pg.NewUser("hunter2")
	s.url = url
	s.pg.Exec("GRANT CREATE ON DATABASE " + s.pg.Rows("SELECT current_database()")[0] + " TO " + user)
	table := s.table("T", id(), text("CODE"), number("PARENT", 9))
	s.serve()
	s.insert(table, []any{1, "same"}, []any{2, "same"})
	s.constraint("T", "T_PK", "P", "ID")
	s.constraint("T", "CODE_UQ", "U", "CODE", "VALIDATED", "NOT VALIDATED")
	s.constraint("T", "T_FK", "R", "PARENT", "R_OWNER", "APP", "R_CONSTRAINT_NAME", "T_PK")
	s.sequence("T", 1, 5)
	s.run(quickCutover+"--rehearse", 1, "key APP.CODE_UQ was not carried over", "could not create unique index",
		"--leave-out APP.CODE_UQ",
		"GRANT SET ON PARAMETER session_replication_role", "something else is called app.t")
	s.pg.Want(indexesQuery, "UNIQUE INDEX t_pkey ON app.t (id)")
	const leaveOut = quickCutover + "--leave-out APP.CODE_UQ --leave-out APP.T_FK --leave-out APP.T "
	s.run(leaveOut, 0, "key APP.CODE_UQ: --leave-out names it")
	s.run(leaveOut+"--leave-out APP.TYPO", 2, "nothing is called APP.TYPO")

	s.pg.Exec("UPDATE app.t SET code = 'spoiled' WHERE id = 2")
	s.run(leaveOut, 1, "(ID=2)", "redoflow compare --repair")
	s.pg.Exec("ALTER TABLE app.t ADD FOREIGN KEY (parent) REFERENCES app.t")
	s.run("compare --repair", 1, "its triggers or foreign keys would act")

	s.sim.Alter(t, "DROP TABLE SYS.DBA_SEQUENCES")
	s.run(leaveOut, 2, "GRANT SELECT ON SYS.DBA_SEQUENCES TO REDOFLOW;")
	s.must(s.stop())
	s.run(leaveOut+"--wait 100ms", 2, "the replica does not catch up", "'redoflow run' must be running")
}

// awaitReady waits until the capture has saved that an obstacle is gone, and then cuts over.
func (s *site) awaitReady(obstacle string) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var out strings.Builder
		cli.Run(s.Context(), []string{"compare", "-f", filepath.Join(s.dir, "redoflow.yaml")}, nil, &out, io.Discard)
		if !strings.Contains(out.String(), obstacle) {
			break
		}
	}
	s.run(quickCutover, 0, "Ready")
}

// stallReads keeps the capture from reading a table's rows until resume is called.
func (s *site) stallReads(table string) (stalled <-chan struct{}, resume func()) {
	reached, resumed := make(chan struct{}), make(chan struct{})
	resume = sync.OnceFunc(func() { close(resumed) })
	s.onceBefore("FROM "+table+" AS OF SCN", func() {
		close(reached)
		select {
		case <-resumed:
		case <-s.Context().Done():
		}
	})
	return reached, resume
}

func TestPostgresAnIncompleteCopyIsNotReady(t *testing.T) {
	s := newSite(t)
	s.settings = ""
	table := s.table("T", number("N", 9))
	s.transaction(func(session *synth.Session) { session.InsertMany(table, []any{1}, []any{1}, []any{2}) })
	s.open()
	stalled, resume := s.stallReads("APP.T")
	s.start()
	<-stalled
	s.index("T", "BY_N", "NORMAL", "NONUNIQUE", "N")
	s.run(quickCutover+"--skip-compare", 1, "APP.T: its copy is not complete")
	s.run("compare --repair", 2, "APP.T was not compared: its copy is not complete")
	s.pg.Want(indexesQuery)
	resume()
	s.awaitReady("its copy is not complete")
	s.pg.Want("SELECT n FROM app.t ORDER BY n", "1", "1", "2")
}

func TestPostgresAnOpenGapIsNotReady(t *testing.T) {
	s := newSite(t)
	s.settings = "snapshot: {copy: never, heal: true}"
	table := s.table("T", id())
	s.open()
	stalled, resume := s.stallReads("APP.T")
	s.start()
	s.commit(func(session *synth.Session) { session.InsertUnloggedRows(table, []any{1}, []any{2}) })
	<-stalled
	s.run(quickCutover+"--skip-compare", 1, "APP.T: it has an open gap")
	resume()
	s.awaitReady("open gap")
	s.pg.Want("SELECT count(*) FROM app.t", "2")
}

func TestPostgresAGapAfterTheComparisonIsNotReady(t *testing.T) {
	s := newSite(t)
	s.settings = "snapshot: never\naccept-gaps: [undecodable]"
	table := s.table("T", id())
	s.serve()
	s.onceBefore("GV_$LOCKED_OBJECT", func() {
		s.commit(func(session *synth.Session) { session.InsertUnloggedRows(table, []any{1}) })
	})
	s.run(quickCutover, 1, "Equal: 0 rows", "the capture has just met a gap")
	s.must(s.stop())
	s.start()
	s.run(quickCutover+"--skip-compare", 1, "APP.T: the capture has gone past a gap")
	s.run("compare --repair", 0, "Repaired 1 row")
	s.run(quickCutover, 0)
}

func TestPostgresTheCaptureGoesOnAfterARehearsal(t *testing.T) {
	s := newSite(t)
	s.settings = "snapshot: {copy: never, heal: true}"
	customers, orders, _ := shop(s)
	s.insert(customers, []any{1, "a@x"}, []any{2, "b@x"})
	sold := s.insert(orders, []any{1, 1, 1, "new", afternoon, -1}, []any{2, 2, 1, "new", afternoon, -6})
	s.run(quickCutover+"--rehearse --skip-compare", 0)
	s.commit(func(session *synth.Session) {
		session.Update(sold[0], synth.Set{"TICKET": -6})
		session.Update(sold[1], synth.Set{"TICKET": -1})
	})
	s.do(func() { orders.DropColumn("STATUS") })
	s.run("snapshot --truncate APP.CUSTOMERS", 0)
	s.catchUp()
	s.run("compare", 0, "Equal: 4 rows in 3 tables")
}

func TestPostgresATableWithAnUndecodedColumnIsNotCalledEqual(t *testing.T) {
	s := newSite(t)
	s.table("T", id(), synth.Column{Name: "SHAPE", Type: synth.BLOB, Collection: true})
	s.tables = "[{name: APP.T, drop: [SHAPE]}]"
	s.serve()
	s.run("compare", 0)
	s.tables = "[APP.T]"
	s.run("compare", 2, "would lack the values of APP.T.SHAPE")
	s.run(quickCutover+"--skip-compare", 1, "would lack the values of APP.T.SHAPE")
}
