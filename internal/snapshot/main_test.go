package snapshot_test

import (
	"testing"

	"redoflow/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	m.Run()
}
