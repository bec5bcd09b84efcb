package codec

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/grpc/mem"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestRequestWithTooManyParcelsIsRefusedBeforeAnyIsMade(t *testing.T) {
	decode := func(parcels int) (made int, err error) {
		const emptyParcel = "\x0a\x00"
		var request sharddpb.StreamRequest
		err = Codec{}.Unmarshal(mem.BufferSlice{mem.SliceBuffer(bytes.Repeat([]byte(emptyParcel), parcels))}, &request)
		return len(request.GetParcels()), err
	}
	if made, err := decode(base.MaxRequestParcels); err != nil || made != base.MaxRequestParcels {
		t.Errorf("at the limit, %d parcels were made: %v", made, err)
	}
	for _, parcels := range []int{base.MaxRequestParcels + 1, base.MaxMessageBytes / 2} {
		if made, err := decode(parcels); made != 0 || err == nil || !strings.Contains(err.Error(), "limit of 8192") {
			t.Errorf("of %d parcels, %d were made: %v", parcels, made, err)
		}
	}
}
