package arch

import "testing"

func TestOnlyANodeLinksOpenTelemetry(t *testing.T) {
	for name, p := range list(t, "./client", "./machine/...", "./proto", "./internal/host", "./node") {
		linked := false
		for _, dep := range p.Deps {
			linked = linked || within(dep, "go.opentelemetry.io")
		}
		if linked != (name == "./node") {
			t.Errorf("whether %s links OpenTelemetry is %v", name, linked)
		}
	}
}
