// Package divergence finds the replicas of a shard whose state differs from the others', as it does
// after a handler that is not deterministic.
//
// Every replica keeps a Witness, which remembers how its digest came about. The leader keeps a Poll as
// well. It tells the other replicas its digest as of some entry, and each answers with its own. An
// answer repeats its question, so one that is late, repeated or out of order is still true.
//
// When digests differ, the Poll decides on a verdict, which the leader puts in the log and each replica
// stores with its state. A replica outside the majority is then divergent, and parks. If there is no
// majority, the shard is disputed: it takes no calls, but it still elects and applies, so that a later
// verdict or an operator can end the dispute through the log.
//
// The package sends nothing and proposes nothing. It is told how things stand, and returns what to do.
package divergence
