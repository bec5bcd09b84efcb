package codec

import (
	"bytes"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	sharddpb "github.com/shardd/shardd/proto"
)

func TestDecodedMessageOutlivesItsBuffer(t *testing.T) {
	for _, codec := range []Codec{{}, newCodec()} {
		for _, size := range []int{0, 10, 40 << 10, 3 << 20} {
			data := bytes.Repeat([]byte("x"), size)
			for _, want := range []proto.Message{&sharddpb.Parcel{Commands: data}, wrapperspb.Bytes(data)} {
				encoded, err := codec.Marshal(want)
				if err != nil {
					t.Fatal(err)
				}
				received := encoded.Materialize()
				encoded.Free()
				got := want.ProtoReflect().New().Interface()
				err = codec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(received)}, got)
				clear(received)
				if err != nil || !proto.Equal(got, want) {
					t.Errorf("a %T of %d bytes did not survive: %v", want, size, err)
				}
			}
		}
	}
}
