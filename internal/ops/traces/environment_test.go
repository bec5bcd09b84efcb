package traces

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// setVariables leaves the test with none of OpenTelemetry's variables but these.
func setVariables(t *testing.T, settings ...string) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestTracesAreOffUnlessACollectorIsNamed(t *testing.T) {
	const (
		all, own = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_TRACES_"
		named    = all + "ENDPOINT=http://collector.example:4318"
	)
	for _, c := range []struct {
		settings []string
		on       bool
		// complaint is part of the error, if there is one.
		complaint string
	}{
		{settings: nil},
		{settings: []string{"OTEL_SERVICE_NAME=shop", all + "ENDPOINT= ", all + "METRICS_ENDPOINT=http://collector.example"}},
		{settings: []string{named, "OTEL_SDK_DISABLED=True"}},
		{settings: []string{named, "OTEL_TRACES_EXPORTER=none"}},
		{settings: []string{named}, on: true},
		{settings: []string{own + "ENDPOINT= HTTPS://collector.example/v1/traces\r"}, on: true},
		{settings: []string{named, "OTEL_TRACES_EXPORTER=console, OTLP", all + "PROTOCOL=grpc", own + "PROTOCOL=http/json"}, on: true},
		{settings: []string{"OTEL_TRACES_EXPORTER=otlp"}, complaint: "no default collector"},
		{settings: []string{named, "OTEL_TRACES_EXPORTER=zipkin"}, complaint: "zipkin"},
		{settings: []string{named, all + "PROTOCOL=grpc"}, complaint: "http/protobuf"},
		{settings: []string{all + "ENDPOINT=collector.example:4318"}, complaint: all + "ENDPOINT"},
		{settings: []string{all + "ENDPOINT=http://:4318"}, complaint: all + "ENDPOINT"},
		{settings: []string{named, own + "ENDPOINT=http://a b"}, complaint: own + "ENDPOINT"},
	} {
		setVariables(t, c.settings...)
		on, err := wanted()
		if on != c.on || (err != nil) != (c.complaint != "") || !strings.Contains(fmt.Sprint(err), c.complaint) {
			t.Errorf("%q gives %v, %v", c.settings, on, err)
		}
	}
}
