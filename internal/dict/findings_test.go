package dict

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/filter"
	"redoflow/internal/tabledef"
)

// D10: a rule that matches nothing is reported, with the likely cause.
func TestUnusedRules(t *testing.T) {
	for want, rule := range map[string]filter.Rule{
		"in place of %":   {Owner: "APP", Table: "LAT%"},
		"case-sensitive":  {Owner: "hr", Table: ".*"},
		"write [$]":       {Owner: "APP", Table: "A$C"},
		"no such owner":   {Owner: "HR", Table: `\w+`},
		"the whole name":  {Owner: "APP", Table: "ORDER"},
		"an earlier rule": {Owner: "APP", Table: "ORDERS"},
	} {
		db := newDatabase(t)
		db.create(app, "ORDERS", "ID")
		db.create(app, "A$B", "ID")
		db.mustOpen(filter.Rule{Owner: "APP", Table: "ORDERS"}, rule)
		contains(t, &db.log, want)
		equal(t, len(db.d.Findings()), 1)
	}
}

func TestOwnerThatWasNotFetched(t *testing.T) {
	db := newDatabase(t)
	f := db.file()
	f.Owners = []string{"APP", "LATER"}
	selecting, _ := filter.Compile([]filter.Rule{allOfApp, {Owner: "LATER", Table: ".*"}, {Owner: "HR", Table: ".*"}}, nil)
	_, err := New(f, Options{Filters: []*filter.Filter{selecting}})
	contains(t, err, "tables of HR", "redoflow schema")
	f.AllUsers = true
	equal(t, f.MissingOwners(selecting), []string(nil))
	f.rows.users.one(app).single = true
	equal(t, f.MissingOwners(selecting), []string{"APP"})
}

func TestSupplementalLogging(t *testing.T) {
	for _, c := range []struct {
		constraint int
		columns    []int
		want       []bool // whether each column is always logged
	}{
		{1, nil, []bool{false, false}},
		{conLogPrimary, nil, []bool{true, false}},
		{conLogGroup, []int{2}, []bool{false, true}},
		{conLogAll, nil, []bool{true, true}},
	} {
		db := newDatabase(t)
		db.update("USER$", values{"USER#": app}, values{"SPARE1": 0})
		obj := db.create(app, "T", "ID", "A")
		db.constraint(obj, c.constraint, c.columns...)
		db.mustOpen(allOfApp)
		equal(t, []bool{db.table(obj).AlwaysLogs(0), db.table(obj).AlwaysLogs(1)}, c.want)
	}
}

func TestFindingsAfterDDLAreLoggedOnce(t *testing.T) {
	db := newDatabase(t)
	db.options.Review = func(t *tabledef.Table) []Finding {
		return []Finding{{Kind: FindingLogging, Message: "reviewed " + t.Name}}
	}
	db.mustOpen()
	obj := db.create(app, "HEAP", "A")
	db.commit()
	db.column(obj, 2, "SHAPE", values{"TYPE#": 121})
	db.commit()
	equal(t, strings.Count(db.log.String(), "reviewed HEAP"), 1)
	contains(t, &db.log, "column SHAPE has type 121")

	for i := range 50 {
		db.create(app, fmt.Sprint("T", i), "A")
	}
	db.commit()
	contains(t, &db.log, "count=30")
}

