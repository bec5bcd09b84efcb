package ctl

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/describe"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) describeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "describe MACHINE",
		Short: "Show a machine's operations, fields, timers and errors",
		Long: `Show a machine's operations, fields, timers and errors, as one node's build has them. With -o json,
each argument, result and field has a JSON Schema.`,
		Example:           "  shardctl describe kv\n  shardctl describe bank -o json --node n2",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(machineNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				request := &sharddpb.DescribeRequest{Machine: strings.ToValidUTF8(strings.TrimSpace(args[0]), "?")}
				described, err := askData(ctx, s, sharddpb.DataClient.Describe, request)
				if err != nil {
					return cannot(err, "describe machine %.64q", args[0])
				}
				if s.json {
					return view.Write(s.stdout, json.RawMessage(described.GetJson()))
				}
				var m describe.Machine
				if err := json.Unmarshal([]byte(described.GetJson()), &m); err != nil {
					return cannot(err, "read the description")
				}
				return s.description(m)
			})
		},
	}
}

func (o output) description(m describe.Machine) error {
	if err := o.result(nil, "machine %s, version %d", m.Name, m.Version); err != nil {
		return err
	}
	var operations, fields, timers, errs [][]any
	for _, op := range m.Operations {
		operations = append(operations, []any{op.Name, op.Kind, sketch(op.Argument), sketch(op.Result)})
	}
	for _, f := range m.Fields {
		form := sketch(f.Value)
		if f.Key != nil {
			form = fmt.Sprintf("{%s: %s}", sketch(f.Key), form)
		}
		fields = append(fields, []any{f.Name, f.Kind, form})
	}
	for _, name := range m.Timers {
		timers = append(timers, []any{name})
	}
	for _, text := range m.Errors {
		errs = append(errs, []any{text})
	}
	return o.sections(section{"OPERATION KIND ARGUMENT RESULT", operations}, section{"FIELD KIND TYPE", fields},
		section{"TIMER", timers}, section{"ERROR", errs})
}

// sketch puts a schema on one line, for people.
func sketch(s *jsonschema.Schema) string {
	if s == nil {
		return "any"
	}
	kind := s.Type
	if len(s.Types) > 0 {
		kind = s.Types[0]
	}
	switch {
	case len(s.AnyOf) > 0:
		return sketch(s.AnyOf[0])
	case len(s.Enum) > 0:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Enum), "[]"), " ", "|")
	case s.Format != "" || s.ContentEncoding != "":
		return s.Format + s.ContentEncoding
	case kind == "array":
		return "[" + sketch(s.Items) + "]"
	case kind == "object" && s.AdditionalProperties != nil && s.AdditionalProperties.Not == nil:
		return "{string: " + sketch(s.AdditionalProperties) + "}"
	case kind == "object":
		var members []string
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			members = append(members, fmt.Sprintf("%q: %s", name, sketch(s.Properties[name])))
		}
		return "{" + strings.Join(members, ", ") + "}"
	case kind == "":
		return "any"
	default:
		return kind
	}
}
