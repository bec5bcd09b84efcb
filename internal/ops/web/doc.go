// Package web is a node's HTTP side: the probes, the JSON API and the dashboard.
//
// It knows the cluster only through the Data and Admin services, so it can do nothing that a gRPC
// client could not. routes.go lists every route with the role that it needs, and guard.go is all
// that a request passes on its way there. A route also needs its entry in openapi_routes.go.
// The dashboard is the plain files in dashboard/.
package web
