package schema

import (
	"fmt"

	"github.com/shardd/shardd/internal/pb"
)

// Refusal words an error of Check for an operator, with what to do about it. It follows "some node's build is".
func Refusal(machine string, build *pb.Schema, cause error) string {
	return fmt.Sprintf("refused for machine %s: %v; restart it with a build that keeps what is stored under its name and type, "+
		"or with one that has machine.Version(%d) and reads both forms", machine, cause, build.GetVersion()+1)
}
