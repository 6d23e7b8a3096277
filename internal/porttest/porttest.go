// Package porttest finds ports for the programs that tests and benchmarks start.
package porttest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// These lie below the ports that Linux and macOS hand out, any of which a connection could take before the program does.
const first, count = 20_000, 12_000

var (
	start = rand.Int32N(count)
	taken atomic.Int32
)

// Spare returns a port that is free on 127.0.0.1, and another at each call.
func Spare() (port string, err error) {
	for range 100 {
		port = strconv.Itoa(int(first + (start+taken.Add(1))%count))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", err
}
