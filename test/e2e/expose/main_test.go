// Package expose tests the expose controller in east, and with it the mirror in
// west. No workload controller runs, so the tests make the Pods.
package expose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

var eastCluster, westCluster *lab.Cluster

func TestMain(m *testing.M) {
	rig.Main(m, func(started []*lab.Cluster) { eastCluster, westCluster = started[0], started[1] },
		lab.ClusterOptions{Name: "east", Controllers: lab.ServiceControllers}, lab.ClusterOptions{Name: "west"})
}

// site is one test's namespace, in both clusters.
type site struct {
	east, west *lab.TestCluster
	install    *rig.Installation
	ns         string
	configMap  string
	t          *testing.T
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return newLoneSite(t)
}

// newLoneSite is for a daemon that watches all namespaces, and so must run alone.
func newLoneSite(t *testing.T) *site {
	east, west := eastCluster.For(t), westCluster.For(t)
	return &site{
		east: east, west: west, install: rig.New(t, east, "expose"), ns: lab.NewNamespace(east, west),
		configMap: "svcbridge-services", t: t,
	}
}

func (s *site) start(args ...string) *lab.TestDaemon {
	return s.install.Start(slices.Concat([]string{"--controllers=expose", "--watch-namespace=" + s.ns}, args)...)
}

// link starts the daemons of both clusters.
func (s *site) link() {
	s.start()
	rig.New(s.t, s.west).Start("--controllers=mirror", "--watch-namespace="+s.ns,
		"--remote-kubeconfig=east="+rig.Reader(s.east).Kubeconfig)
}

func (s *site) await(conditions ...func() error) {
	s.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(s.t, condition)
	}
}

// annotations turns "expose=tcp" into svcbridge.io/expose: tcp. A key with a
// prefix of its own stays as it is.
func annotations(pairs []string) map[string]string {
	all := map[string]string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		if !strings.Contains(key, "/") {
			key = "svcbridge.io/" + key
		}
		all[key] = value
	}
	return all
}

func podsOf(app string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{"app": app}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Image: "app.invalid/app",
			Ports: []corev1.ContainerPort{
				{Name: "http", ContainerPort: lab.TargetPort}, {Name: "admin", ContainerPort: 9090},
			},
		}}},
	}
}

func (s *site) deployment(name string, pairs ...string) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations(pairs)}}
	d.Spec.Selector, d.Spec.Template = podsOf(name)
	lab.Must(s.east.Client.AppsV1().Deployments(s.ns).Create(s.t.Context(), d, metav1.CreateOptions{}))(s.t)
}

func (s *site) daemonSet(name string, pairs ...string) {
	d := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations(pairs)}}
	d.Spec.Selector, d.Spec.Template = podsOf(name)
	lab.Must(s.east.Client.AppsV1().DaemonSets(s.ns).Create(s.t.Context(), d, metav1.CreateOptions{}))(s.t)
}

// statefulSet also makes the governing Service, of the same name.
func (s *site) statefulSet(name string, pairs ...string) {
	s.east.CreateService(s.ns, name, lab.Headless, lab.WithSelector("app", name), lab.WithPorts())
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations(pairs)},
		Spec:       appsv1.StatefulSetSpec{ServiceName: name},
	}
	set.Spec.Selector, set.Spec.Template = podsOf(name)
	lab.Must(s.east.Client.AppsV1().StatefulSets(s.ns).Create(s.t.Context(), set, metav1.CreateOptions{}))(s.t)
}

func (s *site) pod(app string, ordinal int, ip string) {
	name := fmt.Sprint(app, "-", ordinal)
	s.east.CreatePod(lab.Pod{
		Namespace: s.ns, Name: name, IP: ip, Labels: map[string]string{"app": app}, Hostname: name, Subdomain: app,
	})
}

// patch changes a workload such as "deployments/web".
func (s *site) patch(workload, json string) {
	resource, name, _ := strings.Cut(workload, "/")
	lab.Check(s.t,
		s.east.Client.AppsV1().RESTClient().Patch(types.MergePatchType).Namespace(s.ns).Resource(resource).Name(name).
			Body([]byte(json)).Do(s.t.Context()).Error())
}

