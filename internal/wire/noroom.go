package wire

// NoRoom is the result of an attempt that did not take effect, because disks are too full for what it would write.
// It is an Again that says why. A client that does not look at the text only sends the call again.
func NoRoom(why string) Result { return Result{Status: Again, Value: []byte(why)} }

// LackedRoom reports whether r came from NoRoom. Its Value is then the reason.
func (r Result) LackedRoom() bool { return r.Status == Again && len(r.Value) > 0 }

// AllLackedRoom reports whether packed holds results from NoRoom and no others, and returns the last one's reason.
func AllLackedRoom(packed []byte) (why string, all bool) {
	var result Result
	for len(packed) > 0 {
		var err error
		result, packed, err = NextResult(packed)
		if err != nil || !result.LackedRoom() {
			return "", false
		}
	}
	return string(result.Value), result.LackedRoom()
}
