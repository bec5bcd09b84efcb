// Package backup is the format of a backup: a directory with a data file for each span that was
// read, and a manifest that lists them. It talks to no cluster.
//
//	manifest.json  {"format": 2, "sha256": "<of the manifest's bytes>", "manifest": <a sharddpb.Manifest>}
//	000001.data    (length[4] <a sharddpb.Batch>)*, with lengths in big-endian order
//	unfinished     is there while a backup is being made, and is then filled and renamed to manifest.json
//
// These always hold:
//
//   - The manifest appears only once every file that it lists is durable.
//   - A checksum covers every byte, and every error names its file.
//   - Files are named by number, never by a user's text.
//   - One batch is in memory at a time.
package backup
