// Package event names the rare steps that a node logs, most of them at the debug level. The simulator counts
// them by these names, to show that its runs reach every one.
package event

import "fmt"

// Rare is one of those steps. Its value is the message in the log.
type Rare string

// These steps concern calls.
const (
	CallBeforeVersion  Rare = "call came before its version"
	FrozenShardRefused Rare = "frozen shard refused a call"
	Misrouted          Rare = "misrouted call"
	OutcomeUnknown     Rare = "outcome unknown"
	PushedBack         Rare = "pushed back"
	TooMuchUncommitted Rare = "too much uncommitted"
	FirstLeaseRead     Rare = "first read under a lease"
	ReadTimedOut       Rare = "read timed out"
	ReadWaitedForTimer Rare = "read waited for a timer"
	KeyChangedFirst    Rare = "key changed before its watch"
	TooManyWatches     Rare = "too many watches"
	WatchCancelled     Rare = "watch cancelled"
	WatchGivenBack     Rare = "watch given back"
	WatchRanOut        Rare = "watch ran out"
	WatchWoken         Rare = "watch woken"
	WatchWokenByProbe  Rare = "watch woken by a probe"
	ApplyPaused        Rare = "apply paused for checkpoints"
	FSMWroteImage      Rare = "FSM wrote an image"
)

// These steps concern what a shard caches of its stored state.
const (
	RecordsRecalled Rare = "reply records read in for a split or a merge"
	RecordsShed     Rare = "reply records dropped from memory"
	TimersShed      Rare = "timers dropped from memory"
)

// These steps concern work across keys.
const (
	CutWidened              Rare = "cut needed the homes in another space"
	HoldLapsed              Rare = "hold lapsed"
	ScanAwaitedLock         Rare = "scan waited for a lock"
	ChangesNeededConfirming Rare = "a refusal of changes was confirmed first"
	FollowerRanOut          Rare = "held ask for changes ran out"
	FollowerWoken           Rare = "held ask for changes woken"

	WatchedObstacle Rare = "call waited for a lock or an outbox"
)

// These steps concern deltas.
const (
	DeltaDropped         Rare = "delta dropped"
	DeltaEndedInParcel   Rare = "delta ended in the middle of a parcel"
	DeltaFollowedAnother Rare = "delta followed one that was not yet applied"
	EvaluationPutOff     Rare = "evaluation put off for memory"
)

// These steps concern leadership and sleep.
const (
	Asleep              Rare = "asleep"
	CampaignPutOff      Rare = "campaign put off"
	CandidateGaveUp     Rare = "candidate gave up"
	Elected             Rare = "elected"
	ElectionAwaitsLease Rare = "election waits for a promise"
	HandingOver         Rare = "handing over"
	LeaderDied          Rare = "leader's process died"
	LeaderWentSilent    Rare = "leader's node went silent"
	SleeperLostLeader   Rare = "sleeping follower lost its leader"
	TimerWokeShard      Rare = "timer woke a sleeping shard"
)

// These steps concern changes to a shard or its replicas.
const (
	BuildOutgrown      Rare = "an entry outgrew the build"
	ConfigProposed     Rare = "proposed configuration"
	DigestsDiffer      Rare = "digests differ"
	DivergentAppeals   Rare = "odd replica appeals"
	LearnersThrottle   Rare = "gives way to its learners"
	Merged             Rare = "merged"
	RemovingReplica    Rare = "removing replica"
	RightHalfGone      Rare = "split's right half is already gone"
	RightHalfKeepsTerm Rare = "split's right half keeps its term"
	Split              Rare = "split"
	UpgradeProposed    Rare = "proposed an upgrade"
)

// These steps concern snapshots.
const (
	SnapshotAwaitsSplit    Rare = "snapshot waits for a split"
	SnapshotInstalled      Rare = "snapshot installed"
	SnapshotNoLongerWanted Rare = "staged snapshot no longer wanted"
	SnapshotNotNeeded      Rare = "snapshot not needed"
	SnapshotResumed        Rare = "snapshot resumed"
	SnapshotSkippedMerge   Rare = "snapshot skipped a merge"
	SnapshotSkippedSplit   Rare = "snapshot skipped a split"
	SnapshotWouldOverlap   Rare = "snapshot would overlap"
)

// These steps are logged for the operator.
const (
	ClockAgrees       Rare = "this node's clock agrees with its peers' again"
	ClockOff          Rare = "this node's clock is far from its peers'; it goes by theirs and hands over until its own is set"
	DiskStalled       Rare = "the disk has stopped answering; this node is silent until it does"
	NamePassed        Rare = "a name passes to a node with another data directory"
	ReplicaParked     Rare = "replica parked"
	ReplicaReloaded   Rare = "replica came back after a hang"
	BarredEntryParked Rare = "replica parked before a barred entry"
	TimerPutOff       Rare = "a timer waits, since its handler cannot be run"
)

// MergeProposed is the proposal of one step of a merge.
func MergeProposed(step fmt.Stringer) Rare { return Rare("proposed merge " + step.String()) }
