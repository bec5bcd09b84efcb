package event

// These steps concern the schema that a shard records.
const (
	BuildRefused   Rare = "the build would misread the shard"
	SchemaProposed Rare = "proposed schema"
)
