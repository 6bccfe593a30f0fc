package pods

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// West has the chart, and east the default kustomization. Each calls the other's Service all the time.
func TestInstallHandOverAndUpgrade(t *testing.T) {
	f := newFleet(t, "west", "east")
	ctx := t.Context()
	west, east := f.Cluster("west").For(t), f.Cluster("east").For(t)

	t.Log("the pods meet the Pod Security level restricted, which the kustomization sets itself")
	west.CreateNamespace(rig.Namespace)
	west.Kubectl("label", "namespace", rig.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	east.ApplyKustomization("manifests")
	lab.Check(t, f.InstallChart(ctx, "west"))
	east.Kubectl("rollout", "status", "deployment/svcbridge", "--namespace="+rig.Namespace,
		"--timeout="+lab.Patience.String())

	t.Log("the running pods pick up a link, and traffic flows both ways")
	lab.Check(t, f.Link(ctx))
	export := lab.WithLabel("svcbridge.io/export", "true")
	lab.Check(t, f.Each(func(c *lab.FleetCluster) error { return c.Serve(ctx, shop, "web", export) }))
	remotes := map[string]string{"west": "east", "east": "west"}
	clients := map[string]*lab.PodClient{}
	for reader, remote := range remotes {
		clients[reader] = lab.Must(f.Cluster(reader).StartClient(ctx, shop, "web-"+remote))(t)
		lab.Eventually(t, clients[reader].IsAnsweredBy(remote))
	}
	began := time.Now()

	for reader, remote := range remotes {
		t.Logf("status finds the leader of %s", reader)
		lab.Eventually(t, statusShows(t, f, reader, "svcbridge dev,", "shop/web-"+remote))

		t.Logf("the standby of %s takes over, and writes", reader)
		leader := lab.Must(f.Leader(ctx, reader))(t)
		f.Cluster(reader).For(t).Kubectl("delete", "pod", leader, "--namespace="+rig.Namespace)
		lab.Check(t, f.Cluster(remote).Serve(ctx, shop, "cart", export))
		lab.Eventually(t, statusShows(t, f, reader, "shop/cart-"+remote))
		if next := lab.Must(f.Leader(ctx, reader))(t); next == leader {
			t.Errorf("%s still leads", leader)
		}
	}

	t.Log("helm upgrade brings another image, and its leader writes")
	const version = "v0.0.1-next"
	image := lab.Must(rig.BuildImage(ctx, strings.Replace(rig.Image, ":dev", ":"+version, 1)))(t)
	if user := `"User":"65532:65532"`; !bytes.Contains(image, []byte(user)) {
		t.Errorf("the image's configuration lacks %s", user)
	}
	lab.Check(t, f.LoadArchive(ctx, image))
	lab.Check(t, f.Helm(ctx, "upgrade", "west", "--reset-then-reuse-values", "--set=image.tag="+version))
	lab.Eventually(t, statusShows(t, f, "west", "svcbridge "+version+","))
	lab.Check(t, f.Cluster("east").Serve(ctx, shop, "search", export))
	lab.Eventually(t, lab.Must(f.Cluster("west").StartClient(ctx, shop, "search-east"))(t).IsAnsweredBy("east"))

	for reader, client := range clients {
		requests := lab.Must(client.Since(ctx, began))(t)
		t.Logf("in %s, %v", reader, requests)
		lab.Check(t, requests.Err())
		restarts := f.Cluster(reader).For(t).
			Kubectl("get", "pods", "--namespace="+rig.Namespace, "--output=jsonpath={..restartCount}")
		if restarts == "" || strings.Trim(restarts, "0 ") != "" {
			t.Errorf("the daemons of %s have the restart counts %q", reader, restarts)
		}
	}
}

// statusShows is the condition that `svcbridge status` finds no problem, and prints the texts.
func statusShows(t *testing.T, f rig.Fleet, cluster string, texts ...string) func() error {
	return func() error {
		output, err := f.Svcbridge(t.Context(), "status", "--context="+cluster, "--exit-code")
		if err != nil {
			return err
		}
		for _, text := range texts {
			if !strings.Contains(output, text) {
				return fmt.Errorf("the status of %s lacks %q:\n%s", cluster, text, output)
			}
		}
		return nil
	}
}
