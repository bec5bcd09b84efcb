// Package upgrade upgrades a cluster of real processes from the last release to this build, under
// load from clients of both.
//
// Three nodes get this build in turn, one goes back and forward again, and the cluster version is raised. After
// each restart, one node leads everything through a split, a merge, a move and a new space. These must hold:
//
//   - No call fails. After each restart the replicas are equal, and each build's shardctl finds what was stored.
//   - While an old node is a member, raising the version is refused. A hold outlasts a leader of the old build.
//   - After the rise, the old build is refused as a new node, and changes no byte of an upgraded directory. Its
//     backup is complete, or fails by name.
//   - Each acknowledged command has counted once, each timer has fired once, and each idempotency key gives its
//     first result. Backups from before, during and after the upgrade restore.
//
// It builds that release from the repository's history, so its tests have the build tag "upgrade", and
// `make upgrade` runs them. proctest.LastRelease names the release.
package upgrade
