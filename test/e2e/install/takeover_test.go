package install

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestHelmTakesOverTheReleasedManifests(t *testing.T) {
	t.Parallel()
	c := lab.NewCluster(t, lab.ClusterOptions{APIServerArgs: []string{"--enable-priority-and-fairness=true"}})
	released := lab.RepoPath(t, "test/e2e/install/testdata/released.yaml")
	c.Kubectl("apply", "-f", released)
	c.Kubectl("create", "secret", "generic", "svcbridge-remotes", "-n", namespace, "--from-literal=east=kept")
	identities := func() string {
		return c.Kubectl("get", "-f", released, "-o=jsonpath={..uid} {..clusterIP}") + c.Kubectl("get",
			"secret/svcbridge-remotes", "-n", namespace, "-o=yaml")
	}
	before := identities()

	lab.Expect(t,
		rig.Helm(t, c.Kubeconfig, "install", "svcbridge", chart, "-n", namespace, "--take-ownership",
			"--server-side=false",
			"--set=clusterName=west,controllers={mirror,clusterset},flowSchema.enabled=true"), 0)
	if diff := cmp.Diff(before, identities()); diff != "" {
		t.Errorf("objects were replaced:\n%s", diff)
	}
	lab.Expect(t,
		rig.Helm(t, c.Kubeconfig, "upgrade", "svcbridge", chart, "-n", namespace, "--reuse-values",
			"--set=image.tag=next,replicaCount=3"), 0)
	checkPod(t, c, "the chart", []string{"--controllers=clusterset", "--cluster-name=west"})
	checkRights(t, c, "svcbridge", map[right]bool{{"list", "serviceexports.multicluster.x-k8s.io", "", ""}: true})
	lab.Expect(t, lab.Svcbridge(t, "check", "--deployment", "--kubeconfig", c.Kubeconfig), 1,
		"svcbridge/svcbridge has all", " /etc/svcbridge/remotes/east is not a valid kubeconfig")

	t.Log("renewals are in another priority level than writes")
	account := c.Account(namespace, "svcbridge")
	client := lab.Must(rest.HTTPClientFor(account.Config))(t)
	election := lab.Must(c.Client.FlowcontrolV1().PriorityLevelConfigurations().Get(t.Context(), "leader-election",
		metav1.GetOptions{}))(t)
	for path, want := range map[string]bool{
		"/apis/coordination.k8s.io/v1/namespaces/svcbridge/leases/svcbridge-default": true,
		"/apis/discovery.k8s.io/v1/namespaces/svcbridge/endpointslices/web":          false,
	} {
		lab.Eventually(t, func() error {
			response, err := client.Do(
				lab.Must(http.NewRequestWithContext(t.Context(), http.MethodPut, c.Config.Host+path, nil))(t))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if level := response.Header.Get(
				flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID); level == "" ||
				(level == string(election.UID)) != want {
				return fmt.Errorf("%s is in the level %q, and that for elections is %s", path, level, election.UID)
			}
			return nil
		})
	}
}
