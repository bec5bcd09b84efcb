package planner

import "fmt"

// String completes the sentence "It was started ...".
func (r Reason) String() string {
	switch r {
	case Repair:
		return "to restore a lost replica"
	case SpreadZones:
		return "to spread the shard over zones"
	case Draining:
		return "to drain a node"
	case TooFewReplicas:
		return "to add a replica that the space asks for"
	case TooManyReplicas:
		return "to remove a replica that the space does not ask for"
	case EvenBytes:
		return "to even out bytes"
	case EvenReplicas:
		return "to even out replicas"
	case EvenSpace:
		return "to spread a space over the nodes"
	case EvenLeaders:
		return "to even out leaders"
	case EvenLoad:
		return "to even out load"
	case TooBig:
		return "to split a shard that is too big"
	case TooHot:
		return "to split a shard that is too busy"
	case SmallAndCold:
		return "to merge small, quiet neighbours"
	}
	return fmt.Sprintf("for reason %d", uint8(r))
}

// String completes the sentence "The shard must wait, because ...".
func (o Obstacle) String() string {
	switch o {
	case MostNodesDead:
		return "most nodes look dead"
	case NoMajority:
		return "too few of its replicas are live"
	case NoNode:
		return "no other live node is in service to take a replica"
	case NoMachine:
		return "no node that could take a replica has its machine"
	case NoRoom:
		return "no node that could take a replica has the disk space"
	case NoLeader:
		return "none of its other replicas can lead"
	case SingleHotKey:
		return "one key draws most of its calls"
	}
	return fmt.Sprintf("of obstacle %d", uint8(o))
}
