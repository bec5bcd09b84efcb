package openfiles

const (
	// maxTables is Pebble's own default for one DB.
	maxTables = 1000
	// maxSpare is ample for logs, directories, tables that are being written or are held by a scan,
	// snapshots, and the files of a program that embeds a node.
	maxSpare = 2048
	// maxReserved bounds the places that are kept from clients.
	maxReserved = 1024
	// maxConnections bounds the memory that connections can cost, where files are plenty.
	maxConnections = 1 << 16
)

// budget is how a limit of open files is spent.
type budget struct {
	limit int
	// tables is how many each of a node's two DBs keeps open.
	tables int
	// connections is how many may be open, of which reserved are not for clients.
	connections, reserved int
}

// budgetOf gives connections half of a low limit, and nearly all of a high one.
func budgetOf(limit int) budget {
	b := budget{limit: limit, tables: max(1, min(limit/8, maxTables)), reserved: max(1, min(limit/8, maxReserved))}
	b.connections = min(limit-2*b.tables-min(limit/4, maxSpare), maxConnections)
	return b
}

// within cuts the connections down to those that there is memory for, unless that is zero.
func (b budget) within(afforded int) budget {
	if afforded > 0 && afforded < b.connections {
		b.connections, b.reserved = afforded, max(1, min(afforded/8, b.reserved))
	}
	return b
}

// Tables returns how many tables one DB may keep open.
func Tables() int { return budgetOf(processLimit()).tables }
