// Package codec holds the gRPC settings that the two ends of a connection must agree on. They are
// given to each connection and server, never registered globally, because shardd runs inside other
// people's programs.
package codec

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	sharddpb "github.com/shardd/shardd/proto"
)

// Codec encodes protobuf with a message's generated vtprotobuf methods if it has them, and by
// reflection otherwise. The zero value works.
type Codec struct {
	buffers mem.BufferPool
}

// generated is what vtprotobuf adds to a message.
type generated interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// newCodec returns a codec with a buffer size for each power of two. gRPC's own pool has none
// between 32 KiB and 1 MiB, where batches fall, and clears a whole buffer each time it lends one.
func newCodec() Codec {
	return Codec{buffers: mem.NewTieredBufferPool(2<<10, 4<<10, 8<<10, 16<<10, 32<<10, 64<<10, 128<<10, 256<<10, 512<<10, 1<<20, 2<<20)}
}

func (c Codec) pool() mem.BufferPool {
	if c.buffers == nil {
		return mem.DefaultBufferPool()
	}
	return c.buffers
}

// Name is that of the standard codec, whose bytes are the same.
func (Codec) Name() string { return "proto" }

// Marshal encodes v, and keeps nothing of it.
func (c Codec) Marshal(v any) (mem.BufferSlice, error) {
	switch m := v.(type) {
	case generated:
		buffer, data := c.allocate(m.SizeVT())
		if _, err := m.MarshalToSizedBufferVT(data); err != nil {
			buffer.Free()
			return nil, err
		}
		return mem.BufferSlice{buffer}, nil
	case proto.Message:
		data, err := proto.Marshal(m)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	default:
		return nil, fmt.Errorf("cannot encode %T, which is not a protobuf message", v)
	}
}

func (c Codec) allocate(size int) (mem.Buffer, []byte) {
	if mem.IsBelowBufferPoolingThreshold(size) {
		data := make([]byte, size)
		return mem.SliceBuffer(data), data
	}
	data := c.pool().Get(size)
	return mem.NewBuffer(data, c.pool()), *data
}

// Unmarshal decodes data into v, which must be empty. It copies what it keeps, because gRPC uses
// its receive buffers again.
func (c Codec) Unmarshal(data mem.BufferSlice, v any) error {
	buffer := data.MaterializeToBuffer(c.pool())
	defer buffer.Free()
	switch m := v.(type) {
	case *sharddpb.StreamRequest:
		if err := checkParcels(buffer.ReadOnlyData()); err != nil {
			return err
		}
		return m.UnmarshalVT(buffer.ReadOnlyData())
	case generated:
		return m.UnmarshalVT(buffer.ReadOnlyData())
	case proto.Message:
		return proto.Unmarshal(buffer.ReadOnlyData(), m)
	default:
		return fmt.Errorf("cannot decode into %T, which is not a protobuf message", v)
	}
}
