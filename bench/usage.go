package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"
)

const (
	samplePeriod = 50 * time.Millisecond
	mebibyte     = 1 << 20
)

// usage is what processes used between two moments.
type usage struct {
	serverCPU, clientCPU time.Duration
	// peakMemory is the most resident bytes seen in any one server.
	peakMemory uint64
	// memoryRise is the most that any one server rose above what it had resident at the start.
	memoryRise uint64
}

// watchUsage samples the servers and this process until the function that it returns is called.
// A server that exits meanwhile counts up to its last sample.
func watchUsage(servers *servers) func() usage {
	client := &meter{process: process.Process{Pid: int32(os.Getpid())}}
	var meters []*meter
	for _, s := range servers.all {
		meters = append(meters, &meter{process: process.Process{Pid: int32(s.process.PID())}})
	}
	sample := func() {
		client.sample()
		for _, m := range meters {
			m.sample()
		}
	}
	sample()
	stop := every(samplePeriod, sample)
	return func() usage {
		stop()
		sample()
		u := usage{clientCPU: client.last - client.first}
		for _, m := range meters {
			u.serverCPU += m.last - m.first
			u.peakMemory = max(u.peakMemory, m.peakMemory)
			u.memoryRise = max(u.memoryRise, m.peakMemory-m.firstMemory)
		}
		return u
	}
}

// meter follows one process.
type meter struct {
	process                 process.Process
	sampled                 bool
	first, last             time.Duration // CPU time
	firstMemory, peakMemory uint64
}

func (m *meter) sample() {
	if times, err := m.process.Times(); err == nil {
		m.last = time.Duration((times.User + times.System) * float64(time.Second))
		if !m.sampled {
			m.sampled, m.first = true, m.last
		}
	}
	if memory, err := m.process.MemoryInfo(); err == nil {
		m.firstMemory, m.peakMemory = cmp.Or(m.firstMemory, memory.RSS), max(m.peakMemory, memory.RSS)
	}
}

// describeHardware says what can be learnt of the machine, and of the file system that holds dir.
func describeHardware(dir string) string {
	parts := []string{fmt.Sprintf("%d cores", runtime.GOMAXPROCS(0))}
	if cpus, err := cpu.Info(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		parts[0] += " of " + cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		parts = append(parts, fmt.Sprintf("%.0f GiB of memory", float64(memory.Total)/(1<<30)))
	}
	if volume, err := disk.Usage(dir); err == nil && volume.Fstype != "" {
		// ext2, ext3 and ext4 share one magic number, which the library names after the first two.
		parts = append(parts, "data on "+strings.Replace(volume.Fstype, "ext2/ext3", "ext2/3/4", 1))
	}
	return strings.Join(append(parts, runtime.GOOS+"/"+runtime.GOARCH, runtime.Version()), ", ")
}
