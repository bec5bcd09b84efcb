// Package schema decides whether a build would misread what a shard has stored.
//
// A build's schema lists its machine's values and tables, with their members and kinds. A shard's [Record] is the
// union of the schemas of all the builds that have led it, kept apart for each version of the machine. A leader has
// its schema recorded before it runs a command, so in the log a member's name always comes before its first value.
// A replica can therefore judge its build by its own state, with no help from the controller or from other nodes.
//
// A record binds only once its shard has stored a key. It goes wherever the keys go: into the halves of a split, the
// survivor of a merge, a backup, and the shards that are restored from that.
package schema
