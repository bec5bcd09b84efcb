// Package strictjson reads the JSON that callers send. It refuses what encoding/json would silently
// take for something else: a name that comes twice, half a surrogate pair, an array of the wrong
// length, and null where the type has none. Its errors speak of JSON, and name no Go type.
//
// It runs before a call is logged, and never while an entry is applied. So it may grow stricter, or
// reword an error, without making the replicas of two builds differ.
package strictjson
