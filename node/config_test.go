package node

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
)

func TestBadConfigIsRefusedByName(t *testing.T) {
	for _, bad := range []struct {
		want  string
		spoil func(*Config)
	}{
		{"no name", func(c *Config) { c.Name = " " }},
		{`"a,b" cannot be used`, func(c *Config) { c.Name = "a,b" }},
		{"the limit is 128", func(c *Config) { c.Name = strings.Repeat("n", 129) }},
		{`zone "a\nb"`, func(c *Config) { c.Zone = "a\nb" }},
		{"no data directory", func(c *Config) { c.Data = "" }},
		{"not a host and port", func(c *Config) { c.Listen = "7401" }},
		{"not a host and port", func(c *Config) { c.Join = []string{"localhost:99999"} }},
		{"--insecure", func(c *Config) { c.Listen = ":7401" }},
		{"--insecure", func(c *Config) { c.Advertise = "n1.example:7401" }},
		{"--insecure", func(c *Config) { c.Join = []string{"192.0.2.1:7401"} }},
		{"--advertise", func(c *Config) { c.Listen, c.Insecure = "[::]:7401", true }},
		{"cannot be dialled", func(c *Config) { c.Advertise, c.Insecure = "0.0.0.0:7401", true }},
		{"cannot be dialled", func(c *Config) { c.Join = []string{"127.0.0.1:0"} }},
		{"must be positive", func(c *Config) { c.ElectionTimeout = -time.Second }},
		{"at least 1ms", func(c *Config) { c.HeartbeatInterval = time.Microsecond }},
		{"at least 3 times", func(c *Config) { c.ElectionTimeout, c.HeartbeatInterval = time.Second, time.Second }},
	} {
		config := Config{Name: "n1", Data: "data"}
		bad.spoil(&config)
		_, err := config.checked()
		wantError(t, err, bad.want)
	}
}

func TestConfigDefaults(t *testing.T) {
	config := must(Config{Name: "n1", Data: "data", Join: []string{"[::1]:1, localhost:2", " localhost:2", ""}}.checked())(t)
	if !slices.Equal(config.Join, []string{"[::1]:1", "localhost:2"}) || config.Listen != "127.0.0.1:7401" {
		t.Errorf("addresses: %q, %q", config.Listen, config.Join)
	}
	const ms = time.Millisecond
	for given, want := range map[[2]time.Duration][2]time.Duration{
		{0, 0}:        {1000 * ms, 100 * ms},
		{200 * ms, 0}: {200 * ms, 20 * ms},
		{0, 500 * ms}: {5000 * ms, 500 * ms},
	} {
		config := must(Config{Name: "n1", Data: "data", ElectionTimeout: given[0], HeartbeatInterval: given[1]}.checked())(t)
		if got := [2]time.Duration{config.ElectionTimeout, config.HeartbeatInterval}; got != want {
			t.Errorf("times %v became %v, want %v", given, got, want)
		}
	}
}

func TestUsersMachineReplacesTheBuiltInOne(t *testing.T) {
	own := machine.New("kv")
	if machines := must(Config{Machines: []*machine.Machine{own}}.machines())(t); machines["kv"] != (*definition.Machine)(own) {
		t.Error("the built-in kv won")
	}
	_, err := Config{Machines: []*machine.Machine{own, machine.New("kv")}}.machines()
	wantError(t, err, "two machines")
}

func TestPortOrDirectoryInUse(t *testing.T) {
	c := plan(t, 2)
	c.configs[0].Listen, c.configs[0].Join = "127.0.0.1:0", nil
	c.start(0)

	second := c.configs[1]
	second.Listen = c.nodes[0].Address()
	_, err := Start(c.ctx, second)
	wantError(t, err, "in use", second.Listen)
	if _, err := os.Stat(second.Data); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the failed start left its directory: %v", err)
	}

	second.Name, second.Listen, second.Data = "n1", c.configs[1].Listen, c.configs[0].Data
	if _, err := Start(c.ctx, second); !errors.Is(err, disk.ErrInUse) {
		t.Fatalf("starting in a directory that is in use: %v", err)
	}
	c.configs[1].Join = nil
	c.start(1)
}
