//go:build tools

// Package tools is never built. Its import keeps a version of google.golang.org/genproto in go.mod.
//
// Pebble's errors package asks for an older one, which still holds the packages that have since become the modules
// genproto/googleapis/api and rpc. A go.work workspace would find each of them twice, and refuse to build. An exclude
// directive would not do, since "go install" refuses a module that has one.
package tools

import _ "google.golang.org/genproto/protobuf/field_mask" // Any package of the module will do.
