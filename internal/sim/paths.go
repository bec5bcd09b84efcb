package sim

import (
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// A path's text is part of a trace's hash. Those that a node logs are named in package event.

// The simulator notes these paths itself, from what clients see.
const (
	backupFinished         event.Rare = "backup finished"
	backupResumed          event.Rare = "backup went on in the middle of a shard"
	cutCaughtWork          event.Rare = "backup caught a lock or a message"
	cutFailed              event.Rare = "cut failed"
	cutViewLost            event.Rare = "cut's view was lost"
	dealerDied             event.Rare = "client died in a transaction"
	transactionCommitted   event.Rare = "transaction committed"
	transactionRanAgain    event.Rare = "transaction ran again"
	birthRefused           event.Rare = "birth refused"
	callNotApplied         event.Rare = "call not applied"
	callOutcomeUnknown     event.Rare = "call's outcome unknown"
	unknownCallApplied     event.Rare = "call of unknown outcome was applied"
	clientHungUp           event.Rare = "client hung up on a silent node"
	feedReplayed           event.Rare = "a feed was replayed to its end"
	snapshotInPieces       event.Rare = "a feed's snapshot gave a key in pieces"
	handlerFailed          event.Rare = "handler's failure returned"
	idempotencyKeyRepeated event.Rare = "idempotency key repeated"
	repliesReleased        event.Rare = "replies released"
	restoreBegunAgain      event.Rare = "restore begun again"
	roundEnded             event.Rare = "round of waiting calls ended"
	scanFinished           event.Rare = "scan finished"
	wroteToRemadeSpace     event.Rare = "write to a space that was made again"
)

// The simulator notes these paths itself, from what nodes do.
const (
	entriesFetched        event.Rare = "entries fetched from disk"
	entryOverwritten      event.Rare = "entry overwritten"
	logTruncated          event.Rare = "log truncated"
	emptyReplicaVoted     event.Rare = "replica with no state voted"
	olderDirectoryFound   event.Rare = "older directory found out"
	olderDirectoryRefused event.Rare = "older directory refused at start"
	restoreSetTimeBack    event.Rare = "restore set a shard's time back"
	shardRanAhead         event.Rare = "shard ran ahead of the clock"
	snapshotAbandoned     event.Rare = "snapshot abandoned"
	startFinishedChange   event.Rare = "start-up finished a cut-short change"
	timerFired            event.Rare = "timer fired"
)

// The simulator notes these paths itself, from what operators do.
const (
	clusterVersionHeld    event.Rare = "cluster version held"
	clusterVersionRose    event.Rare = "cluster version rose in the storm"
	newestDirectoryBack   event.Rare = "newest directory put back"
	nodeWentBack          event.Rare = "node went back to the last release"
	spaceDropped          event.Rare = "space dropped"
	upgradeEnded          event.Rare = "upgrade ended in the storm"
	wrongBuildGiven       event.Rare = "node given a wrong build"
	wrongDirectoryMounted event.Rare = "wrong directory mounted again"
)

// The simulator notes these paths itself, from what faults do.
const (
	allCrashed        event.Rare = "all nodes crashed at once"
	crashed           event.Rare = "crash"
	crashedInInstall  event.Rare = "crash in an install"
	crashedInSplit    event.Rare = "crash in a split"
	frameDuplicated   event.Rare = "frame duplicated"
	frameReordered    event.Rare = "frame reordered"
	nodeWiped         event.Rare = "node wiped"
	snapshotCorrupted event.Rare = "snapshot chunk corrupted"
	snapshotCutShort  event.Rare = "snapshot cut short"
)

func operationEnded(kind string, state sharddpb.Operation_State) event.Rare {
	return event.Rare(kind + " " + state.String())
}

func balancerDid(kind string) event.Rare { return event.Rare("balancer's " + kind + " done") }
func refusedWith(code refusal.Code) event.Rare {
	return event.Rare("refusal " + code.String())
}
func (f fault) path() event.Rare { return event.Rare("fault: " + f.name) }

// RarePaths is what a large run must reach. One that it never does is a hole in the simulator.
func RarePaths() []event.Rare {
	const done, failed = sharddpb.Operation_STATE_DONE, sharddpb.Operation_STATE_FAILED
	paths := []event.Rare{
		event.ApplyPaused, event.Asleep, event.BuildOutgrown, event.CallBeforeVersion, event.CampaignPutOff,
		event.ClockAgrees, event.ClockOff, event.DiskStalled, event.ElectionAwaitsLease, event.FirstLeaseRead,
		event.FrozenShardRefused, event.HandingOver, event.KeyChangedFirst, event.LeaderDied, event.LeaderWentSilent, event.Misrouted,
		event.NamePassed, event.OutcomeUnknown, event.PushedBack, event.ReadTimedOut, event.ReadWaitedForTimer,
		event.RemovingReplica, event.RightHalfGone, event.RightHalfKeepsTerm, event.SleeperLostLeader,
		event.SnapshotInstalled, event.SnapshotNoLongerWanted, event.SnapshotNotNeeded, event.SnapshotResumed,
		event.SnapshotSkippedMerge, event.SnapshotSkippedSplit, event.SnapshotWouldOverlap, event.TimerWokeShard,
		event.TooManyWatches, event.TooMuchUncommitted, event.WatchCancelled, event.WatchGivenBack,
		event.WatchRanOut, event.WatchWoken, event.WatchWokenByProbe, event.MergeProposed(pb.MergeStep_STEP_THAW),
		event.BuildRefused, event.SchemaProposed,
		event.DeltaDropped, event.DeltaEndedInParcel, event.DeltaFollowedAnother, event.EvaluationPutOff,
		event.CutWidened, event.HoldLapsed, event.ScanAwaitedLock, event.WatchedObstacle,
		cutCaughtWork, cutFailed, cutViewLost, dealerDied, transactionCommitted, transactionRanAgain,
		event.ChangesNeededConfirming, event.FollowerRanOut, event.FollowerWoken, feedReplayed, snapshotInPieces,
		refusedWith(refusal.ChangesNotKept), refusedWith(refusal.CursorTooOld),
		event.RecordsRecalled, event.RecordsShed, event.TimersShed, repliesReleased,

		allCrashed, backupFinished, backupResumed, birthRefused, callNotApplied, clientHungUp, clusterVersionHeld,
		clusterVersionRose, crashedInInstall, crashedInSplit, emptyReplicaVoted, entriesFetched, entryOverwritten,
		frameDuplicated, frameReordered, handlerFailed, idempotencyKeyRepeated, logTruncated, newestDirectoryBack,
		nodeWentBack, nodeWiped, olderDirectoryFound, olderDirectoryRefused, restoreBegunAgain, restoreSetTimeBack,
		roundEnded, scanFinished, shardRanAhead, snapshotAbandoned, snapshotCorrupted, snapshotCutShort, spaceDropped,
		startFinishedChange, timerFired, unknownCallApplied, upgradeEnded, wrongBuildGiven, wrongDirectoryMounted,
		wroteToRemadeSpace,

		balancerDid("merge"), balancerDid("move"), balancerDid("split"), balancerDid("transfer"),
		operationEnded("create", done), operationEnded("drain", done), operationEnded("merge", done),
		operationEnded("merge", failed), operationEnded("move", done), operationEnded("move", failed),
		operationEnded("remove", done), operationEnded("replace", done), operationEnded("restore", done),
		operationEnded("restore", failed), operationEnded("split", done), operationEnded("transfer", done),
		operationEnded("transfer", failed), refusedWith(refusal.DiskFull), refusedWith(refusal.WrongShard),
	}
	for _, f := range faults() {
		paths = append(paths, f.path())
	}
	return append(paths, harmPaths()...)
}
