package words

import "testing"

func TestSizeIsNotRounded(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0B", 1000: "1000B", 200 << 10: "200KB", 1536 << 10: "1536KB", 3 << 30: "3GB", 1 << 50: "1024TB"} {
		if got := Size(bytes); got != want {
			t.Errorf("%d: got %s, want %s", bytes, got, want)
		}
	}
}
