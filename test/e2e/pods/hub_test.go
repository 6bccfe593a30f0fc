package pods

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// No other cluster can connect to the API server of west or east. North's stays open, since the hub gets the
// keys of north's tokens there. The hub has no node, so it can run no pod.
func TestMembersBehindFirewallsShareServicesThroughAHub(t *testing.T) {
	f := newHubFleet(t)
	ctx, west, east, north := t.Context(), f.Cluster("west"), f.Cluster("east"), f.Cluster("north")
	catalog := []lab.ServiceEdit{
		lab.WithLabel("svcbridge.io/global", "true"), lab.WithAnnotation("svcbridge.io/failover", "east,north"),
	}
	lab.Check(t, errors.Join(
		east.Serve(ctx, shop, "web", lab.WithLabel("svcbridge.io/export", "true")),
		east.Serve(ctx, shop, "catalog", catalog...), north.Serve(ctx, shop, "catalog", catalog...)))

	t.Log("a pod in west reaches east's API server, until a firewall keeps it out")
	knocker := lab.Must(west.StartClient(ctx, shop, strings.TrimPrefix(east.Server(), "https://")))(t)
	// That is how an API server answers plain HTTP.
	lab.Eventually(t, func() error { return allFailWith(lab.Must(knocker.Next(ctx, 1))(t), "400 Bad Request") })
	lab.Must(east.CloseAPIServer(ctx))(t)
	lab.Must(west.CloseAPIServer(ctx))(t)
	closed := time.Now()

	t.Log("west and east join, and a pod in west calls east's Service")
	pair := []string{"west", "east"}
	lab.Check(t, f.Each(func(c *lab.FleetCluster) error {
		if c == north {
			return nil
		}
		return f.InstallChart(ctx, c.Name)
	}))
	mirrored := lab.Must(west.StartClient(ctx, shop, "web-east"))(t)
	merged := lab.Must(west.StartClient(ctx, shop, "catalog-global"))(t)
	began := time.Now()
	lab.Must(f.Svcbridge(ctx, "hub", "join", "--hub-context=hub", "--contexts=west,east"))(t)
	lab.Eventually(t, west.For(t).HasService(shop, "web-east"))
	t.Logf("the mirror was there %.1f s after the join began", time.Since(began).Seconds())
	f.await(mirrored.IsAnsweredBy("east"), merged.IsAnsweredBy("east"), f.westReads(true, "hub", "east"))
	knocks := lab.Must(knocker.Since(ctx, closed))(t)
	t.Logf("to east's API server, %v", knocks)
	lab.Check(t, allFailWith(knocks, "Timeout"))
	lab.Check(t, knocker.Stop(ctx))

	t.Log("north joins from Git, with no Secret and no change to the others")
	began, before := time.Now(), f.installations(pair)
	f.joinFromGit(north)
	f.await(f.westReads(true, "north"), north.For(t).HasService(shop, "web-east"))
	if secrets := north.For(t).Kubectl("get", "secrets", "--all-namespaces", "--output=name"); secrets != "" {
		t.Errorf("north has Secrets:\n%s", secrets)
	}
	if now := f.installations(pair); now != before {
		t.Errorf("the installations of west and east were\n%sand are\n%s", before, now)
	}
	f.expectNoFailure("north's join", began, mirrored, merged)

	t.Log("an outage of the hub is not taken for the death of east")
	began = time.Now()
	repair := lab.Must(f.Cluster("hub").LoseAPIServer(ctx))(t)
	f.await(f.westReads(false, "hub", "east", "north"))
	// By its end, west has had no heartbeat for longer than a stopped publisher is allowed.
	stays := merged.IsAnsweredBy("east")
	f.await(stays)
	lab.Consistently(t, max(time.Until(began.Add(hub.Silence+2*hub.HeartbeatPeriod)), time.Second), stays)
	lab.Check(t, repair(ctx))
	f.await(f.westReads(true, "hub", "east", "north"))
	f.expectNoFailure("the hub's outage", began, mirrored, merged)
	if answers := lab.Must(merged.Since(ctx, began))(t).Answers(); answers["north"] > 0 {
		t.Errorf("the hub's outage has moved requests: %v", answers)
	}

	t.Log("a drain on the hub moves the merged Service's traffic, and its end brings that back")
	began = time.Now()
	drain := []string{"drain", "--hub-context=hub", "--source=east", "--readers=west"}
	lab.Must(f.Svcbridge(ctx, drain...))(t)
	f.await(merged.IsAnsweredBy("north"))
	lab.Must(f.Svcbridge(ctx, append(drain, "--undo")...))(t)
	f.await(merged.IsAnsweredBy("east"), f.westHasPathTo("east"))
	f.expectNoFailure("the drain and its end", began, mirrored, merged)

	t.Log("east dies, and the path check moves the traffic")
	began = time.Now()
	lab.Must(east.Kill(ctx))(t)
	f.await(merged.IsAnsweredBy("north"))
	t.Logf("east's death: to %s, %v", merged.Host, lab.Must(merged.Since(ctx, began))(t))
	// The drain needs nothing of the dead cluster.
	lab.Must(f.Svcbridge(ctx, drain...))(t)
	lab.Check(t, west.For(t).HasService(shop, "web-east")())
}

