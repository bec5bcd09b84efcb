package main

import (
	"path/filepath"
	"time"

	"github.com/shardd/shardd/internal/certs"
)

// issueCertificate makes an authority under dir, and returns a certificate directory that every
// server and the client can use on loopback.
func issueCertificate(dir string) (string, error) {
	authority, issued, expires := filepath.Join(dir, "ca"), filepath.Join(dir, "certs"), time.Now().AddDate(0, 0, 30)
	if err := certs.CreateAuthority(authority, expires); err != nil {
		return "", err
	}
	_, err := certs.Issue(issued, authority, certs.Request{
		Identity: certs.Identity{Name: "bench", Role: certs.Node}, Hosts: []string{"127.0.0.1"}, Expires: expires,
	})
	return issued, err
}
