package memory

import (
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/machine"
)

// Machine has small commands with large effects and large results.
var Machine = machine.New("fat")

var (
	blob = machine.NewValue[[]byte](Machine, "blob")
	rows = machine.NewTable[uint64, int](Machine, "rows")

	// store writes that many bytes, and fetch returns that many.
	store = machine.NewCommand(Machine, "store", func(tx *machine.Tx, size int) (int, error) {
		blob.Set(tx, noise(size))
		return size, nil
	})
	fetch = machine.NewCommand(Machine, "fetch", func(_ *machine.Tx, size int) ([]byte, error) { return noise(size), nil })
	// weigh takes a large argument, and keeps nothing of it.
	weigh = machine.NewCommand(Machine, "weigh", func(_ *machine.Tx, data []byte) (int, error) { return len(data), nil })

	// push adds a row to the key's table, and pop waits for the first one.
	push = machine.NewCommand(Machine, "push", func(tx *machine.Tx, value int) (int, error) {
		rows.Set(tx, tx.NextRevision(), value)
		return value, nil
	})
	pop = machine.NewCommand(Machine, "pop", func(tx *machine.Tx, _ struct{}) (int, error) {
		for row, value := range rows.Ascend(tx) {
			rows.Delete(tx, row)
			return value, nil
		}
		return 0, tx.Wait(time.Time{})
	})
)

// noise returns bytes that do not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // It never fails.
	return data
}
