package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"redoflow/internal/capture"
	"redoflow/internal/config"
	"redoflow/internal/config/configtest"
	"redoflow/internal/message"
	"redoflow/internal/preflight"
	"redoflow/internal/synth"
	"redoflow/internal/target"
	"redoflow/internal/wiring"
)

// cardShop is a database with two tables, and a transaction on both that stays open across each log switch.
type cardShop struct {
	t   *testing.T
	db  *synth.DB
	run synth.Run
}

// cardShopLogs is the number of a cardShop's logs. Log n has the commit of the rows with the id n.
const cardShopLogs = 6

func newCardShop(t *testing.T) *cardShop {
	t.Helper()
	db, err := synth.New(synth.Options{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	columns := []synth.Column{{Name: "ID", Type: synth.Number, Key: true}, {Name: "PAN", Type: synth.Varchar2}}
	orders := db.CreateTable(synth.TableSpec{Name: "ORDERS", Logging: synth.LogAll, Columns: columns})
	cards := db.CreateTable(synth.TableSpec{Name: "CARDS", Logging: synth.LogAll, Columns: columns})
	db.Start()
	s := db.Session()
	s.Insert(cards, 1, "secret")
	for id := 1; id <= cardShopLogs; id++ {
		s.Insert(orders, id, "plain")
		s.Commit()
		s.Insert(cards, id+1, "secret")
		if id < cardShopLogs {
			db.SwitchLog()
		}
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	return &cardShop{t, db, db.Run}
}

var cardShopTargets = map[string]string{
	"orders": "tables: [APP.ORDERS]",
	"cards":  "tables: [APP.CARDS]",
	"masked": "tables: [APP.ORDERS, {name: APP.CARDS, mask: [PAN]}]",
}

// capture runs over the first logs, into a file for each of the named targets.
func (s *cardShop) capture(logs int, env capture.Env, targets ...string) error {
	return capture.Run(s.t.Context(), s.config(logs, targets...), env)
}

func (s *cardShop) config(logs int, targets ...string) *config.Config {
	text := "name: SYNTH\nstate: %q\nmemory: {swap-path: %[1]q}\nsource: {logs: [%q], direct-io: false}\ntargets:\n"
	for _, name := range targets {
		text += fmt.Sprintf("  - {name: %s, file: %q, %s}\n", name, filepath.Join(s.run.Dir, name), cardShopTargets[name])
	}
	cfg := configtest.Parse(s.t, text, s.run.State, s.db.ArchiveDir())
	cfg.Source.Logs = nil
	for _, log := range s.db.Logs()[:logs] {
		cfg.Source.Logs = append(cfg.Source.Logs, log.Path)
	}
	return cfg
}

func (s *cardShop) mustCapture(logs int, targets ...string) {
	s.t.Helper()
	if err := s.capture(logs, capture.Env{}, targets...); err != nil {
		s.t.Fatal(err)
	}
}

var cardShopRow = regexp.MustCompile(`"table":"(.)[^\n]*"after":\{"ID":(\d+),"PAN":"(.)`)

// expect compares a target's rows, each given as the initial of its table, its id and the initial of its value.
func (s *cardShop) expect(target, want string) {
	s.t.Helper()
	output, _ := os.ReadFile(filepath.Join(s.run.Dir, target))
	var rows []string
	for _, match := range cardShopRow.FindAllSubmatch(output, -1) {
		rows = append(rows, string(bytes.Join(match[1:], nil)))
	}
	if got := strings.Join(rows, " "); got != want {
		s.t.Errorf("target %s has %s, want %s", target, got, want)
	}
}

// rowsOf returns what expect takes for the ids from first to last. The pattern has N for the id.
func rowsOf(pattern string, first, last int) string {
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, strings.ReplaceAll(pattern, "N", strconv.Itoa(id)))
	}
	return strings.Join(rows, " ")
}

func TestEachTargetHasItsOwnTablesAndMasks(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(cardShopLogs, "masked", "orders", "cards")
	s.expect("masked", rowsOf("CN* ONp", 1, 6))
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 1, 6))
}

func TestAnAddedTargetGetsTheTransactionThatWasOpen(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders")
	s.mustCapture(4, "orders", "cards")
	s.mustCapture(6, "cards", "orders")
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 3, 6))
}

func TestATargetThatWasTakenOutCatchesUp(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders", "cards")
	s.mustCapture(4, "orders")
	s.expect("cards", rowsOf("CNs", 1, 2))
	s.mustCapture(6, "orders", "cards")
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 1, 6))
}

func TestATargetCannotComeBackBeforeAnothersNewTablesHaveHadACommit(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders", "cards")
	s.mustCapture(4, "orders")
	widened := func(logs int, targets ...string) *config.Config {
		cfg := s.config(logs, targets...)
		cfg.Targets[0].Selection = s.config(logs, "masked").Targets[0].Selection
		return cfg
	}
	if err := capture.Run(t.Context(), widened(4, "orders"), capture.Env{}); err != nil {
		t.Fatal(err)
	}
	s.expectRefusal(widened(6, "orders", "cards"), "target cards comes back")
	for _, cfg := range []*config.Config{widened(5, "orders"), widened(6, "orders", "cards")} {
		if err := capture.Run(t.Context(), cfg, capture.Env{}); err != nil {
			t.Fatal(err)
		}
	}
	s.expect("orders", rowsOf("ONp", 1, 4)+" "+rowsOf("CN* ONp", 5, 6))
	s.expect("cards", rowsOf("CNs", 1, 6))
}

