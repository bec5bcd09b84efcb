package codec

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shardd/shardd/internal/base"
)

// checkParcels counts the fields of an encoded StreamRequest, allocating nothing. An empty parcel
// is two bytes on the wire and about a hundred times that once decoded, so the limit on a message's
// size alone would let one request take gigabytes.
func checkParcels(data []byte) error {
	for count := 0; len(data) > 0; count++ {
		if count == base.MaxRequestParcels {
			return fmt.Errorf("the request has more parcels than the limit of %d", base.MaxRequestParcels)
		}
		_, _, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		data = data[size:]
	}
	return nil
}
