package ports

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestAPortIsHeldBetweenItsServers(t *testing.T) {
	const count = 3
	block, err := Reserve(count)
	if err != nil {
		t.Fatal(err)
	}
	defer block.Release()
	for i := range 2 * count {
		address := block.Address(i % count)
		if _, err := net.Dial("tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("dialling %s with no server: %v", address, err)
		}
		if _, _, err := hold(block.First + i%count); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("holding %s a second time: %v", address, err)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