// annotate sets one annotation or, given "", removes it.
func (s *site) annotate(workload, key, value string) {
	text := "null"
	if value != "" {
		text = fmt.Sprintf("%q", value)
	}
	s.patch(workload, fmt.Sprintf(`{"metadata":{"annotations":{"svcbridge.io/%s":%s}}}`, key, text))
}

func (s *site) remove(workload string) {
	resource, name, _ := strings.Cut(workload, "/")
	lab.Check(s.t,
		s.east.Client.AppsV1().RESTClient().Delete().Namespace(s.ns).Resource(resource).Name(name).
			Do(s.t.Context()).Error())
}

// writeEntry edits the ConfigMap as a person would. An empty text removes the entry.
func (s *site) writeEntry(address, text string) {
	client := s.east.Client.CoreV1().ConfigMaps(s.ns)
	value := "null"
	if text != "" {
		value = fmt.Sprintf("%q", text)
	}
	lab.Check(s.t, retry.OnError(retry.DefaultRetry, apierrors.IsAlreadyExists, func() error {
		_, err := client.Patch(s.t.Context(), s.configMap, types.MergePatchType,
			fmt.Appendf(nil, `{"data":{%q:%s}}`, address, value), metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			_, err = client.Create(s.t.Context(),
				&corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Name: s.configMap}, Data: map[string]string{address: text},
				}, metav1.CreateOptions{})
		}
		return err
	}))
}

func (s *site) hasEntry(address, part string) func() error {
	return func() error {
		configMap, err := s.east.Client.CoreV1().ConfigMaps(s.ns).Get(s.t.Context(), s.configMap, metav1.GetOptions{})
		if err == nil && !strings.Contains(configMap.Data[address], part) {
			return fmt.Errorf("the entry %s is %q, want %s in it", address, configMap.Data[address], part)
		}
		return err
	}
}

func (s *site) hasNoConfigMap() error {
	configMap, err := s.east.Client.CoreV1().ConfigMaps(s.ns).Get(s.t.Context(), s.configMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("the ConfigMap is still there: %v", configMap.Data)
}

// hasServices is the condition that the namespace has exactly these Services.
func (s *site) hasServices(cluster *lab.TestCluster, want ...string) func() error {
	return func() error {
		list, err := cluster.Client.CoreV1().Services(s.ns).List(s.t.Context(), metav1.ListOptions{})
		var got []string
		for _, svc := range list.Items {
			got = append(got, svc.Name)
		}
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("%s has the Services %v, want %v", cluster.Name, got, want)
		}
		return err
	}
}

// routes is the condition that a Service's ports, joined to its slices as
// kube-proxy does it, lead exactly to these, such as "80>10.1.0.1:8080". A
// headless Service's have the hostname in front.
func (s *site) routes(cluster *lab.TestCluster, service string, want ...string) func() error {
	return cluster.HasService(s.ns, service, func(svc *corev1.Service) error {
		list, err := cluster.Cluster.Slices(s.t.Context(), s.ns, service)
		var got []string
		for _, slice := range list {
			for _, port := range slice.Ports {
				i := slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool {
					return p.Name == *port.Name && p.Protocol == *port.Protocol
				})
				for _, e := range slice.Endpoints {
					if i < 0 || !ptr.Deref(e.Conditions.Ready, true) {
						continue
					}
					route := fmt.Sprint(svc.Spec.Ports[i].Port, ">", e.Addresses[0], ":", *port.Port)
					if svc.Spec.ClusterIP == corev1.ClusterIPNone {
						route = ptr.Deref(e.Hostname, "") + " " + route
					}
					got = append(got, route)
				}
			}
		}
		slices.Sort(got)
		if err == nil && !slices.Equal(slices.Compact(got), want) {
			return fmt.Errorf("routes are %q, want %q", got, want)
		}
		return err
	})
}
