package daemon

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/shardd/shardd/internal/storage/disk"
)

// devMark is an empty file in the data directory of each node that dev has run.
const devMark = "dev"

func markAsDev(data string) error { return os.WriteFile(filepath.Join(data, devMark), nil, 0o600) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// keptNodes counts the nodes that an earlier run left in dir.
func keptNodes(dir string) int {
	n := 0
	for dir != "" && exists(filepath.Join(dir, memberName(n))) {
		n++
	}
	return n
}

// checkKept refuses a directory that holds the directory of a node that is not dev's. dev would start that
// node at another address, add spaces to its cluster and inject faults into it.
func checkKept(dir string) error {
	entries, _ := os.ReadDir(dir) // One that is missing is new, and any other trouble stops the first node.
	var unmarked []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if disk.BelongsToNode(path) && !exists(filepath.Join(path, devMark)) {
			unmarked = append(unmarked, path)
		}
	}
	if len(unmarked) == 0 || keptBeforeMarks(dir, unmarked) {
		return nil
	}
	return fmt.Errorf("%q holds %q, the directory of a node that dev did not make: run that node with serve, "+
		"and give dev another --data; if dev did make it, put an empty file named %q in it", dir, unmarked[0], devMark)
}

// keptBeforeMarks recognises the nodes of a build of dev that left no marks. They have dev's names, each has
// its log beside it, and their cluster has the space that dev makes for each built-in machine.
func keptBeforeMarks(dir string, unmarked []string) bool {
	var kept []string
	for i := range keptNodes(dir) {
		kept = append(kept, filepath.Join(dir, memberName(i)))
	}
	for _, path := range unmarked {
		if !slices.Contains(kept, path) || !exists(path+".log") {
			return false
		}
	}
	spaces := map[string]bool{}
	for _, path := range kept {
		found, _ := disk.SpacesIn(path) // A node that runs, or is damaged, proves nothing.
		maps.Copy(spaces, found)
	}
	return spaces["kv"] && spaces["lock"]
}
