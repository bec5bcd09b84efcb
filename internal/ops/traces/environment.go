package traces

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// wanted reports whether OpenTelemetry's variables ask for traces. An error says why they ask in vain.
//
// The exporter reads the variables itself. But where the endpoint is absent or does not parse it turns to a default
// address, and where the protocol is not its own it uses its own anyway. Neither is what was asked for.
func wanted() (bool, error) {
	exporters := strings.FieldsFunc(strings.ToLower(variable("OTEL_TRACES_EXPORTER")), func(r rune) bool { return r == ',' || r == ' ' })
	endpointName, endpoint := otlpVariable("ENDPOINT")
	protocolName, protocol := otlpVariable("PROTOCOL")
	switch {
	case strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true"), slices.Contains(exporters, "none"):
		return false, nil
	case len(exporters) > 0 && !slices.Contains(exporters, "otlp"):
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %.64q, and the only exporter is otlp", strings.Join(exporters, ","))
	case endpoint == "" && len(exporters) > 0:
		return false, errors.New("there is no default collector: give one's URL in OTEL_EXPORTER_OTLP_ENDPOINT")
	case endpoint == "":
		return false, nil
	case !isHTTP(endpoint):
		// The value is left out, since a URL may hold a password.
		return false, fmt.Errorf("%s is not a URL with a host, such as http://collector:4318", endpointName)
	case protocol != "" && protocol != "http/protobuf" && protocol != "http/json":
		return false, fmt.Errorf("%s is %.64q: use http/protobuf or http/json, and the collector's HTTP port", protocolName, protocol)
	}
	return true, nil
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// otlpVariable returns the exporter's setting for traces or, if there is none, its setting for all signals.
func otlpVariable(setting string) (name, value string) {
	name = "OTEL_EXPORTER_OTLP_TRACES_" + setting
	if variable(name) == "" {
		name = "OTEL_EXPORTER_OTLP_" + setting
	}
	return name, variable(name)
}

func isHTTP(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
