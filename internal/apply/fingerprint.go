package apply

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/wire"
)

const fingerprintBytes = 16

// fingerprint hashes an operation and its argument. A zero byte separates them, since no operation's name holds
// one.
func fingerprint(operation, argument []byte) []byte {
	hash := sha256.New()
	for _, part := range [...][]byte{operation, {0}, argument} {
		hash.Write(part)
	}
	return hash.Sum(nil)[:fingerprintBytes]
}

// canonicalFingerprint is the same for all calls whose arguments are equal JSON, whatever the order of
// their members, their spacing or their escapes. One that is not JSON counts byte for byte.
func canonicalFingerprint(call *wire.Call) []byte {
	decoder := json.NewDecoder(bytes.NewReader(call.Argument))
	decoder.UseNumber()
	var argument any
	if !json.Valid(call.Argument) || decoder.Decode(&argument) != nil {
		return fingerprint(call.Operation, call.Argument)
	}
	return fingerprint(call.Operation, appendCanonical(nil, argument))
}

// appendCanonical packs a decoded JSON value. It does not encode JSON again, since replicas must agree
// on these bytes, and releases of Go differ in what they escape.
func appendCanonical(dst []byte, value any) []byte {
	counted := func(kind byte, count int) []byte { return binary.AppendUvarint(append(dst, kind), uint64(count)) }
	switch value := value.(type) {
	case map[string]any:
		dst = counted('{', len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			dst = appendCanonical(appendCanonical(dst, name), value[name])
		}
		return dst
	case []any:
		dst = counted('[', len(value))
		for _, element := range value {
			dst = appendCanonical(dst, element)
		}
		return dst
	case string:
		return append(counted('"', len(value)), value...)
	case json.Number:
		return append(counted('#', len(value)), value...)
	case bool:
		if value {
			return append(dst, 't')
		}
		return append(dst, 'f')
	default:
		return append(dst, 'n')
	}
}
