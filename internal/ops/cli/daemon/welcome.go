package daemon

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

// welcome says what is running and what to try next.
func welcome(c *cluster, spaces []*sharddpb.Space, opts devOptions, temporary bool) string {
	var names, tries []string
	// Naming every node keeps shardctl working after the first one is killed.
	endpoints := "export SHARDCTL_ENDPOINTS=" + strings.Join(c.addresses(), ",")
	for _, space := range spaces {
		name := space.GetName()
		names = append(names, name)
		switch space.GetMachine() {
		case "kv":
			tries = append(tries, "shardctl put "+name+" greeting hello", "shardctl get "+name+" greeting")
			if c.front.url != "" {
				tries = append(tries, "curl -X POST '"+c.front.url+"/v1/spaces/"+name+"/call/get?key=greeting'")
			}
		case "lock":
			tries = append(tries, "shardctl lock run "+name+" report -- sleep 5")
		default:
			tries = append(tries, "shardctl call "+name+" KEY OPERATION JSON")
		}
	}
	fate := "kept on exit"
	if temporary {
		fate = "deleted on exit; --data DIR keeps it"
	}
	return fmt.Sprintf(`A cluster of %s is ready.

%s
Dashboard:     %s
Spaces:        %s
Data and logs: %s (%s)

Try this in another terminal:

  %s
  %s
  shardctl shards

To get shardctl, run 'go install ./cmd/shardctl' in shardd's source tree, or anywhere else
'go install github.com/shardd/shardd/cmd/shardctl@latest'.

Type kill, start, isolate, delay or heal here to inject faults, or help. Ctrl-C or quit stops.
`, cli.Count(opts.nodes, "node"), c.describe(), cmp.Or(c.front.url, "none"), strings.Join(names, ", "), cli.Literal(opts.data), fate,
		endpoints, strings.Join(tries, "\n  "))
}
