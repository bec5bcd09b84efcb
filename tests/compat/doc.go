// Package compat holds what releases have written and sent, and the tests that this build still reads
// all of it and refuses what is newer. docs/formats.md lists the formats, and the rules by which they may grow.
//
// # The fixtures
//
// testdata has a numbered set of files for each release that changed these bytes: data directories, backups, a snapshot
// and packed messages. When a format grows, point current in rig_test.go at the next number, and run
// `go test ./tests/compat -write`. That replaces the current set, so never run it on one that has been released.
//
// # What needs a new version
//
// Requests, answers and notes between nodes ignore unknown protobuf fields, so a new one must be optional. In a
// structural entry, a shard's state or a backup that would lose data, so wire.CheckKnown refuses them. Those messages
// can therefore take a new field with no new version, once the cluster version says that every node can read it.
//
// The data directory's version is in the first line of each small file. An older build drops the files and fields that
// it does not know, so anything that must be kept raises the version in the file identity.
//
// A DB's version is in its owner record. A key's first byte is its kind, and a build refuses a DB that has a kind it
// does not know. So a new kind needs no new version, but any change within a kind does. Records travel as they are
// stored, so that raises the snapshot's version too. Opening a DB in a higher format of Pebble's converts it for good.
// An older controller may drop a row's new field. A new kind of row needs a new command, so that older replicas park.
//
// A log entry has the same bytes in the log and between nodes. It is empty, or holds a configuration, a structural
// change or data. A fifth kind would need new versions of both the log DB and the protocol. The version of data is its
// first byte. For commands it also covers what they do, since replicas must agree on that: the hash of a position, the
// SDK's encodings, the running digest, the limits, how many timers an entry fires, and how reply records are counted.
//
// A snapshot's version is in its offer. An unknown kind of record counts as damage, so a new one needs a new version or
// a new cluster version.
//
// A backup's format is in its manifest. It is 2 if the backup has schemas or is of one moment, and otherwise 1, so the
// first release reads every backup made at cluster version 1. Any new field needs a new format. A load's batch is not
// looked into when it is logged, so a new field in Batch needs one in Load too.
//
// The protocol's version is in the answer to Data.Hello, and in each call between nodes. It also covers frames,
// sections and built-in operations. New methods, fields, notes and kinds of Raft message need no new version, but a new
// flag in a frame does. A build with a later version must speak 1 to older nodes, and answer 1 to an empty Hello.
//
// A cursor's version is its first byte. Readers of the change feed store their cursors, so every release must go on
// reading them.
//
// Each node announces the highest cluster version that it can run as its version of the machine _controller. A split
// copies a shard's format and its schemas. A merge takes the higher format, and unites the schemas.
package compat
