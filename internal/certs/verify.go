package certs

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxNamesShown bounds the hosts that a message lists.
const maxNamesShown = 8

// trust is the authorities of one reading of ca.crt.
type trust struct{ roots *x509.CertPool }

// verified is a certificate that was found good.
type verified struct {
	Identity
	// until is when the first certificate of its chain expires.
	until time.Time
}

// verify checks a chain, leaf first, for one end of a connection.
func (t trust) verify(chain []*x509.Certificate, usage x509.ExtKeyUsage, now time.Time) (verified, error) {
	leaf := chain[0]
	if err := checkDates(leaf, now); err != nil {
		return verified{}, err
	}
	options := x509.VerifyOptions{Roots: t.roots, Intermediates: poolOf(chain[1:]), KeyUsages: []x509.ExtKeyUsage{usage}, CurrentTime: now}
	paths, err := leaf.Verify(options)
	if err != nil {
		return verified{}, explainChain(leaf, usage, now, err)
	}
	id, err := identityOf(leaf)
	if err != nil {
		return verified{}, err
	}
	first := slices.MinFunc(paths[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	return verified{id, first.NotAfter}, nil
}

// verifyNode checks the chain of a server.
func (t trust) verifyNode(chain []*x509.Certificate, now time.Time) (verified, error) {
	if id, err := identityOf(chain[0]); err == nil && id.Role != Node {
		return verified{}, fmt.Errorf("%s has the role %.200s, and only the role node may serve: make one with `shardctl certs node`",
			describe(chain[0]), strings.Join(id.Units(), ", "))
	}
	return t.verify(chain, x509.ExtKeyUsageServerAuth, now)
}

func explainChain(leaf *x509.Certificate, usage x509.ExtKeyUsage, now time.Time, err error) error {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		switch dates := checkDates(invalid.Cert, now); {
		case invalid.Reason == x509.Expired && dates != nil:
			return fmt.Errorf("the authority behind %s cannot be used: %w", describe(leaf), dates)
		case invalid.Reason == x509.IncompatibleUsage && usage == x509.ExtKeyUsageServerAuth:
			return fmt.Errorf("%s is not for servers: issue it with the extended key usages serverAuth and clientAuth", describe(leaf))
		case invalid.Reason == x509.IncompatibleUsage:
			return fmt.Errorf("%s is not for clients: issue it with the extended key usage clientAuth", describe(leaf))
		}
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%s is foreign: its issuer, %.64q, is not an authority in %s: use certificates of one authority, and put any intermediates after the first in %s",
			describe(leaf), leaf.Issuer.CommonName, caFile, certFile)
	}
	return fmt.Errorf("%s is not valid: %.200q", describe(leaf), err.Error())
}

func checkDates(cert *x509.Certificate, now time.Time) error {
	switch {
	case now.After(cert.NotAfter):
		return fmt.Errorf("%s expired at %s: renew it", describe(cert), stamp(cert.NotAfter))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("%s is not valid until %s: wait, or check the clocks", describe(cert), stamp(cert.NotBefore))
	}
	return nil
}

func checkHost(cert *x509.Certificate, host string) error {
	// An IPv6 zone is local to the host that dials, and no certificate has one.
	host, _, _ = strings.Cut(host, "%")
	if cert.VerifyHostname(host) == nil {
		return nil
	}
	names := slices.Clone(cert.DNSNames)
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 {
		return fmt.Errorf("%s is misnamed: it names no host: issue it with %q as a subject alternative name", describe(cert), host)
	}
	return fmt.Errorf("%s is misnamed: it is for %.64q, not %q: use one of those, or issue it for that host too", describe(cert), names[:min(len(names), maxNamesShown)], host)
}

func poolOf(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

func describe(cert *x509.Certificate) string {
	return fmt.Sprintf("certificate %.64q", cert.Subject.CommonName)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
