package kubernetes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestDecodingIsStrict(t *testing.T) {
	text := string(must(os.ReadFile(manifestPath))(t))
	for right, wrong := range map[string]string{
		"readinessProbe:":       "readynessProbe:",
		"clusterIP:":            "clusterIp:",
		"replicas: 3":           "replicas: 3\n  replicas: 4",
		"containerPort: 7401":   `containerPort: "7401"`,
		"storage: 20Gi":         "storage: 20GiB",
		"apiVersion: policy/v1": "apiVersion: policy/v1beta1",
	} {
		if _, err := decodeManifest(strings.Replace(text, right, wrong, 1)); err == nil {
			t.Errorf("the file decodes with %q in place of %q", wrong, right)
		}
	}
}

func want(t *testing.T, holds bool, format string, args ...any) {
	t.Helper()
	if !holds {
		t.Errorf("it is not so that "+format, args...)
	}
}

func TestEverySelectorFindsThePods(t *testing.T) {
	m := readManifest(t)
	spread, apart := m.pod().TopologySpreadConstraints[0], m.pod().Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	for whose, given := range map[string]*meta.LabelSelector{
		"the StatefulSet":      m.set.Spec.Selector,
		"the budget":           m.budget.Spec.Selector,
		"the headless Service": {MatchLabels: m.headless.Spec.Selector},
		"the clients' Service": {MatchLabels: m.client.Spec.Selector},
		"the spread":           spread.LabelSelector,
		"the anti-affinity":    apart.LabelSelector,
	} {
		selector := must(meta.LabelSelectorAsSelector(given))(t)
		want(t, !selector.Empty() && selector.Matches(labels.Set(m.set.Spec.Template.Labels)), "%s selects the pods", whose)
	}
	want(t, spread.TopologyKey == core.LabelTopologyZone && spread.MaxSkew == 1, "pods are spread evenly over zones")
	want(t, slices.Contains([]core.UnsatisfiableConstraintAction{core.ScheduleAnyway, core.DoNotSchedule}, spread.WhenUnsatisfiable), "the spread has a known action")
	want(t, apart.TopologyKey == core.LabelHostname, "no two pods share a host")
	want(t, m.budget.Spec.MaxUnavailable.String() == "1", "one pod is evicted at a time")
}

func TestNothingWaitsForAReadinessThatNeedsIt(t *testing.T) {
	m := readManifest(t)
	want(t, m.set.Spec.PodManagementPolicy == apps.ParallelPodManagement, "the pods start together")
	want(t, m.set.Spec.ServiceName == m.headless.Name && m.headless.Spec.PublishNotReadyAddresses, "a pod has its name before it is ready")
	want(t, !m.client.Spec.PublishNotReadyAddresses, "clients go only to pods that are ready")
	want(t, m.set.Spec.UpdateStrategy.Type == apps.RollingUpdateStatefulSetStrategyType && m.set.Spec.UpdateStrategy.RollingUpdate == nil,
		"an update takes one pod at a time")
	c := m.container()
	want(t, c.ReadinessProbe.HTTPGet.Path == "/readyz", "readiness is /readyz")
	want(t, c.LivenessProbe.HTTPGet.Path == "/healthz" && c.StartupProbe.HTTPGet.Path == "/healthz", "no pod is killed for catching up")
	want(t, c.Lifecycle.PreStop.Sleep.Seconds < *m.pod().TerminationGracePeriodSeconds, "SIGTERM comes before SIGKILL")
}

func TestArgumentsFitThePod(t *testing.T) {
	m, hosts := readManifest(t), certificateHosts(t)
	c, grpcPort, httpPort := m.container(), m.port(m.client.Spec.Ports[0].TargetPort), m.port(m.client.Spec.Ports[1].TargetPort)
	var addresses []string
	for _, pod := range m.podNames() {
		addresses = append(addresses, fmt.Sprint(m.hostOf(pod), ":", grpcPort))
	}
	for i, pod := range m.podNames() {
		args, env := m.command(pod, "east")
		want(t, !reference.MatchString(fmt.Sprint(args, env)), "every reference is expanded in %q and %q", args, env)
		for name, value := range map[string]string{
			"--name": pod, "--zone": "east", "--advertise": addresses[i], "--join": strings.Join(addresses, ","),
			"--listen": fmt.Sprint(":", grpcPort), "--http": fmt.Sprint(":", httpPort), "--http-hosts": strings.Join(m.serviceNames(), ","),
			"--certs": m.mountOf(m.pod().Volumes[0].Name),
		} {
			want(t, flagValue(args, name) == value, "%s has %s=%s in %q", pod, name, value, args)
		}
		want(t, strings.HasPrefix(flagValue(args, "--data"), m.mountOf(m.set.Spec.VolumeClaimTemplates[0].Name)+"/"), "the data is on the claimed volume")
	}
	for _, probe := range []*core.Probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		want(t, m.port(probe.HTTPGet.Port) == httpPort && probe.HTTPGet.Scheme == core.URISchemeHTTPS, "%s is probed on the HTTP port, with TLS", probe.HTTPGet.Path)
	}
	for _, port := range m.headless.Spec.Ports {
		want(t, m.port(port.TargetPort) == port.Port, "the headless Service has the pod's own port for %s", port.Name)
	}
	for _, name := range append(m.serviceNames(), m.hostOf("*")) {
		want(t, slices.Contains(hosts, name), "the manual's certificate is for %s", name)
	}
	secret := m.pod().Volumes[0].Secret.SecretName
	want(t, strings.Contains(string(must(os.ReadFile(manualPath))(t)), "create secret generic "+secret+" "), "the manual makes the Secret %s", secret)
}

// mountOf returns where the container has a volume.
func (m *manifest) mountOf(volume string) string {
	for _, mount := range m.container().VolumeMounts {
		if mount.Name == volume {
			return mount.MountPath
		}
	}
	return "(not mounted)"
}
