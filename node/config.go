package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/memory/detect"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/lock"
)

// Config describes a node. Name and Data are required.
type Config struct {
	// Name is what operators call the node. A data directory keeps the name that it was made with.
	Name string
	// Data is the node's directory. It is made if it does not exist.
	Data string
	// LogDir puts the Raft log in a directory of its own, such as one on a faster disk.
	LogDir string
	// AcceptOlderCopy starts a node whose directory its peers have shown to be an older copy, which can
	// lose acknowledged writes. It is the code in that refusal, and has no effect on any other.
	AcceptOlderCopy string

	// Listen is the host and port to serve on: 127.0.0.1:7401 if empty. Port 0 picks a free one.
	Listen string
	// Advertise is the address that others dial: Listen if empty. It is required if Listen names
	// every interface. It may differ from one start to the next.
	Advertise string
	// Join lists nodes to find the cluster through. Give every node the same list, which may
	// include the node itself. With no list, Init founds a cluster of this node alone.
	Join []string
	// HTTP is the host and port of the probes, the JSON API and the dashboard: none if empty.
	HTTP string
	// HTTPHosts are further names by which HTTP may be asked for without Certs, such as a load balancer's. The node's name,
	// the hosts of its addresses and of Join, and any IP address need not be listed. With Certs, every name is served.
	HTTPHosts []string
	// Zone names the node's failure domain. A shard's replicas are spread over zones.
	Zone string
	// Certs is a directory with ca.crt, tls.crt and tls.key. It turns on mutual TLS and roles. The
	// certificate has the role node and names the advertised host. The files can be renewed in place.
	Certs string
	// Insecure allows addresses other than loopback without Certs. Traffic is neither encrypted
	// nor authenticated, so anyone who can reach the port can read and change everything.
	Insecure bool

	// ElectionTimeout is how long a leader may be silent before it is replaced: one second, or ten
	// heartbeats if that is longer, if zero.
	ElectionTimeout time.Duration
	// HeartbeatInterval is a tenth of ElectionTimeout if zero.
	HeartbeatInterval time.Duration
	// NoSleep keeps the shards that this node leads sending heartbeats while they are idle.
	NoSleep bool
	// Memory is the most bytes that the node may use, and at least 256 MiB. It sizes all the node's caches and
	// queues. If zero, it is four fifths of the container's limit, or else half of the host's memory. A program
	// that embeds a node sets Go's own limit, by GOMEMLIMIT or debug.SetMemoryLimit.
	Memory int64

	// Machines are those that the node can run, besides kv and lock. One of either name replaces that.
	Machines []*machine.Machine
	// Logger is slog.Default() if nil. Its handler may block or fail: the node then drops lines, and
	// says how many.
	Logger *slog.Logger
	// LogUserData lets the log hold keys, and the text of handlers' errors and panics.
	LogUserData bool
	// TakeCrashOutput lets the node replace the process's debug.SetCrashOutput, by which it bars a call that
	// overflows the stack after one crash, and for good. Several nodes in a process may all set it.
	TakeCrashOutput bool
}

const (
	defaultListen          = "127.0.0.1:7401"
	defaultElectionTimeout = time.Second
	defaultHeartbeats      = 10
	// minHeartbeats lets a heartbeat or two be late without causing an election.
	minHeartbeats        = 3
	minHeartbeatInterval = time.Millisecond
	maxElectionTimeout   = time.Hour
	// maxHostBytes is the longest name that DNS allows.
	maxHostBytes = 253
)

// checked returns c with its defaults filled in, or what is wrong with it.
func (c Config) checked() (Config, error) {
	c.Name, c.Zone = strings.TrimSpace(c.Name), strings.TrimSpace(c.Zone)
	if c.Name == "" {
		return c, errors.New("the node has no name: give it one, such as --name n1")
	}
	if c.Data == "" {
		return c, errors.New("the node has no data directory: give it one with --data")
	}
	if c.Certs != "" && c.Insecure {
		return c, errors.New("--certs turns TLS on, and --insecure does without it: give only one")
	}
	if c.Memory == 0 {
		c.Memory = detect.Budget()
	}
	return c, cmp.Or(checkName("node name", c.Name), checkName("zone", c.Zone), c.checkAddresses(), c.checkTimes(), memory.Check(c.Memory, 1))
}

func checkName(what, name string) error {
	if len(name) > base.MaxNameBytes {
		return fmt.Errorf("the %s has %d bytes, and the limit is %d", what, len(name), base.MaxNameBytes)
	}
	for i, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && (i == 0 || !strings.ContainsRune("._-", r)) {
			return fmt.Errorf("the %s %q cannot be used: start with a letter or digit, and go on with those, '.', '_' and '-'", what, name)
		}
	}
	return nil
}

