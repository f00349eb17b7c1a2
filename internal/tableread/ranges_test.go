package tableread

import (
	"testing"

	"redoflow/internal/catalog"
)

func TestBlocksUpTo(t *testing.T) {
	layout := &Layout{extents: []catalog.Extent{
		{DataObj: 1, First: 100, Blocks: 10}, {DataObj: 1, First: 200, Blocks: 10}, {DataObj: 2, First: 300, Blocks: 8},
	}}
	ranges := []Range{{Segment: 1, From: BlockBound(105)}, {Segment: 2}}
	for limit, want := range map[int64]int64{3: 3, 16: 16, 1000: 23} {
		if got := layout.BlocksUpTo(ranges, limit); got != want {
			t.Errorf("up to %d: %d blocks, want %d", limit, got, want)
		}
	}
}
