package words

import (
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	long := strings.Repeat("k", maxQuotedBytes)
	for _, test := range [][2]string{
		{Count(1, "shard"), "1 shard"},
		{Count(0, "shard"), "0 shards"},
		{Size(0), "0 bytes"},
		{Size(1025), "1025 bytes"},
		{Size(3 << 20), "3 MiB"},
		{Quote("a\nb"), `"a\nb"`},
		{Quote(long + "k"), `"` + long + `"...`},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
}
