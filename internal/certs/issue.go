package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// clockSlack makes a new certificate good on a host whose clock is behind.
	clockSlack = time.Hour
	// maxNameRunes is X.509's bound on a common name.
	maxNameRunes = 64
	// DNS bounds a name, and each label of it.
	maxHostBytes, maxLabelBytes = 253, 63
)

// CreateAuthority writes ca.crt and ca.key for a new authority into dir. It overwrites nothing.
func CreateAuthority(dir string, expires time.Time) error {
	// The random part tells one cluster's authority from another's in messages.
	cert, key, err := sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "shardd CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-clockSlack),
		NotAfter:              expires,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}, nil)
	if err != nil {
		return err
	}
	return writeNew(dir, newFile{caKeyFile, key, private}, newFile{caFile, cert, public})
}

// Request describes a certificate to issue.
type Request struct {
	Identity
	// Hosts are the names and IP addresses at which a node is dialled.
	Hosts   []string
	Expires time.Time
}

// Check returns what is wrong with r, if anything.
func (r Request) Check() error {
	_, err := r.template()
	return err
}

// Issue makes dir a certificate directory, signed by the authority in caDir. It overwrites nothing.
// It returns when the certificate expires, which is no later than the authority does.
func Issue(dir, caDir string, r Request) (expires time.Time, err error) {
	template, err := r.template()
	if err != nil {
		return expires, err
	}
	bundle, authority, err := loadAuthority(caDir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return expires, fmt.Errorf("%w: give the directory that `shardctl certs ca` wrote", err)
	} else if err != nil {
		return expires, err
	}
	if template.NotAfter.After(authority.Leaf.NotAfter) {
		template.NotAfter = authority.Leaf.NotAfter
	}
	cert, key, err := sign(template, &authority)
	if err != nil {
		return expires, err
	}
	if intermediate := authority.Leaf.CheckSignatureFrom(authority.Leaf) != nil; intermediate {
		cert = append(cert, encode(certificateBlock, authority.Leaf.Raw)...)
	}
	return template.NotAfter, writeNew(dir, newFile{keyFile, key, private}, newFile{certFile, cert, public}, newFile{caFile, bundle, public})
}

func (r Request) template() (*x509.Certificate, error) {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if n := utf8.RuneCountInString(r.Name); n == 0 || n > maxNameRunes || !utf8.ValidString(r.Name) || strings.ContainsFunc(r.Name, unprintable) {
		return nil, fmt.Errorf("the name %.80q cannot be used: give 1 to %d printable characters", r.Name, maxNameRunes)
	}
	if _, err := ParseIdentity(r.Name, r.Units()); err != nil {
		return nil, fmt.Errorf("the certificate %w", err)
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: r.Name, OrganizationalUnit: r.Units()},
		NotBefore:             time.Now().Add(-clockSlack),
		NotAfter:              r.Expires,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if r.Role == Node {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range r.Hosts {
		ip, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]"))
		switch {
		case err == nil && !ip.IsUnspecified():
			template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
		case err != nil && IsHostName(host):
			template.DNSNames = append(template.DNSNames, strings.ToLower(strings.TrimSuffix(host, ".")))
		default:
			return nil, fmt.Errorf("the host %.80q cannot be used: give a name or IP address that others dial, with no port, such as n1.example.com or 10.0.0.1", host)
		}
	}
	return template, nil
}

// IsHostName reports whether host is a DNS name, or a wildcard such as *.example.com.
func IsHostName(host string) bool {
	odd := func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	}
	for label := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSuffix(host, "."), "*."), ".") {
		if label == "" || len(label) > maxLabelBytes || label[0] == '-' || strings.ContainsFunc(label, odd) {
			return false
		}
	}
	// Digits and dots alone are a mistyped address.
	return len(host) <= maxHostBytes && strings.Trim(host, "0123456789.") != ""
}

// loadAuthority returns all the certificates in ca.crt, and the one among them that ca.key signs for.
// They are encoded afresh, so that a key which was saved in the same file is not handed out.
func loadAuthority(dir string) (bundle []byte, authority tls.Certificate, err error) {
	ca, err := readFile(dir, caFile)
	if err != nil {
		return nil, authority, err
	}
	key, err := readFile(dir, caKeyFile)
	if err != nil {
		return nil, authority, err
	}
	certs, err := ca.certificates()
	if err != nil {
		return nil, authority, err
	}
	for _, cert := range certs {
		bundle = append(bundle, encode(certificateBlock, cert.Raw)...)
		if authority.Leaf == nil {
			authority, err = key.pairWith(cert)
		}
	}
	switch {
	case err != nil:
		return nil, authority, err
	case !authority.Leaf.IsCA:
		return nil, authority, fmt.Errorf("%s in %s is not an authority's: make one with `shardctl certs ca`", describe(authority.Leaf), ca.path)
	}
	return bundle, authority, checkDates(authority.Leaf, time.Now())
}

// sign makes a key and a certificate for it, both as PEM. With no authority it signs itself.
func sign(template *x509.Certificate, authority *tls.Certificate) (cert, key []byte, err error) {
	own, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	issuer, signer := template, crypto.PrivateKey(own)
	if authority != nil {
		issuer, signer = authority.Leaf, authority.PrivateKey
	}
	cert, err = x509.CreateCertificate(rand.Reader, template, issuer, own.Public(), signer)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot sign the certificate: %w", err)
	}
	key, err = x509.MarshalPKCS8PrivateKey(own)
	return encode(certificateBlock, cert), encode("PRIVATE KEY", key), err
}
