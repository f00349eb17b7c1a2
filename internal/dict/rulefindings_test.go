package dict

import (
	"fmt"
	"strings"
	"testing"

	"redoflow/internal/filter"
)

func maskingRule(owner, table string) filter.Rule {
	return filter.Rule{Owner: owner, Table: table, MaskColumns: []string{"PAN"}}
}

func TestMaskingRuleThatMissesIsFatal(t *testing.T) {
	for want, rule := range map[string]filter.Rule{
		"case-sensitive":           maskingRule("APP", "cards"),
		`owner "app"`:              maskingRule("app", "CARDS.*"),
		"in place of %":            maskingRule("APP", "CARD%"),
		"nearly matches APP.CARDS": maskingRule("APP", "CAR*"),
		`"CRADS", but there is no`: maskingRule("APP", "CRADS"),
		`"ACOUNTS", but there is`:  maskingRule("APP", "CARDS|ACOUNTS"),
		`"CARDS", but there is no`: maskingRule("APPS", "CARDS"),
	} {
		db := newDatabase(t)
		db.create(app, "CARDS", "ID", "PAN")
		contains(t, db.open(rule, allOfApp), want)
	}
}

func TestNearMissOfALaterTableStopsItsCreation(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "ORDERS", "ID")
	db.mustOpen(maskingRule("APP", "cards_.*"), allOfApp)
	db.create(app, "CARDS_2027", "ID", "PAN")
	_, err := db.tryCommit()
	contains(t, err, "nearly matches APP.CARDS_2027")
}

func TestExclusionThatMissesIsFatal(t *testing.T) {
	for pattern, fatal := range map[string]bool{
		"cards": true, "CARD%": true, "CARDS": false, "(?-i)cards": false, "LATER": false,
		"APP.CARDS": true, "CARD": true, "CRADS": true, "CARDS2": false, "(?-i)CARD": false, "TMP_.*": false,
		"CRADS.*": true, "CARDS_OLD.*": false, "CARDS_.*": false, "CARS.*": false, "CRAD.*": true,
	} {
		db := newDatabase(t)
		db.create(app, "CARDS", "ID", "PAN")
		selecting, err := filter.Compile([]filter.Rule{allOfApp}, []filter.Exclusion{{Owner: "APP", Table: pattern}})
		if err == nil {
			_, err = New(db.file(), Options{Filters: []*filter.Filter{selecting}})
		}
		if (err != nil) != fatal {
			t.Errorf("excluding %s: %v", pattern, err)
		}
	}
}

func TestExclusionWithAnUnknownOwnerIsFatal(t *testing.T) {
	ofLaterUser := filter.Rule{Owner: "LATER", Table: ".*"}
	for exclusion, fatal := range map[filter.Exclusion]bool{
		{Owner: "AP", Table: "K"}: true, {Owner: "AP", Table: ".*"}: true, {Owner: "APPLICATION", Table: "K"}: true,
		{Owner: "SHOP", Table: "K.*"}: true, {Owner: "SHOP", Table: "(?-i)K"}: false, {Owner: "SHOP", Table: ".*"}: false,
		{Owner: "SHOP", Table: "L"}: false, {Owner: "LATER", Table: "K"}: false, {Owner: "SYS", Table: "K"}: true,
		{Owner: "SYS", Table: "K.*"}: false,
	} {
		db := newDatabase(t)
		db.create(app, "K", "ID", "PAN")
		selecting, err := filter.Compile([]filter.Rule{allOfApp, ofLaterUser}, []filter.Exclusion{exclusion})
		if err != nil {
			t.Fatal(err)
		}
		_, err = New(db.file(), Options{Filters: []*filter.Filter{selecting}})
		if strings.Contains(fmt.Sprint(err), "APP.K would be sent") != fatal || (err != nil) != fatal {
			t.Errorf("excluding %v: %v", exclusion, err)
		}
	}
}

func TestRuleInAdvanceDoesNotSilenceASlip(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "CARDS", "ID", "PAN")
	contains(t, db.open(inAdvance("APP", "CRADS", "PAN"), allOfApp), "If you mean APP.CARDS")
	contains(t, db.open(inAdvance("APP", "CARDS", "PANN"), allOfApp), `would send column "PAN"`)
	db.mustOpen(inAdvance("APP", "(?-i)CARDS", "PANN"), inAdvance("APP", "CARDS", "PAN2"), inAdvance("APP", "CARD", "HOLDER"), allOfApp)
}

func inAdvance(owner, table, column string) filter.Rule {
	return filter.Rule{Owner: owner, Table: table, MaskColumns: []string{column}, InAdvance: true}
}