func TestHiddenColumnsKeepTheirNames(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "CARDS", "ID", "PAN", "CVV", "NOTE")
	db.column(obj, 5, "HOLDER", values{"TYPE#": 121})
	db.column(obj, 6, "SYS_NC00006$", values{"COL#": 5, "PROPERTY": colHidden | colGenerated})
	// The general rule comes first, and still hides nothing less.
	db.mustOpen(allOfApp, filter.Rule{Owner: "APP", Table: "CARDS", MaskColumns: []string{"PAN"}, DropColumns: []string{"CVV", "HOLDER"}})
	check := func(want string) {
		t.Helper()
		db.commit()
		for range 2 {
			var got string
			table := db.table(obj)
			for i := range table.Columns {
				masked, dropped := table.IsNamed(i, []string{"PAN"}), table.IsNamed(i, []string{"CVV", "HOLDER"})
				got += map[[2]bool]string{{}: "-", {true, false}: "M", {false, true}: "D"}[[2]bool{masked, dropped}]
			}
			equal(t, got, want)
			equal(t, table.Name == "CARDS" || slices.Contains(table.FormerNames, "CARDS"), true)
			db.restart()
		}
	}
	check("-MD-DD")
	db.update("COL$", values{"NAME": "PAN"}, values{"NAME": "NUMBER1"})
	db.update("COL$", values{"NAME": "CVV"}, values{"NAME": "SYS_C00003$", "PROPERTY": colHidden | colUnused})
	check("-MD-DD")
	db.update("COL$", values{"NAME": "NUMBER1"}, values{"NAME": "NUMBER2"})
	db.update("OBJ$", values{"OBJ#": obj}, values{"NAME": "PAYMENTS"})
	check("-MD-DD")
	db.update("COL$", values{"NAME": "NOTE"}, values{"NAME": "PAN"})
	check("-MDMDD")
	// A restart after the column has gone must not fail on its name.
	db.delete("COL$", values{"NAME": "SYS_C00003$"})
	check("-M-MDD")
}

func TestFilterWithoutRulesWarns(t *testing.T) {
	db := newDatabase(t)
	db.mustOpen([]filter.Rule{}...)
	contains(t, &db.log, "no table is captured")
}

func TestRuleThatOnlyProtectsNeedsNoTableOfItsTarget(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "ORDERS", "ID")
	db.create(app, "PEOPLE", "ID", "SSN")
	orders := filter.Rule{Owner: "APP", Table: "ORDERS"}
	db.mustOpen(orders, filter.Rule{Owner: "APP", Table: ".*", ProtectOnly: true, MaskColumns: []string{"SSN"}})
	equal(t, db.d.Findings(), []Finding(nil))
	contains(t, db.open(orders, filter.Rule{Owner: "APP", Table: ".*", ProtectOnly: true, MaskColumns: []string{"SNS"}}), `column "SNS"`)
}

func TestMaskThatMatchesNothingIsFatal(t *testing.T) {
	db := newDatabase(t)
	rule := filter.Rule{Owner: "APP", Table: ".*", MaskColumns: []string{"ssn"}}
	db.mustOpen(rule)
	db.create(app, "PEOPLE", "ID", "SSN")
	_, err := db.tryCommit()
	contains(t, err, `column "ssn"`, "APP.PEOPLE", `write "SSN"`)
	contains(t, db.open(rule), `write "SSN"`)

	// One table of the rule is enough.
	db.create(app, "OTHER", "ID")
	rule.MaskColumns = []string{"SSN"}
	db.mustOpen(rule)
	db.create(app, "THIRD", "ID")
	db.commit()
	equal(t, db.d.Findings(), []Finding(nil))
}

func TestRuleInAdvanceNeedsNeitherTableNorColumn(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "PEOPLE", "ID")
	db.mustOpen(allOfApp,
		filter.Rule{Owner: "APP", Table: "PEOPLE", MaskColumns: []string{"ssn"}, InAdvance: true},
		filter.Rule{Owner: "APP", Table: "LATER", DropColumns: []string{"SHAPE"}, InAdvance: true})
	db.column(obj, 2, "SSN", nil)
	_, err := db.tryCommit()
	contains(t, err, `would send column "SSN"`)
}

func TestStorageFindings(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "T", "ID")
	db.column(obj, 2, "SECRET", values{"PROPERTY": colEncrypted | colUnsalted})
	db.update("TS$", values{"TS#": 7}, values{"FLAGS": tsEncrypted})
	db.update("TAB$", values{"OBJ#": obj}, values{"TS#": 7})
	db.mustOpen()
	contains(t, &db.log, "tablespace BIG is encrypted", "lacks the table's key")
	db.insert("ENC$", values{"OBJ#": obj, "ENCALG": 3, "INTALG": 1, "MKEYID": "AQ\x00\x00", "COLKLC": []byte("key")})
	db.commit()
	db.restart()
	equal(t, db.table(obj).Encryption, &tabledef.Encryption{Algorithm: 3, Integrity: 1, MasterKeyID: "AQ", WrappedKey: []byte("key")})

	db.update("TAB$", values{"OBJ#": obj}, values{"PROPERTY": tabPartitioned})
	contains(t, db.open(), "APP.T: the dictionary has none of the table's partitions")
}
