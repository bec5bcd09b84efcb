package slot

import (
	"bytes"
	"fmt"
	"slices"
	"unsafe"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// firstDeathSerial numbers the incidents that end a boot after all those that the node reported while it ran.
const firstDeathSerial = 1 << 63

// Remains is what a node's last process left behind.
type Remains struct {
	// Slots holds the bytes of each slot, which may be anything after a loss of power.
	Slots [][]byte
	// CrashOutput is the start of what Go printed as the process crashed, if it did.
	CrashOutput []byte
}

// Incidents returns an incident for each call that the process may have died of. If the crash output shows which
// it was, the other calls are cleared.
func (r Remains) Incidents(node base.NodeID, now base.Time) (incidents []*pb.Incident) {
	culprit := crashedGoroutine(r.CrashOutput)
	for i, stored := range r.Slots {
		s := new(Slot)
		whole := copy((*[Bytes]byte)(unsafe.Pointer(s))[:], stored) == Bytes //nolint:gosec // A Slot has no pointers.
		call, running := s.Call(s.Turn())
		if !whole || s.magic != magic || !running {
			continue
		}
		incident := &pb.Incident{
			Id:      &pb.IncidentID{Node: uint64(node), Boot: s.owner.Boot, Serial: firstDeathSerial + uint64(i)},
			Suspect: call.Suspect(s.owner.Build), Harm: pb.Harm_HARM_DEATH, Time: int64(now),
		}
		if culprit != 0 && culprit == s.owner.Goroutine {
			incident.Harm = pb.Harm_HARM_CRASH
			return []*pb.Incident{incident}
		}
		// One death is one piece of evidence, even if two appliers held the same call.
		if !slices.ContainsFunc(incidents, func(other *pb.Incident) bool { return bar.CallOf(other.GetSuspect()) == call }) {
			incidents = append(incidents, incident)
		}
	}
	return incidents
}

// crashedGoroutine returns the goroutine that crash output proves to have ended the process, or zero. Go prints
// the crashing goroutine first. It does not print its own "fatal error" line to the file, so the kind of crash
// has to be read from the frames.
func crashedGoroutine(output []byte) uint64 {
	preamble, rest, found := bytes.Cut(output, []byte("\ngoroutine "))
	first, _, _ := bytes.Cut(rest, []byte("\n\n"))
	header, _, _ := bytes.Cut(first, []byte("\n"))
	if !found || !bytes.Contains(header, []byte("[running")) && !bytes.Contains(header, []byte("[syscall")) {
		return 0
	}
	// A signal that was sent from outside interrupts whatever happens to run.
	preamble = bytes.TrimSpace(preamble)
	fault := bytes.HasPrefix(preamble, []byte("SIGSEGV")) || bytes.HasPrefix(preamble, []byte("SIGILL")) || bytes.HasPrefix(preamble, []byte("SIGFPE"))
	if bytes.HasPrefix(preamble, []byte("SIG")) && !fault {
		return 0
	}
	// Of the failures inside the runtime, only a stack's overflow is sure to be the goroutine's own doing. Memory
	// runs out for whoever asks next, and need not be the one who took it.
	if thrower, thrown := callerOfThrow(output[:len(output)-len(rest)+len(first)]); thrown && thrower != "runtime.newstack" && thrower != "runtime.sigpanic" {
		return 0
	}
	return GoroutineIn(append([]byte("goroutine "), header...))
}

// callerOfThrow returns the function that called runtime.throw in a traceback, if any did.
func callerOfThrow(traceback []byte) (string, bool) {
	_, rest, thrown := bytes.Cut(traceback, []byte("\nruntime.throw("))
	// Each frame has two lines: the function and its arguments, and then the file.
	lines := bytes.SplitN(rest, []byte("\n"), 4)
	if len(lines) < 3 {
		return "", thrown
	}
	return string(lines[2][:max(0, bytes.LastIndexByte(lines[2], '('))]), true
}

// GoroutineIn returns the number in the header with which a goroutine's traceback begins, or zero.
func GoroutineIn(traceback []byte) (id uint64) {
	if _, err := fmt.Sscanf(string(traceback), "goroutine %d ", &id); err != nil {
		return 0
	}
	return id
}