func TestRuleInAdvanceThatNamesAPartIsFatal(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "CARDS_HIST", "ID", "PAN")
	db.create(app, "WALLETS", "ID", "PAN", "PHONE1")
	contains(t, db.open(inAdvance("APP", "WALLET|CARDS_HIST", "PAN"), allOfApp), "no table called WALLET", "APP.WALLETS would be sent")
	contains(t, db.open(inAdvance("APP", "CARDS", "PAN"), allOfApp), "APP.CARDS_HIST would be sent")
	contains(t, db.open(inAdvance("APP", "WALLETS", "PHONE"), allOfApp), `would send column "PHONE1"`)
	db.mustOpen(inAdvance("APP", "WALLETS", "PHONE2"), inAdvance("APP", "CARDS", "HOLDER"), allOfApp)
}

func TestMaskThatAStartWouldRefuseStopsTheDDL(t *testing.T) {
	for _, c := range []struct {
		rule  filter.Rule
		fatal bool
	}{
		{inAdvance("APP", "PAYMENT", "PAN"), true},
		{inAdvance("SYS", "PAYMENTS", "PAN"), true},
		{maskingRule("APP", "PAYMNET.*"), true},
		{maskingRule("SYS", "PAYMENTS.*"), true},
		{inAdvance("APP", "PAYMENTS", "PAN"), false},
		{inAdvance("APP", "PAYMENT", "IBAN"), false},
		{inAdvance("APP", "(?-i)PAYMENT", "PAN"), false},
		{inAdvance("APP", "REFUNDS", "PAN"), false},
	} {
		for ddl, makeTable := range map[string]func(*database){
			"create": func(db *database) {
				db.mustOpen(c.rule, allOfApp)
				db.create(app, "PAYMENTS", "ID", "PAN")
			},
			"rename": func(db *database) {
				obj := db.create(app, "WORK", "ID", "PAN")
				db.mustOpen(c.rule, allOfApp)
				db.update("OBJ$", values{"OBJ#": obj}, values{"NAME": "PAYMENTS"})
			},
			"rename a column": func(db *database) {
				obj := db.create(app, "PAYMENTS", "ID", "CARD_NUMBER")
				db.mustOpen(c.rule, allOfApp)
				db.update("COL$", values{"OBJ#": obj, "NAME": "CARD_NUMBER"}, values{"NAME": "PAN"})
			},
		} {
			db := newDatabase(t)
			makeTable(db)
			_, err := db.tryCommit()
			if strings.Contains(fmt.Sprint(err), "If you mean APP.PAYMENTS") != c.fatal || (err != nil) != c.fatal {
				t.Errorf("%s, with %v: %v", ddl, &c.rule, err)
			}
		}
	}
}

func TestMaskThatHasItsTableLetsANamesakeBeCreated(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "PAYMENT", "ID", "PAN")
	db.mustOpen(maskingRule("APP", "PAYMENT"), allOfApp)
	db.create(app, "PAYMENTS", "ID", "PAN")
	if _, err := db.tryCommit(); err != nil {
		t.Error(err)
	}
}

func TestExclusionThatAStartWouldRefuseStopsTheDDL(t *testing.T) {
	for pattern, fatal := range map[string]bool{
		"STG_CARD": true, "SGT_.*": true, "STG": true, "STG_": true,
		"STG_CARDS": false, "STG_.*": false, "ST": false, "(?-i)STG": false, "LATER": false,
	} {
		db := newDatabase(t)
		db.options = excluding(t, pattern, allOfApp)
		db.mustOpen()
		db.create(app, "STG_CARDS", "ID", "PAN")
		_, err := db.tryCommit()
		if strings.Contains(fmt.Sprint(err), "APP.STG_CARDS would be sent") != fatal || (err != nil) != fatal {
			t.Errorf("excluding %s: %v", pattern, err)
		}
	}
}

func TestMaskWithAnUnknownOwnerIsFatal(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "CARDS", "ID", "PAN")
	for _, rule := range []filter.Rule{maskingRule("AP", ".*"), maskingRule("SHOP", ".*"), maskingRule("SYS", "CARD.*")} {
		contains(t, db.open(rule, allOfApp), "those of APP.CARDS would be sent as they are")
	}
	db.mustOpen(maskingRule("SHOP", "(?-i).*"), maskingRule("SYS", "NOT_YET.*"), allOfApp)
}

func TestWildcardDoesNotSilenceASlip(t *testing.T) {
	for _, slip := range []string{"APP.CARDS", "C_RD%", "CARDS ", "CRADS", `"CARDS"`, "cards"} {
		db := newDatabase(t)
		db.create(app, "CARDS", "ID", "PAN")
		if err := fmt.Sprint(db.open(maskingRule("APP", slip), allOfApp)); !strings.Contains(err, "If you mean APP.CARDS") ||
			strings.Contains(err, "yet to be created") {
			t.Errorf("%q: %s", slip, err)
		}
		contains(t, db.open(maskingRule("APP", slip+".*"), allOfApp), "If you mean APP.CARDS")
		db.mustOpen(maskingRule("APP", "CARDS_2027.*"), allOfApp)
	}
}

