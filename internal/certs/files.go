package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// The files of a certificate directory. Only an authority's own has caKeyFile.
const (
	caFile    = "ca.crt"
	caKeyFile = "ca.key"
	certFile  = "tls.crt"
	keyFile   = "tls.key"
)

// maxFileBytes is room for a bundle of several hundred authorities.
const maxFileBytes = 1 << 20

const certificateBlock = "CERTIFICATE"

// joinedLines matches the first line of a block, if more text follows on it.
var joinedLines = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]+-----[^\n-]`)

// file is the text of a PEM file.
type file struct {
	path string
	text []byte
}

func readFile(dir, name string) (file, error) {
	path := filepath.Join(dir, name)
	// Opening a pipe would wait for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return file{}, fmt.Errorf("%s is not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return file{}, err
	}
	defer func() { _ = f.Close() }() // It was only read.
	text, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return file{}, fmt.Errorf("%s has more than %d bytes, which is the limit", path, maxFileBytes)
	}
	return file{path, unindent(bytes.ReplaceAll(text, []byte("\uFEFF"), nil))}, err
}

// unindent trims each line. Text that was copied out of YAML or a web page is often indented, and the
// PEM decoder passes over a block whose first line is.
func unindent(text []byte) (trimmed []byte) {
	for line := range bytes.Lines(text) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	return trimmed
}

// checkForm names the ways in which a whole PEM file can be saved so that it is no longer one.
func (f file) checkForm() error {
	switch {
	case bytes.Contains(f.text, []byte("B\x00E\x00G\x00I\x00N")):
		return fmt.Errorf("%s is in UTF-16: save it as UTF-8", f.path)
	case joinedLines.Match(f.text):
		return fmt.Errorf("%s has lost its line breaks: -----BEGIN and -----END each need a line of their own", f.path)
	}
	return nil
}

// files is one reading of a certificate directory.
type files struct{ ca, cert, key file }

func readFiles(dir string) (f files, err error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return f, fmt.Errorf("%s is not a directory: give the one that holds %s, %s and %s", dir, caFile, certFile, keyFile)
	}
	f.ca, err = readFile(dir, caFile)
	if err == nil {
		f.cert, err = readFile(dir, certFile)
		if err == nil {
			f.key, err = readFile(dir, keyFile)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: a certificate directory holds %s, %s and %s, as `shardctl certs node` and `shardctl certs client` write them", err, caFile, certFile, keyFile)
	}
	return f, err
}

func (f files) equal(other files) bool {
	return bytes.Equal(f.ca.text, other.ca.text) && bytes.Equal(f.cert.text, other.cert.text) && bytes.Equal(f.key.text, other.key.text)
}

// certificates returns at least one. It refuses a file in which a block is cut short, which the PEM
// decoder would skip: half of a bundle must not pass for the whole.
func (f file) certificates() ([]*x509.Certificate, error) {
	if err := f.checkForm(); err != nil {
		return nil, err
	}
	var certs []*x509.Certificate
	blocks := 0
	for block, rest := pem.Decode(f.text); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		if block.Type != certificateBlock {
			continue
		}
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s holds a certificate that cannot be read: %w", f.path, err)
		}
		certs = append(certs, cert)
	}
	switch {
	case blocks != bytes.Count(f.text, []byte("-----BEGIN")):
		return nil, fmt.Errorf("%s is cut short or damaged: copy it again", f.path)
	case len(certs) == 0:
		return nil, fmt.Errorf("%s holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----", f.path)
	}
	return certs, nil
}

// pairWith joins a chain, leaf first, to the private key in f.
func (f file) pairWith(chain ...*x509.Certificate) (tls.Certificate, error) {
	if err := f.checkForm(); err != nil {
		return tls.Certificate{}, err
	}
	if bytes.Contains(f.text, []byte("ENCRYPTED PRIVATE KEY")) || bytes.Contains(f.text, []byte("4,ENCRYPTED")) {
		return tls.Certificate{}, fmt.Errorf("%s has a passphrase: write it without one, with `openssl pkey`", f.path)
	}
	if block, _ := pem.Decode(f.text); block == nil {
		return tls.Certificate{}, fmt.Errorf("%s holds no whole key in PEM form, which starts with -----BEGIN: copy it again", f.path)
	}
	var text []byte
	for _, cert := range chain {
		text = append(text, encode(certificateBlock, cert.Raw)...)
	}
	pair, err := tls.X509KeyPair(text, f.text)
	if err != nil {
		return pair, fmt.Errorf("%s is not the key of %s: %w", f.path, describe(chain[0]), err)
	}
	return pair, nil
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
