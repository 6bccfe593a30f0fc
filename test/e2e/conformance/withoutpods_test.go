package conformance

import (
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// This part of the suite needs no root.
func TestSpecsThatNeedNoContainer(t *testing.T) {
	suite := tool(t, "suite")
	t.Parallel()
	west, east := startPair(t)
	playKubelet(t, west, 1)
	playKubelet(t, east, 2)
	runSuite(t, "17 Passed | 0 Failed | 0 Pending | 11 Skipped", lab.Command{
		Path: suite, Dir: t.TempDir(),
		Env: []string{"KUBECONFIG=" + west.Kubeconfig + string(filepath.ListSeparator) + east.Kubeconfig},
		// These specs run commands in containers. The last would pass just because its command fails.
		Args: []string{
			"-ginkgo.label-filter=!DNS && !Connectivity", "-ginkgo.skip=Connectivity to a service that is not exported",
		},
	})
}

// startPair starts two clusters with the CRDs, whose daemons read each other.
func startPair(t *testing.T) (west, east *lab.TestCluster) {
	controllers := append([]string{"deployment", "replicaset"}, lab.ServiceControllers...)
	clusters := lab.Must(lab.StartClusters(t.Context(),
		lab.ClusterOptions{Name: "west", Controllers: controllers}, lab.ClusterOptions{
			Name: "east", Controllers: controllers,
		}))(t)
	for _, cluster := range clusters {
		t.Cleanup(cluster.Stop)
	}
	for _, cluster := range clusters {
		lab.Check(t, rig.Install(t.Context(), cluster))
		lab.Check(t, rig.InstallMCS(t.Context(), cluster))
	}
	west, east = clusters[0].For(t), clusters[1].For(t)
	for home, remote := range map[*lab.TestCluster]*lab.TestCluster{west: east, east: west} {
		rig.New(t, home, "clusterset").Start("--controllers=clusterset", "--cluster-name="+home.Name,
			"--remote-kubeconfig="+remote.Name+"="+rig.Reader(remote).Kubeconfig)
	}
	return west, east
}

// playKubelet has each new Pod seem to run, at addresses that nothing dials.
func playKubelet(t *testing.T, cluster *lab.TestCluster, subnet int) {
	const node = "node" // it has no address
	lab.Check(t, cluster.CreateNode(t.Context(), node))
	pods := lab.Must(cluster.Client.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"}))(t)
	run := func(pod *corev1.Pod, host int) error {
		client := cluster.Client.CoreV1().Pods(pod.Namespace)
		binding := &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: node},
		}
		if err := client.Bind(t.Context(), binding, metav1.CreateOptions{}); err != nil {
			return err
		}
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			pod, err := client.Get(t.Context(), pod.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			ips := []corev1.PodIP{
				{IP: fmt.Sprintf("10.%d.0.%d", subnet, host)}, {IP: fmt.Sprintf("fd00:%d::%d", subnet, host)},
			}
			pod.Status.Phase, pod.Status.PodIP, pod.Status.PodIPs = corev1.PodRunning, ips[0].IP, ips
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			_, err = client.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
			return err
		})
	}
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		host := 0
		for event := range pods.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Added {
				host++
				if err := run(pod, host); err != nil { // a short spec may have ended already
					t.Logf("start the pod %s/%s: %v", pod.Namespace, pod.Name, err)
				}
			}
		}
	}()
}