func TestRemedyIsInTheTermsOfAnSQLName(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "CARDS", "ID", "PAN")
	later, quoted := maskingRule("APP", "LATER"), maskingRule("APP", `CARD\*`)
	later.Written, quoted.Written = "APP.LATER", `APP."CARD*"`
	contains(t, db.open(later, allOfApp), "with name APP.LATER", "end its name in *.")
	contains(t, db.open(quoted, allOfApp), "Between double quotes", "If you mean APP.CARDS")
}

func excluding(t *testing.T, table string, rules ...filter.Rule) Options {
	t.Helper()
	selecting, err := filter.Compile(rules, []filter.Exclusion{{Owner: "APP", Table: table}})
	if err != nil {
		t.Fatal(err)
	}
	return Options{Filters: []*filter.Filter{selecting}, Quiet: true}
}

func TestExclusionThatMatchesNothingIsNamed(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "ORDERS", "ID")
	db.create(app, "MLOG$_ORDERS", "ID")
	d, err := New(db.file(), excluding(t, "LATER", allOfApp))
	if err != nil || !strings.Contains(fmt.Sprint(d.Findings()), `the exclusion with owner "APP", table "LATER" matches no table`) {
		t.Errorf("%v, %v", err, d.Findings())
	}
	equal(t, d.PassedOver(), []string{"APP.MLOG$_ORDERS"})
}

func TestSlipBesideAGoodRuleIsFatal(t *testing.T) {
	good := filter.Rule{Owner: "APP", Table: "ITEMS"}
	db := newDatabase(t)
	db.create(app, "ITEMS", "ID")
	db.create(app, "ORDERS", "ID")
	for _, slip := range []filter.Rule{{Owner: "APP", Table: "orders"}, {Owner: "app", Table: "ORDERS"}, {Owner: "APP", Table: "ITEMS|orders"}} {
		contains(t, db.open(good, slip), "If you mean APP.ORDERS")
	}
	db.mustOpen(good, filter.Rule{Owner: "APP", Table: "later"})
	db.create(app, "LATER", "ID")
	_, err := db.tryCommit()
	contains(t, err, "If you mean APP.LATER")
}

func TestConditionOrKeyBehindAnEarlierRuleIsFatal(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "CARDS", "ID", "PAN")
	for _, special := range []filter.Rule{{Condition: "[op] != 'd'"}, {Key: []string{"ID"}, MaskColumns: []string{"PAN"}}} {
		special.Owner, special.Table, special.Written = "APP", "CARDS", "APP.CARDS"
		contains(t, db.open(allOfApp, special), "APP.CARDS has no effect", "Put the special case first")
		db.mustOpen(special, allOfApp)
		db.mustOpen(special, special)
		special.Table, special.Written = "C.*", "APP.C*" // it may be meant for tables to come
		db.mustOpen(filter.Rule{Owner: "APP", Table: "CARDS"}, special)
	}
}

func TestColumnThatDiffersInCaseIsFatal(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "CARDS", "ID", "PAN")
	db.create(app, "IMPORTED", "id", "pan")
	contains(t, db.open(maskingRule("APP", ".*")), "APP.IMPORTED", `add "pan"`)
}

func TestMaskingRuleOutlivesItsTable(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "CARDS", "ID", "PAN")
	db.mustOpen(maskingRule("APP", "CARDS"), allOfApp)
	db.delete("TAB$", values{"OBJ#": obj})
	db.delete("OBJ$", values{"OBJ#": obj})
	db.commit()
	db.restart()
	equal(t, db.d.CapturesAnyTable(), false)
}

func TestSlipThatLeavesNothingCapturedIsFatal(t *testing.T) {
	db := newDatabase(t)
	db.create(app, "ORDERS", "ID")
	contains(t, db.open(filter.Rule{Owner: "APP", Table: "orders"}), "matches no table", "case-sensitive")
	db.mustOpen(filter.Rule{Owner: "APP", Table: "LATER"})
}

func TestExcludedTableThatIsRenamedInSkippedLogsIsFatal(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "CARDS", "ID", "PAN")
	options := excluding(t, "CARDS", allOfApp)
	earlier, err := New(db.file(), options)
	if err != nil {
		t.Fatal(err)
	}
	db.update("OBJ$", values{"OBJ#": obj}, values{"NAME": "ARCHIVE"})
	fresh := db.file()
	earlier.HandOver(fresh)
	options.Quiet = false
	options.Filters = append(options.Filters, excluding(t, "CARDS", allOfApp).Filters...) // a second target
	_, err = New(fresh, options)
	contains(t, err, "APP.CARDS is excluded, and has been renamed to ARCHIVE")
	if strings.Count(err.Error(), "is excluded") != 1 {
		t.Errorf("the error repeats itself: %v", err)
	}
}
