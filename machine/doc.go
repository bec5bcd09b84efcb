// Package machine is the SDK for writing replicated state machines.
//
// A machine is a set of commands and queries, each of which sees the fields of one key. The platform
// owns that state, so snapshots, splits, moves and exactly-once commands need no code from the
// machine. Declare a machine and its parts in package-level variables, in a package that both the
// server and its clients import:
//
//	var (
//		Machine = machine.New("counter")
//		count   = machine.NewValue[int64](Machine, "count")
//	)
//
//	var Add = machine.NewCommand(Machine, "add", func(tx *machine.Tx, by int64) (int64, error) {
//		sum := count.Get(tx) + by
//		count.Set(tx, sum)
//		return sum, nil
//	})
//
// # Handlers
//
// The shard's leader runs a command, and the log carries what it wrote. So a handler may read the
// clock, draw random numbers and range over a map. It must do no I/O and change nothing outside its
// [Tx], since it may run more than once, as after a failover, while its writes commit at most once.
// Until a cluster is at version 2, every replica runs every command, which must then depend only on
// its argument and its Tx.
//
// An error or a panic undoes the command's writes and becomes its result. Whatever a handler is given
// or reads is its own copy, and whatever it writes is copied at once.
//
// # Time and waiting
//
// A handler that cannot answer yet returns [View.Wait] or [Tx.Wait], and runs again when its key
// changes. A [Timer] runs a handler at a set time, and [Tx.ExpireAt] deletes a key at one.
//
// # Across keys
//
// A handler sees one key. It reaches others by [Command.Send], whose message takes effect exactly once, a moment
// later. A caller that needs several keys to change together uses a [Transactor].
//
// # The classic kind
//
// [NewFSM] runs a machine that keeps its own state and writes its own snapshots, as other Raft
// libraries have it. Its shards are not split or merged, and every replica runs every command, so its
// commands must be deterministic.
//
// # Encoding
//
// Arguments, results and fields are encoded by their type:
//
//   - []byte and string are raw.
//   - A proto.Message is deterministic protobuf.
//   - A type whose pointer is a [Packer] encodes itself.
//   - Anything else is JSON.
//
// A type that cannot make the round trip is refused with a panic when it is registered: an interface,
// a channel or a function, or a struct with one of those or with an unexported field that is not
// tagged `json:"-"`. So is a struct with two fields of one JSON name, or one that would lose fields to
// the methods of an embedded type such as time.Time. JSON cannot hold a string that is not UTF-8, so
// encoding one inside another type fails; use []byte there.
//
// # Changing a type
//
// Builds whose types differ can serve one space together:
//
//   - An argument with a member that the build lacks is refused, and the call is not applied. A
//     result may have such members.
//   - [Value.Set] and [Table.Set] keep the stored members that the build lacks, in JSON and in
//     protobuf. They do so in nested structs too, through pointers and in the values of a map's
//     remaining keys, but not inside a slice, an array, a [Packer] or a type with JSON methods of its
//     own. A deletion drops them.
//   - Each shard records the members and kinds of the values and tables that builds have declared. It
//     refuses a build that gives one another kind, or that lacks one and adds another beside it, as a
//     rename does, unless that build has a new [Version]. All integers are of one kind, a pointer is
//     of the kind that it points to, and the letter case of a JSON name may change. A shard cannot see
//     inside a Packer or a type that writes its own JSON.
//
// # Calls in JSON
//
// Callers without the Go types, such as shardctl and grpcurl, give the argument and get the result
// as JSON. A raw []byte or string appears as a JSON string if it is UTF-8, and otherwise as
// {"base64": "..."}; an argument may take either form. A proto.Message appears as protojson, and
// any other type as encoding/json has it. An argument that is left out stands for {}, but a command
// refuses that unless every field is optional: one that can be nil, or is tagged omitzero or omitempty.
//
// Such a call is refused if encoding/json would take any part of its argument for something else: a
// name that comes twice, half a surrogate pair, an array of another length than the Go array's, or
// null for a type that has no such value. A string field tagged `machine:"duration"` may be given as
// on the command line, such as "1d", and reaches the handler in a form that time.ParseDuration reads.
package machine
