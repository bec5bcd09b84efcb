package wire

import (
	"bytes"
	"testing"
)

func FuzzTrace(f *testing.F) {
	f.Add(AppendTrace(nil, 7, "put", []byte("key")))
	f.Add([]byte("cut short"))
	f.Fuzz(func(t *testing.T, packed []byte) {
		trace, _, err := NextTrace(packed)
		if err != nil {
			return
		}
		again, rest, err := NextTrace(AppendTrace(nil, trace.Digest, string(trace.Operation), trace.Key))
		if err != nil || len(rest) > 0 || again.Digest != trace.Digest || !bytes.Equal(again.Operation, trace.Operation) || !bytes.Equal(again.Key, trace.Key) {
			t.Fatalf("%+v came back as %+v, %v", trace, again, err)
		}
	})
}
