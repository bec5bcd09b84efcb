package sim

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const opMark = "mark"

// newBuild is the tally machine with one more command, which counts its own runs on a key.
func (s *story) newBuild() definition.Machines {
	build := newMachines(&s.oracle)
	m := (*machine.Machine)(build[machineName])
	marks := machine.NewValue[int](m, "marks")
	machine.NewCommand(m, opMark, func(tx *machine.Tx, _ callID) (int, error) {
		marks.Set(tx, marks.Get(tx)+1)
		return marks.Get(tx), nil
	})
	return build
}

func (s *story) restartWith(build definition.Machines, nodes ...*node) {
	usual := s.machines
	s.machines = build
	s.restart(nodes...)
	s.machines = usual
}

func TestCommandThatOnlyOneBuildHasIsAppliedByTheOthers(t *testing.T) {
	tell(t, 3, nil, func(s *story) {
		n1, n2, _ := s.three()
		group := s.space()[0]
		s.restartWith(s.newBuild(), n1)
		s.within("settle", s.operator.idle)
		s.lead(group, n1)
		s.resultOf(s.submitCommand(n1, group, s.pack(opMark, middle, 1, 1)))
		s.lead(group, n2)
		s.expect(s.add(low) == 1, "an old build does not serve")
		s.restartWith(s.newBuild(), n2)
		s.passTimeouts(2)
		s.within("settle", s.operator.idle)
		s.lead(group, n2)
		s.expect(string(s.resultOf(s.submitCommand(n2, group, s.pack(opMark, middle, 2, 2))).Value) == "2", "n2 lacks the command's effects")
	})
}

func TestCommandThatOnlyOneBuildHasIsRefusedOrParksTheOthersInTheFirstFormat(t *testing.T) {
	tellOld(t, func(s *story) {
		n1, n2, n3 := s.three()
		group := s.space()[0]
		n2.outdated, n3.outdated = true, true
		s.restartWith(s.newBuild(), n1)
		s.within("settle", s.operator.idle)

		s.lead(group, n2)
		mark := s.pack(opMark, middle, 1, 1)
		why := s.receipt(s.submitCommand(n2, group, mark)).GetRefusal()
		s.expect(why.GetCode() == refusal.UnknownOperation, "an old build answered %v", why)

		s.lead(group, n1)
		s.expect(string(s.resultOf(s.submitCommand(n1, group, mark)).Value) == "1", "the new build did not run it")
		index := s.status(n1, group).GetLast()
		s.add(low) // parked replicas still append
		s.passTimeouts(1)
		for _, n := range []*node{n2, n3} {
			status := s.status(n, group)
			s.expect(status.GetApplied() == index-1 && strings.Contains(status.GetProblem(), `lacks command "mark"`), "%s is %v", n.name, status)
		}

		s.restartWith(s.newBuild(), n2, n3)
		s.within("settle", s.operator.idle)
		s.lead(group, n3)
		s.expect(string(s.resultOf(s.submitCommand(n3, group, s.pack(opMark, middle, 2, 2))).Value) == "2", "n3 skipped the command")
	})
}

func TestMoveOntoAParkedReplicaIsUndone(t *testing.T) {
	tell(t, 4, nil, func(s *story) {
		n4 := s.nodes[3]
		group := s.space()[0]
		s.add(low)
		// The node claims the machine and lacks it, as after a downgrade that the layout has yet to show.
		s.restartWith(definition.Machines{}, n4)
		s.within("settle", s.operator.idle)
		op := s.outcome(s.move(group, n4))
		s.arose(event.ReplicaParked)
		s.expect(op.GetState() == sharddpb.Operation_STATE_FAILED, "the move ended as %v", op)
		s.expect(s.add(low) == 2, "the shard did not stay where it was")
	})
}
