package main

import (
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"sync"

	"github.com/hashicorp/raft"
)

// table is a group's state machine: a map in memory.
type table struct {
	mu     sync.Mutex
	values map[string][]byte
}

// encodePut takes a key of under 256 bytes.
func encodePut(key string, value []byte) []byte {
	command := append(make([]byte, 0, 1+len(key)+len(value)), byte(len(key)))
	return append(append(command, key...), value...)
}

func (t *table) Apply(entry *raft.Log) any { return t.ApplyBatch([]*raft.Log{entry})[0] }

func (t *table) ApplyBatch(entries []*raft.Log) []any {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, entry := range entries {
		if entry.Type == raft.LogCommand {
			keyEnd := 1 + int(entry.Data[0])
			t.values[string(entry.Data[1:keyEnd])] = entry.Data[keyEnd:]
		}
	}
	return make([]any, len(entries))
}

func (t *table) get(key string) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[key]
}

func (t *table) Snapshot() (raft.FSMSnapshot, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return snapshot(maps.Clone(t.values)), nil
}

func (t *table) Restore(from io.ReadCloser) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.values)
	return gob.NewDecoder(from).Decode(&t.values)
}

type snapshot map[string][]byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := gob.NewEncoder(sink).Encode(s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
