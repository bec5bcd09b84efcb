// Package detect finds out how much memory the process may use.
package detect

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/shardd/shardd/internal/memory"
)

// Budget returns the budget of a process that was given none.
func Budget() int64 { return memory.Default(ask(memlimit.FromCgroup), ask(memlimit.FromSystem)) }

// ask returns zero if there is no limit, or no way to learn it.
func ask(source memlimit.Provider) int64 {
	limit, err := source()
	if err != nil || limit > math.MaxInt64 {
		return 0
	}
	return int64(limit)
}