func TestARenamedTargetIsNotTakenForANewOne(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders", "cards")
	err := s.capture(4, capture.Env{}, "orders", "masked")
	if err == nil || !strings.Contains(err.Error(), "has a target cards that the configuration lacks, and lacks its target masked") {
		t.Errorf("got %v", err)
	}
	s.expect("orders", rowsOf("ONp", 1, 2))
}

// expectRefusal runs a configuration that must fail with an error which says something.
func (s *cardShop) expectRefusal(cfg *config.Config, says string) {
	s.t.Helper()
	if err := capture.Run(s.t.Context(), cfg, capture.Env{}); err == nil || !strings.Contains(err.Error(), says) {
		s.t.Errorf("got %v, want %q", err, says)
	}
}

func TestTheOnlyTargetIsToldItsFormerName(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders")
	renamed := s.config(4, "orders")
	renamed.Targets[0].Name = "sales"
	s.expectRefusal(renamed, "the state knows it as orders")
	s.mustCapture(6, "orders")
	s.expect("orders", rowsOf("ONp", 1, 6))
}

func TestAnAddedTargetCannotTakeAnothersFile(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders")
	swapped := s.config(4, "cards", "orders")
	swapped.Targets[0].Name, swapped.Targets[1].Name = "orders", "cards"
	s.expectForeseenRefusal(swapped, "its file is not empty")
	s.mustCapture(6, "orders", "cards")
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 3, 6))
}

func TestATargetCannotComeBackWhileAnothersTablesChange(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders", "cards")
	s.mustCapture(4, "orders")
	widened := s.config(6, "orders", "cards")
	widened.Targets[0].Selection = s.config(6, "masked").Targets[0].Selection
	s.expectRefusal(widened, "target cards comes back")

	if s.foresee(widened) == nil || s.foresee(s.config(6, "orders", "cards")) != nil {
		t.Error("check does not foresee what a run does")
	}
	s.mustCapture(6, "orders", "cards")
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 1, 6))
}

// foresee returns the faults that check finds.
func (s *cardShop) foresee(cfg *config.Config) (err error) {
	preflight.Check(s.t.Context(), cfg, func(step preflight.Step) {
		for _, finding := range step.Findings {
			if finding.Fatal {
				err = errors.Join(err, errors.New(finding.Message+"\n"+finding.Remedy))
			}
		}
	})
	return err
}

// expectForeseenRefusal is expectRefusal, after a check that must say the same.
func (s *cardShop) expectForeseenRefusal(cfg *config.Config, says string) {
	s.t.Helper()
	if err := s.foresee(cfg); err == nil || !strings.Contains(err.Error(), says) {
		s.t.Errorf("check gives %v, want %q", err, says)
	}
	s.expectRefusal(cfg, says)
}

func TestCheckLooksForTheLogsOfATargetThatComesBack(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders", "cards")
	s.mustCapture(5, "orders")
	withRecentLogs := func(targets ...string) *config.Config {
		cfg := s.config(6, targets...)
		cfg.Source.Logs = cfg.Source.Logs[4:]
		return cfg
	}
	if err := s.foresee(withRecentLogs("orders")); err != nil {
		t.Error(err)
	}
	s.expectForeseenRefusal(withRecentLogs("orders", "cards"), "sequence")
}

// faultyTarget fails once, at its first Write that has output after some good ones.
type faultyTarget struct {
	target.Target
	goodWrites int
	fault      error
}

func (f *faultyTarget) Write(ctx context.Context, batch target.Batch) (message.Position, error) {
	if batch.Size() > 0 {
		f.goodWrites--
		if f.goodWrites == -1 {
			return message.Position{}, f.fault
		}
	}
	return f.Target.Write(ctx, batch)
}

// failing returns the surroundings in which the target cards has a fault.
func failing(fault error) capture.Env {
	return capture.Env{BuildTarget: func(setup wiring.TargetSetup, ctx context.Context) (target.Target, error) {
		built, err := setup.Build(ctx)
		if setup.Target.Name == "cards" {
			built = &faultyTarget{Target: built, fault: fault}
		}
		return built, err
	}}
}

func TestAFailedTargetIsNamedAndLosesNothing(t *testing.T) {
	s := newCardShop(t)
	s.mustCapture(2, "orders", "cards")
	err := s.capture(6, failing(errors.New("the disk is on fire")), "orders", "cards")
	if err == nil || !strings.Contains(err.Error(), "target cards: the disk is on fire") {
		t.Errorf("got %v", err)
	}
	s.mustCapture(6, "orders", "cards")
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 1, 6))
}

func TestOneTargetsRewindRepeatsNothingAtAnother(t *testing.T) {
	s := newCardShop(t)
	if err := s.capture(6, failing(&target.Rewind{Reason: "a test"}), "orders", "cards"); err != nil {
		t.Fatal(err)
	}
	s.expect("orders", rowsOf("ONp", 1, 6))
	s.expect("cards", rowsOf("CNs", 1, 6))
}
