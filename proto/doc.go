// Package sharddpb is the protocol that every node serves on its port: the Data service, which runs
// machines' commands and queries, and the Admin service, which inspects and changes the cluster. It is
// generated from the files in shardd/v1, from which other languages can generate their own.
//
// A Go program calls through package client, which routes, batches and retries, and needs this package
// only for the requests and results of client.Admin.
//
// Releases add to the protocol, and neither rename nor remove. The methods whose names end in VT are
// the engine's faster encoding, and no part of that promise: use google.golang.org/protobuf/proto.
package sharddpb
