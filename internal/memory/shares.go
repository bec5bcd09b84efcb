package memory

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	// Least is the smallest budget. Below it, the program and a few large commands on their way through the log
	// and the state DB would leave nothing for the shares.
	Least = 256 * mib
	// ample is a budget at which every share that has a limit has reached it.
	ample = 16 * gib

	// programBytes is what a process has resident that Go does not count, which is mostly its own code.
	programBytes = 48 * mib
	// connectionBytes is what an idle connection costs besides its buffer: five goroutines, and their state.
	connectionBytes = 48 * kib
	// budgetPerWrite is how many times the budget must hold a command's writes. A flood of large commands has many copies
	// of each in Pebble and gRPC, which no share counts. leastWrites lets the largest argument be stored on any node.
	budgetPerWrite = 200
	leastWrites    = base.MaxValueBytes + 64*kib
	// bytesPerApplier is the budget that affords one more handler at work. Each may hold the largest writes and
	// results, twice over.
	bytesPerApplier = 256 * mib
)

// Shares is a budget, divided. All are in bytes unless they say otherwise.
type Shares struct {
	Total int

	// StateDB and LogDB size Pebble.
	StateDB, LogDB DB

	// Intake is what has been read from clients' connections and not yet admitted.
	Intake int
	// Parcels is the batches that have no receipt yet, and Receipts the answers that wait for slow clients.
	Parcels, Receipts int
	// Calls is the single calls under way, and Bodies the HTTP bodies that they came in.
	Calls, Bodies int
	// Watches is the calls that wait for a key to change.
	Watches int
	// Connections is how many may be open, and SocketBuffer what each reads at a time.
	Connections, SocketBuffer int

	// Deltas is the effects that leaders have evaluated and not yet applied.
	Deltas int
	// Backlog is the entries that replicas have yet to apply, and Entries those that leaders keep for slow followers.
	Backlog, Entries int
	// Outgoing is the frames that wait for all peers, and Incoming those that wait for the node's loop.
	Outgoing, Incoming int

	// Dirty is the write-back layers, with the results that no checkpoint has stored yet.
	Dirty int
	// ReadCache is what queries have read.
	ReadCache int
	// Records is what is kept in memory of stored reply records, and Timers of stored timers.
	Records, Timers int
	// Agenda is the locks of transactions, and as much again is the messages that wait in outboxes.
	Agenda int
	// Replay is the log since the last checkpoints. It takes memory only at a restart, before anything else does.
	Replay int

	// Writes is the most that one command may write.
	Writes int
	// Appliers is how many handlers may run at once, if there are processors for them.
	Appliers int
}

// DB sizes one Pebble database.
type DB struct {
	// MemTable is the size of one memtable. Writes stall when they take Unflushed together.
	MemTable, Unflushed int
	// Cache is the block cache, to which Pebble also charges the memtables.
	Cache int
	// CompactAt is Pebble's threshold for compacting flushed tables: it lets half as many flushes overlap. Every read
	// and compaction holds a block of each of those, outside the cache, and a block is as large as its largest value.
	CompactAt int
	// StallAt is how many flushes may overlap before writes wait. A stall blocks every group on the node, so on a
	// large node this is out of reach in practice.
	StallAt int
}

// most is what the DB holds when its writes stall.
func (db DB) most() int { return max(db.Cache+db.MemTable, db.Unflushed) }

// Check refuses a budget that is too small for that many nodes.
func Check(total int64, nodes int) error {
	switch {
	case total >= int64(nodes)*Least:
		return nil
	case nodes == 1:
		return fmt.Errorf("a memory budget of %d bytes is too small: give --memory %dMiB or more", total, Least/mib)
	default:
		return fmt.Errorf("a memory budget of %d bytes is too small for %d nodes: give --memory %dMiB or more", total, nodes, nodes*(Least/mib))
	}
}

// Default returns the budget of a process that was given none. container is its limit, and host the computer's
// memory, and either is zero if it is not known. A container's other fifth is for the kernel's buffers and cache. A
// host may have other work.
func Default(container, host int64) int64 {
	switch {
	case container > 0 && (host == 0 || container <= host):
		return max(Least, container/5*4)
	case host > 0:
		return max(Least, host/2)
	default:
		return ample
	}
}

// Divide returns the shares of a budget that has passed Check.
func Divide(budget int64) Shares {
	total := int(min(budget, int64(^uint(0)>>1)))
	part := func(percent, most int) int { return min(total/100*percent, most) }
	compactAt := func(most int) int { return min(total/(64*mib), most) }
	stallAt := min(total/(16*mib), 1000)
	s := Shares{
		Total:   total,
		StateDB: DB{MemTable: part(2, 32*mib), Unflushed: 3 * part(2, 32*mib), Cache: part(8, 112*mib), CompactAt: compactAt(16), StallAt: stallAt},
		// Under load entries outlive any memtable, so a large one saves no flush. A small one stays in the processor's cache.
		LogDB: DB{MemTable: part(1, 8*mib), Unflushed: 3 * part(1, 16*mib), Cache: part(1, 8*mib), CompactAt: compactAt(128), StallAt: stallAt},

		Intake:   part(3, 256*mib),
		Parcels:  part(4, 256*mib),
		Receipts: part(3, 256*mib),
		Calls:    part(2, 256*mib),
		Bodies:   part(2, 256*mib),
		Watches:  part(7, 128*mib),

		Deltas:   part(3, 64*mib),
		Backlog:  part(6, 256*mib),
		Entries:  part(1, 128*mib),
		Outgoing: part(3, 256*mib),
		Incoming: part(1, 16*mib),

		Dirty:     part(6, 128*mib),
		ReadCache: part(2, 32*mib),
		Records:   part(2, total),
		Timers:    part(3, total),
		Agenda:    part(2, 128*mib),
		Replay:    part(12, gib),

		// A buffer of this size lets a typical batch cross in one system call.
		SocketBuffer: 128 * kib,
		Writes:       min(max(total/budgetPerWrite, leastWrites), base.MaxWriteBytes),
		Appliers:     max(total/bytesPerApplier, 2),
	}
	if total < 4*gib {
		s.SocketBuffer = 16 * kib
	}
	s.Connections = part(10, total) / (connectionBytes + s.SocketBuffer)
	return s
}

// Ample returns the shares of a node that has all the memory that it can use.
func Ample() Shares { return Divide(ample) }

// OrAmple returns s or, if it is the zero value, Ample.
func (s Shares) OrAmple() Shares {
	if s.Total == 0 {
		return Ample()
	}
	return s
}

// Background returns how many compactions, or other long chores, may run at once on that many cores. They leave most of
// the cores to calls, and each holds buffers that take about as much memory as an applier may.
func (s Shares) Background(cores int) int { return max(1, min(cores, s.Appliers)/4) }

// GoLimit returns the limit for Go's collector in a process of that many nodes, each with these shares. In a build
// with cgo, Pebble allocates where Go does not count it.
func (s Shares) GoLimit(nodes int, cgo bool) int64 {
	each := s.Total
	if cgo {
		each -= s.StateDB.most() + s.LogDB.most()
	}
	// The collector's limit is a soft one, so it is set a little low.
	return int64(nodes)*int64(each-s.Total/20) - programBytes
}
