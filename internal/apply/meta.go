package apply

import (
	"time"

	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/schema"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Meta is all of a shard's state except its keys, key records, changes and reply records.
type Meta struct {
	base.Descriptor
	Applied raft.EntryID
	// LastSplit is the entry of the shard's latest split, if it has had one.
	LastSplit raft.EntryID
	// Revision is the revision of the latest write. Like Time and Horizon, it never goes back.
	Revision base.Revision
	Time     base.Time
	// Horizon is the earliest birth time that the shard accepts. Commands born before it are refused, so their
	// reply records can be forgotten.
	Horizon base.Time
	// Ahead is how far the latest entry's stamp was ahead of its leader's clock. It is zero unless some
	// clock has been wrong.
	Ahead time.Duration
	// Version is the version of the machine, and Format is the cluster version by whose rules entries apply.
	// Neither ever goes back.
	Version base.Version
	Format  base.ClusterVersion
	// Schema is how the builds that have led the shard store their values.
	Schema schema.Record
	// Blank is set until the shard first stores a key, if it was made to run commands once. Meanwhile there is
	// nothing to misread, and Schema is only that of its latest leader.
	Blank bool
	// NextTimer is a time before which no timer is due, or zero if there are none.
	NextTimer base.Time
	// Phase and Attempt describe the merge that the shard is part of, if any. Every attempt with an ID up to
	// MergesOver has ended.
	Phase      pb.Merging_Phase
	Attempt    Attempt
	MergesOver base.OpID
	Loading    Loading
	Hold       Hold
	// Sealed is set for good once the space is about to be dropped. The shard then commits no transaction.
	Sealed bool
	// Changes says which changes the shard keeps for the feed.
	Changes changes.Ledger

	Digest Digest
	// Divergence is the verdict that stands against this replica's state, if any. It is replaced and never
	// modified, since copies of a Meta share it. Rebuilt is the index of the last verdict that ordered divergent
	// replicas to be rebuilt.
	Divergence *sharddpb.Divergence
	Rebuilt    base.Index
}

// FirstMeta returns the state of a shard that is created at the given time. Its revision starts from the clock, so
// that it is above the revisions of any earlier space of the same name.
func FirstMeta(d base.Descriptor, now base.Time) Meta {
	return Meta{
		Descriptor: d,
		Applied:    raft.EntryID{Index: base.InitialIndex, Term: base.InitialTerm},
		Revision:   base.Revision(now),
		Time:       now,
		Version:    base.FirstVersion,
		Format:     base.ClusterV1,
	}
}

// MetaOf is the inverse of Proto.
func MetaOf(p *pb.ShardState) Meta {
	return Meta{
		Descriptor: wire.DescriptorOf(p.GetShard()),
		Applied:    raft.EntryID{Index: base.Index(p.GetAppliedIndex()), Term: base.Term(p.GetAppliedTerm())},
		LastSplit:  raft.EntryID{Index: base.Index(p.GetSplitIndex()), Term: base.Term(p.GetSplitTerm())},
		Revision:   base.Revision(p.GetRevision()),
		Time:       base.Time(p.GetTime()),
		Horizon:    base.Time(p.GetHorizon()),
		Version:    base.Version(p.GetVersion()),
		Format:     base.ClusterVersionOf(p.GetFormat()),
		Ahead:      time.Duration(p.GetAhead()) * time.Microsecond,
		Schema:     schema.Record(p.GetSchemas()),
		Blank:      p.GetBlank(),
		NextTimer:  base.Time(p.GetNextTimer()),
		Phase:      p.GetMerging().GetPhase(),
		Attempt:    AttemptOf(p.GetMerging().GetMerge()),
		MergesOver: base.OpID(p.GetMergesOver()),
		Loading:    LoadingOf(p.GetLoading()),
		Hold:       holdOf(p.GetHeld()),
		Sealed:     p.GetSealed(),
		Changes:    changes.LedgerOf(p.GetChanges()),
		Digest:     Digest(p.GetDigest()),
		Divergence: p.GetDivergence(),
		Rebuilt:    base.Index(p.GetRebuilt()),
	}
}

// Proto returns the stored form.
func (m Meta) Proto() *pb.ShardState {
	state := &pb.ShardState{
		Shard:        wire.DescriptorProto(m.Descriptor),
		AppliedIndex: uint64(m.Applied.Index),
		AppliedTerm:  uint64(m.Applied.Term),
		SplitIndex:   uint64(m.LastSplit.Index),
		SplitTerm:    uint64(m.LastSplit.Term),
		Revision:     uint64(m.Revision),
		Time:         int64(m.Time),
		Horizon:      int64(m.Horizon),
		Version:      uint32(m.Version),
		Format:       m.Format.Field(),
		Ahead:        m.Ahead.Microseconds(),
		Schemas:      []byte(m.Schema),
		Blank:        m.Blank,
		NextTimer:    int64(m.NextTimer),
		MergesOver:   uint64(m.MergesOver),
		Loading:      m.Loading.Proto(),
		Held:         m.Hold.proto(),
		Sealed:       m.Sealed,
		Changes:      m.Changes.Proto(),
		Digest:       uint64(m.Digest),
		Divergence:   m.Divergence,
		Rebuilt:      uint64(m.Rebuilt),
	}
	if m.Merging() {
		state.Merging = &pb.Merging{Phase: m.Phase, Merge: m.Attempt.Proto()}
	}
	return state
}
