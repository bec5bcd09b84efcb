// Package certs makes, loads and checks the certificates by which nodes and clients know each other.
//
// A certificate directory holds ca.crt, tls.crt and tls.key. A certificate's role is the
// organizational unit of its subject. A limited certificate has a unit ROLE:SPACE for each of its spaces instead.
//
// A server finishes its handshake with anyone, and judges the certificate afterwards, because a TLS
// alert cannot say what is wrong. So a connection proves nothing until Identify or Accept has
// returned an Identity for it.
package certs
