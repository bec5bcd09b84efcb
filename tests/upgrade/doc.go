// Package upgrade upgrades a cluster of real processes from the last release to this build, under
// load from clients of both.
//
// It builds that release from the repository's history, so its tests have the build tag "upgrade", and
// `make upgrade` runs them. proctest.LastRelease names the release.
package upgrade
