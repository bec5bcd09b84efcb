package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// recheckInterval is how stale the files may be when an open connection is judged by them.
	recheckInterval = time.Second
	// A node warns through the last tenth of its certificate's life, once in each reminderInterval.
	warningShare     = 10
	reminderInterval = 24 * time.Hour
)

// Store is a certificate directory, which it reads again as it is used. Files that cannot be used,
// such as a pair of which only one has been replaced yet, leave the last good ones in force. It is
// safe for concurrent use, and needs no closing.
type Store struct {
	dir string
	// host is what a node's certificate must name. It is empty for a client.
	host   string
	logger *slog.Logger
	loaded atomic.Pointer[material]

	// mu is held while the files are read.
	mu               sync.Mutex
	read, reminded   time.Time
	loggedUnreadable string
}

// material is what one good reading of the files gave. It never changes.
type material struct {
	trust
	files files
	pair  tls.Certificate
	// until is when the certificate expires, or one that a node's own rests on.
	until time.Time
}

// Open loads a client's certificate directory.
func Open(dir string) (*Store, error) {
	return open(&Store{dir: dir, logger: slog.New(slog.DiscardHandler)})
}

// OpenNode loads the certificate directory of a node that others dial at host.
func OpenNode(dir, host string, logger *slog.Logger) (*Store, error) {
	return open(&Store{dir: dir, host: host, logger: logger})
}

func open(s *Store) (*Store, error) {
	m, err := s.load(time.Now())
	if err != nil {
		return nil, fmt.Errorf("the certificates in %s cannot be used: %w", s.dir, err)
	}
	s.loaded.Store(m)
	return s, nil
}

// Expiry returns when the certificate that is in force expires.
func (s *Store) Expiry() time.Time { return s.current(recheckInterval).until }

// current returns the material in force, having read the files unless that was done within maxAge.
func (s *Store) current(maxAge time.Duration) *material {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.Sub(s.read) >= maxAge {
		s.read = now
		s.reload(now)
		s.remind(now)
	}
	return s.loaded.Load()
}

func (s *Store) reload(now time.Time) {
	m, err := s.load(now)
	if err != nil {
		if err.Error() != s.loggedUnreadable {
			s.loggedUnreadable = err.Error()
			s.logger.Warn("the certificate files cannot be used, so the earlier ones stay in force", "dir", s.dir, "reason", err)
		}
		return
	}
	s.loggedUnreadable = ""
	if s.loaded.Swap(m) != m {
		s.reminded = time.Time{}
		s.logger.Info("loaded new certificates", "dir", s.dir, "expires", stamp(m.until))
	}
}

func (s *Store) remind(now time.Time) {
	m := s.loaded.Load()
	life := m.until.Sub(m.pair.Leaf.NotBefore)
	due := now.Sub(s.reminded) >= reminderInterval
	switch {
	case now.After(m.until) && (due || !s.reminded.After(m.until)):
		s.reminded = now
		s.logger.Error("this node's certificate has expired, and nobody will talk to it: renew it", "dir", s.dir, "expired", stamp(m.until))
	case due && m.until.Sub(now) < life/warningShare:
		s.reminded = now
		s.logger.Warn("this node's certificate expires soon: renew it", "dir", s.dir, "expires", stamp(m.until))
	}
}

// load compares the files' contents, not their times, so it does not matter how they were replaced.
func (s *Store) load(now time.Time) (*material, error) {
	f, err := readFiles(s.dir)
	if err != nil {
		return nil, err
	}
	if m := s.loaded.Load(); m != nil && m.files.equal(f) {
		return m, nil
	}
	authorities, err := f.ca.certificates()
	if err != nil {
		return nil, err
	}
	chain, err := f.cert.certificates()
	if err != nil {
		return nil, err
	}
	m := &material{trust: trust{poolOf(authorities)}, files: f}
	m.pair, err = f.key.pairWith(chain...)
	if err != nil {
		return nil, err
	}
	m.until, err = s.checkOwn(m.trust, chain, now)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// checkOwn finds what others would refuse. A client's issuer is left to the nodes to judge, since
// their ca.crt may hold more than the client's.
func (s *Store) checkOwn(t trust, chain []*x509.Certificate, now time.Time) (until time.Time, err error) {
	leaf := chain[0]
	if s.host == "" {
		if _, err := identityOf(leaf); err != nil {
			return until, err
		}
		return leaf.NotAfter, checkDates(leaf, now)
	}
	if _, err := t.verifyNode(chain, now); err != nil {
		return until, err
	}
	own, err := t.verify(chain, x509.ExtKeyUsageClientAuth, now)
	if err != nil {
		return until, err
	}
	return own.until, checkHost(leaf, s.host)
}
