//go:build !unix

package openfiles

import "math"

func processLimit() int { return math.MaxInt32 }
