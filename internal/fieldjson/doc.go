// Package fieldjson shows a key's stored fields as one JSON object, and reads them back from that, byte for byte.
//
// A value is under its name, and a table is an object of its rows:
//
//	{"count": 2, "lines": {"1": "tea", "2": "rice"}}
//
// Each value is spelled as an argument of its type is. Two escapes cover whatever that cannot say exactly:
//
//	{"$stored": BYTES}   a value that this build has no type for, or whose JSON would lose some of it
//	"$base64:..."        a name that is not UTF-8, or that would be taken for another
//
// BYTES is a string, or {"base64": "..."} if they are not UTF-8. A field that is none of the machine's values or rows is
// under its whole stored name, which for a row is its table's name, a zero byte and its key.
package fieldjson
