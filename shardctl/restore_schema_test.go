package shardctl

import (
	"strings"
	"testing"
)

func TestBackupWithASchemaIsRefusedBeforeClusterVersionTwo(t *testing.T) {
	c := newCluster(t, unzoned(1)...)
	request := restoreOf("s", 1)
	request.Blueprints[0].Schemas = [][]byte{{0x0a, 0}}
	if _, refused := c.restore(request); refused == nil || !strings.Contains(refused.Error(), "needs cluster version 2") {
		t.Errorf("got %v", refused)
	}
}
