package e2e

import (
	"testing"

	"redoflow/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	m.Run()
}