// allFailWith returns nil if there are requests, and the failure of each contains a text.
func allFailWith(requests lab.PodRequests, text string) error {
	if len(requests) == 0 {
		return errors.New("no request was made")
	}
	for _, request := range requests {
		if !strings.Contains(request.Failure, text) {
			return fmt.Errorf("want only failures with %q, and got %+v", text, request)
		}
	}
	return nil
}

// A hubFleet is west, east and north, and a control plane for their hub.
type hubFleet struct {
	rig.Fleet
	t *testing.T
	// authentication is the file of the hub's --authentication-config.
	authentication string
}

func newHubFleet(t *testing.T) hubFleet {
	needPods(t)
	f := hubFleet{t: t, authentication: filepath.Join(t.TempDir(), "authentication.yaml")}
	rig.TrustIssuers(t, f.authentication, "hub")
	f.Fleet = rig.NewFleet(t, lab.FleetOptions{
		Names: []string{"west", "east", "north"}, WithoutNode: []string{"hub"},
		Configure: func(o *lab.ClusterOptions) {
			o.Issuer = rig.GuideIssuer(o.Name)
			if o.Name == "hub" {
				o.APIServerArgs = append(o.APIServerArgs, "--authentication-config="+f.authentication)
			}
		},
	})
	t.Cleanup(func() {
		for i := 0; t.Failed() && i < len(f.Clusters); i++ {
			t.Log(f.Logs(f.Clusters[i].Name))
		}
	})
	return f
}

// joinFromGit applies only what the chart renders, on the hub and in the member.
func (f hubFleet) joinFromGit(member *lab.FleetCluster) {
	t, server := f.t, f.Cluster("hub")
	rig.TrustIssuers(t, f.authentication, server.Name, rig.Member{Cluster: member.Cluster, Server: member.Server()})
	user := "svcbridge:" + member.Name + ":system:serviceaccount:svcbridge:svcbridge"
	onHub := rig.Object{
		"daemon": rig.Object{"enabled": false},
		"hub": rig.Object{"createNamespace": false, "members": []rig.Object{
			{"name": member.Name, "identities": []rig.Object{{"kind": "User", "name": user}}},
		}},
	}
	server.For(t).ApplyYAML(rig.Render(t, rig.YAML(t, onHub), server.Name))

	inMember := rig.Object{
		"controllers": []string{"mirror", "clusterset"},
		"config": rig.Object{"remotes": []rig.Object{{
			"name": server.Name, "kind": "hub", "server": server.Server(), "auth": "projected",
			"ca": base64.StdEncoding.EncodeToString(server.Config.CAData),
		}}},
	}
	lab.Check(t, member.CreateNamespace(t.Context(), rig.Namespace))
	member.For(t).ApplyYAML(rig.Render(t, rig.YAML(t, inMember), member.Name))
}

// installations describes the daemons' pods with their restarts, and all that configures them.
func (f hubFleet) installations(names []string) (text string) {
	for _, name := range names {
		c := f.Cluster(name).For(f.t)
		text += c.Kubectl("get", "pods", "--namespace="+rig.Namespace,
			"--output=jsonpath={.items[*].metadata.name} {..restartCount}") + "\n"
		text += c.Kubectl("get", "secrets,configmaps", "--namespace="+rig.Namespace,
			"--output=jsonpath={.items[*].metadata.name} {.items[*].metadata.resourceVersion}") + "\n"
	}
	return text
}

func (f hubFleet) await(conditions ...func() error) {
	f.t.Helper()
	for _, condition := range conditions {
		lab.Eventually(f.t, condition)
	}
}

func (f hubFleet) westReads(healthy bool, sources ...string) func() error {
	return func() error { return f.CheckSources(f.t.Context(), "west", healthy, sources...) }
}

// westHasPathTo is the condition that a path has answered, since only then does its loss count.
func (f hubFleet) westHasPathTo(source string) func() error {
	return func() error {
		metrics, err := f.Metrics(f.t.Context(), "west")
		if err != nil {
			return err
		}
		return metrics.Check(1, "svcbridge_path_up", "source="+source)
	}
}

func (f hubFleet) expectNoFailure(during string, began time.Time, clients ...*lab.PodClient) {
	f.t.Helper()
	for _, client := range clients {
		requests := lab.Must(client.Since(f.t.Context(), began))(f.t)
		f.t.Logf("%s, %.0f s: to %s, %v; the answers: %v",
			during, time.Since(began).Seconds(), client.Host, requests, requests.Answers())
		if err := requests.Err(); err != nil {
			f.t.Errorf("%s: %v", during, err)
		}
	}
}
