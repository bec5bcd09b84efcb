package kubernetes

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const (
	manifestPath = "../../deploy/kubernetes.yml"
	manualPath   = "../../docs/kubernetes.md"
	// namespace is not the manual's, so nothing may rest on that one.
	namespace = "team"
	domain    = "svc.cluster.local"
)

// manifest is the objects of deploy/kubernetes.yml.
type manifest struct {
	set              apps.StatefulSet
	budget           policy.PodDisruptionBudget
	headless, client core.Service
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readManifest(t *testing.T) *manifest {
	return must(decodeManifest(string(must(os.ReadFile(manifestPath))(t))))(t)
}

func decodeManifest(text string) (*manifest, error) {
	m := new(manifest)
	for document := range strings.SplitSeq(text, "\n---\n") {
		data, err := yaml.YAMLToJSONStrict([]byte(document))
		if err == nil {
			err = m.add(data)
		}
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *manifest) add(data []byte) error {
	var kind meta.TypeMeta
	if err := json.UnmarshalCaseSensitivePreserveInts(data, &kind); err != nil {
		return err
	}
	switch kind.GroupVersionKind() {
	case apps.SchemeGroupVersion.WithKind("StatefulSet"):
		return decodeStrictly(data, &m.set)
	case policy.SchemeGroupVersion.WithKind("PodDisruptionBudget"):
		return decodeStrictly(data, &m.budget)
	case core.SchemeGroupVersion.WithKind("Service"):
		var service core.Service
		err := decodeStrictly(data, &service)
		if service.Spec.ClusterIP == core.ClusterIPNone {
			m.headless = service
		} else {
			m.client = service
		}
		return err
	default:
		return fmt.Errorf("no %s %s is expected", kind.APIVersion, kind.Kind)
	}
}

// decodeStrictly refuses a field that is unknown, repeated or in the wrong letter case.
func decodeStrictly[Object any](data []byte, into *Object) error {
	faults, err := json.UnmarshalStrict(data, into)
	return errors.Join(append(faults, err)...)
}

func (m *manifest) pod() *core.PodSpec         { return &m.set.Spec.Template.Spec }
func (m *manifest) container() *core.Container { return &m.pod().Containers[0] }

func (m *manifest) podNames() (names []string) {
	for i := range *m.set.Spec.Replicas {
		names = append(names, fmt.Sprint(m.set.Name, "-", i))
	}
	return names
}

// hostOf returns a pod's name in the cluster's DNS.
func (m *manifest) hostOf(pod string) string {
	return strings.Join([]string{pod, m.set.Spec.ServiceName, namespace, domain}, ".")
}

// serviceNames returns all the names by which a pod may call the clients' Service, the full one last.
func (m *manifest) serviceNames() []string {
	short := m.client.Name + "." + namespace
	return []string{m.client.Name, short, short + ".svc", short + "." + domain}
}

// port returns the number of a port of the container, or zero.
func (m *manifest) port(port intstr.IntOrString) int32 {
	for _, p := range m.container().Ports {
		if port.Type == intstr.String && p.Name == port.StrVal || p.ContainerPort == port.IntVal {
			return p.ContainerPort
		}
	}
	return 0
}

var reference = regexp.MustCompile(`\$\(\w+\)`)

// command returns a pod's arguments and environment. As in Kubernetes, a variable can refer only to those before it, and
// a reference to any other stays as it is.
func (m *manifest) command(pod, zone string) (args, env []string) {
	values := map[string]string{}
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(ref string) string {
			if value, known := values[ref[2:len(ref)-1]]; known {
				return value
			}
			return ref
		})
	}
	fields := map[string]string{"metadata.name": pod, "metadata.namespace": namespace, "metadata.labels['" + core.LabelTopologyZone + "']": zone}
	for _, v := range m.container().Env {
		values[v.Name] = expand(v.Value)
		if v.ValueFrom != nil {
			values[v.Name] = fields[v.ValueFrom.FieldRef.FieldPath]
		}
		env = append(env, v.Name+"="+values[v.Name])
	}
	for _, arg := range m.container().Args {
		args = append(args, expand(arg))
	}
	return args, env
}

func flagValue(args []string, name string) string {
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, name+"=") }); i >= 0 {
		return args[i][len(name)+1:]
	}
	return ""
}

// certificateHosts returns the names for which the manual has the nodes' certificate made.
func certificateHosts(t *testing.T) []string {
	found := regexp.MustCompile(`--hosts "(.*)"`).FindSubmatch(must(os.ReadFile(manualPath))(t))
	if found == nil {
		t.Fatalf("%s gives no --hosts", manualPath)
	}
	return strings.Split(strings.ReplaceAll(string(found[1]), "$ns", namespace), ",")
}