func (c *Config) checkTimes() error {
	if c.ElectionTimeout < 0 || c.HeartbeatInterval < 0 || max(c.ElectionTimeout, c.HeartbeatInterval) > maxElectionTimeout {
		return fmt.Errorf("the election timeout (%v) and heartbeat interval (%v) must be positive, and at most %v", c.ElectionTimeout, c.HeartbeatInterval, maxElectionTimeout)
	}
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, max(defaultElectionTimeout, defaultHeartbeats*c.HeartbeatInterval))
	c.HeartbeatInterval = cmp.Or(c.HeartbeatInterval, max(minHeartbeatInterval, c.ElectionTimeout/defaultHeartbeats))
	if c.HeartbeatInterval < minHeartbeatInterval {
		return fmt.Errorf("the heartbeat interval is %v, and must be at least %v", c.HeartbeatInterval, minHeartbeatInterval)
	}
	if c.ElectionTimeout < minHeartbeats*c.HeartbeatInterval {
		return fmt.Errorf("the election timeout (%v) must be at least %d times the heartbeat interval (%v), and %d times is usual",
			c.ElectionTimeout, minHeartbeats, c.HeartbeatInterval, defaultHeartbeats)
	}
	return nil
}

func (c *Config) checkAddresses() error {
	c.Listen, c.Advertise = cmp.Or(strings.TrimSpace(c.Listen), defaultListen), strings.TrimSpace(c.Advertise)
	host, _, err := c.checkAddress("listen", c.Listen)
	switch {
	case err != nil:
		return err
	case c.Advertise != "":
		if err := c.checkDialable("advertise", c.Advertise); err != nil {
			return err
		}
	case isWildcard(host):
		return fmt.Errorf("the listen address %q names every interface, so others cannot dial it: give the one that they should use with --advertise", c.Listen)
	}

	c.HTTP = strings.TrimSpace(c.HTTP)
	if c.HTTP != "" {
		if _, _, err := c.checkAddress("HTTP", c.HTTP); err != nil {
			return err
		}
	}

	for _, host := range c.HTTPHosts {
		if !certs.IsHostName(host) || strings.HasPrefix(host, "*") {
			return fmt.Errorf("the HTTP host %.256q cannot be used: give a whole name with no port, such as shardd.example.com; an IP address need not be listed", host)
		}
	}

	var join []string
	for address := range strings.SplitSeq(strings.Join(c.Join, ","), ",") {
		address = strings.TrimSpace(address)
		if address == "" || slices.Contains(join, address) {
			continue
		}
		if err := c.checkDialable("join", address); err != nil {
			return err
		}
		join = append(join, address)
	}
	c.Join = join
	return nil
}

func (c *Config) checkDialable(what, address string) error {
	host, port, err := c.checkAddress(what, address)
	if err == nil && (isWildcard(host) || port == 0) {
		return fmt.Errorf("the %s address %q cannot be dialled: it needs a host and a port of its own", what, address)
	}
	return err
}

func (c *Config) checkAddress(what, address string) (host string, port uint64, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.ParseUint(digits, 10, 16)
	}
	odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("/?#@", r) }
	if err != nil || len(host) > maxHostBytes || strings.ContainsFunc(host, odd) {
		return "", 0, fmt.Errorf("the %s address %q is not a host and port, such as %s", what, address, defaultListen)
	}
	if c.Certs == "" && !c.Insecure && !isLoopback(host) {
		return "", 0, fmt.Errorf("the %s address %q is not loopback, and traffic is neither encrypted nor authenticated: give certificates with --certs or, on a network that you trust, allow it with --insecure", what, address)
	}
	return host, port, nil
}

func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.Unmap().IsUnspecified()
}

// isLoopback looks up no name, because what a name resolves to can change.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// certificates loads Certs. It returns nil if there are none.
func (c Config) certificates() (*certs.Store, error) {
	if c.Certs == "" {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(cmp.Or(c.Advertise, c.Listen))
	return certs.OpenNode(c.Certs, host, c.Logger.With("node", c.Name))
}

func (c Config) machines() (definition.Machines, error) {
	machines := definition.Machines{}
	for _, given := range c.Machines {
		m := (*definition.Machine)(given)
		if m == nil {
			return nil, errors.New("one of the machines is nil")
		}
		if other := machines[m.Name()]; other != nil && other != m {
			return nil, fmt.Errorf("two machines are named %q: rename one", m.Name())
		}
		if strings.HasPrefix(m.Name(), "_") {
			return nil, fmt.Errorf("machine %q cannot be used: names that start with '_' are the platform's own", m.Name())
		}
		if err := m.Check(); err != nil {
			return nil, err
		}
		machines[m.Name()] = m
	}
	for _, builtin := range []*machine.Machine{kv.Machine, lock.Machine} {
		if machines[builtin.Name()] == nil {
			machines[builtin.Name()] = (*definition.Machine)(builtin)
		}
	}
	return machines, nil
}
