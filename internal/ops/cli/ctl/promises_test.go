package ctl

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
)

func TestJSONFieldsAreAsRecorded(t *testing.T) {
	views := map[string]any{
		"backup": savedSpaceView{}, "balancer": balancerView{}, "bench": benchView{}, "certs": certificateView{},
		"get": entryView{}, "init": initView{}, "lock": lockView{}, "log": logView{}, "machines": machineView{},
		"nodes": nodeView{}, "ops": operationView{}, "rebuild": rebuildView{}, "recover": recoveryView{},
		"replicas": replicaView{}, "shards": shardView{}, "space": spaceView{}, "status": view.Status{},
		"verify": verificationView{}, "version": cli.Build{}, "barred": barView{}, "messages": messageView{},
		"settled": settledView{}, "inspect": view.Inspection{}, "import": view.Import{},
		"changes": view.Change{}, "scan": resultView{},
	}
	datadriven.RunTest(t, "testdata/fields", func(_ *testing.T, d *datadriven.TestData) string {
		return fields(reflect.TypeOf(views[d.Cmd]), "")
	})
}

// fields lists a struct's JSON tags, each with its Go type, and under them those of what they hold.
func fields(of reflect.Type, indent string) string {
	var out strings.Builder
	for _, field := range reflect.VisibleFields(of) {
		if !field.IsExported() {
			continue
		}
		tag, held, list := field.Tag.Get("json"), field.Type, ""
		if held.Kind() == reflect.Slice {
			held, list = held.Elem(), "[]"
		}
		if held.Kind() == reflect.Struct && held != reflect.TypeFor[time.Time]() {
			fmt.Fprintf(&out, "%s%s %sobject\n%s", indent, tag, list, fields(held, indent+"  "))
		} else {
			fmt.Fprintf(&out, "%s%s %s\n", indent, tag, field.Type)
		}
	}
	return out.String()
}
