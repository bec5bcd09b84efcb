package words

import (
	"fmt"
	"strconv"
	"strings"
)

// maxQuotedBytes bounds how much of a user's key or name is repeated in a message or a plan.
const maxQuotedBytes = 128

// Quote quotes a user's key or name, and cuts it short if it is long.
func Quote[T ~string | ~[]byte](text T) string {
	if len(text) > maxQuotedBytes {
		return strconv.Quote(string(text[:maxQuotedBytes])) + "..."
	}
	return strconv.Quote(string(text))
}

// Count gives a number with its noun, in the singular or the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Rate gives the rate at which a space splits, as the end of a sentence that has given the size.
func Rate(rate uint64) string {
	if rate == 0 {
		return " but never by load"
	}
	return fmt.Sprintf(" or %d calls a second", rate)
}

// Size gives a size exactly, in the largest unit that allows that.
func Size(size uint64) string {
	unit := "bytes"
	for larger := range strings.FieldsSeq("KiB MiB GiB TiB") {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return fmt.Sprintf("%d %s", size, unit)
}
