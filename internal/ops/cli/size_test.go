package cli

import "testing"

func TestSizeTakesWhatPeopleType(t *testing.T) {
	for text, want := range map[string]uint64{
		"0": 0, "512": 512, "512B": 512, "010": 10, "10 bytes": 10, "64k": 64 << 10, "1Ki": 1 << 10, "2 kB": 2000,
		"256MiB": 256 << 20, " 256 mib ": 256 << 20, "256.0MIB": 256 << 20, "1.5GiB": 3 << 29, "1TB": 1e12,
	} {
		var size Size
		if err := size.Set(text); err != nil || size.Bytes != want {
			t.Errorf("%q is %d, %v; want %d", text, size.Bytes, err, want)
		}
	}
	for _, text := range []string{"", "MiB", "-1", "1.5", "1e3", "NaN", "1 2", "1,5G", "3 cats", "8192TiB", "1.000", "0.0001K", "99999999999999999999"} {
		var size Size
		if size.Set(text) == nil {
			t.Errorf("%q was taken as %d", text, size.Bytes)
		}
	}
}
