//go:build unix

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
)

var nodes = []string{"n1", "n2", "n3"}

// ports is the first of a block of loopback ports: the nodes', their dashboards', and two more.
type ports int

const blockSize = 8

func (p ports) node(i int) int      { return int(p) + i }
func (p ports) dashboard(i int) int { return int(p) + len(nodes) + i }
func (p ports) relay() int          { return int(p) + blockSize - 2 }
func (p ports) files() int          { return int(p) + blockSize - 1 }

func (p ports) endpoints() string {
	var all []string
	for i := range nodes {
		all = append(all, loopback(p.node(i)))
	}
	return strings.Join(all, ",")
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// freePorts looks below the ports that the kernel and the tests hand out, so that a node's is still
// free when it restarts.
func freePorts() (ports, error) {
search:
	for range 100 {
		first := 10000 + rand.IntN(1000)*blockSize
		for i := range blockSize {
			if listener, err := net.Listen("tcp", loopback(first+i)); err != nil || listener.Close() != nil {
				continue search
			}
		}
		return ports(first), nil
	}
	return 0, errors.New("found no free loopback ports from 10000 to 18000")
}
