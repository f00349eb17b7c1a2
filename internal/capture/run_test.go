package capture

import (
	"errors"
	"strings"
	"testing"

	"redoflow/internal/delivery"
	"redoflow/internal/target"
)

func TestAStopDuringARewindGivesItsCause(t *testing.T) {
	r := new(run)
	r.setDefaults()
	r.Unsaved.Store(true)
	err := r.interruptedStop(&delivery.TargetError{Err: &target.Rewind{Reason: "o.json was moved"}})
	const want = "the signal came just as the run had to go back to a checkpoint (o.json was moved)\nNothing is lost"
	if !errors.Is(err, ErrUncleanStop) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}
