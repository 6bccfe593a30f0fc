package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// installation is one of several in a cluster, which all read east under one reader's name.
type installation struct {
	fleet
	home, reader, namespace string
}

// newInstallations returns two in north.
func (f fleet) newInstallations() (first, second installation) {
	first = installation{f, "north", lab.UniqueName("reader"), lab.NewNamespace(f.cluster("north"))}
	second = first
	second.namespace = lab.NewNamespace(f.cluster("north"))
	return first, second
}

func (i installation) run(command string, args ...string) lab.Result {
	i.t.Helper()
	return i.svcbridge(append([]string{
		command, "--to-context=" + i.home, "--from-context=east", "--reader=" + i.reader, "-n=" + i.namespace,
	}, args...)...)
}

func (i installation) stored() *rest.Config { return i.login(i.home, i.namespace, "east") }

// unlinkInEveryWay unlinks twice while the cluster is down, as if it were gone, and while it is up.
func (i installation) unlinkInEveryWay(after func(way string)) {
	i.t.Helper()
	home := i.cluster(i.home)
	way := home.NewLink(nil)
	way.Refuse()
	down := i
	down.fleet, down.home = i.withContext("down", way.URL, "", home.Cluster), "down"
	for range 2 {
		lab.Expect(i.t, down.run("unlink"), 1)
		after("while its cluster is down")
		lab.Expect(i.t, i.run("unlink", "--to-context="), 0)
		after("without its context")
		lab.Expect(i.t, i.run("unlink"), 0)
		after("with both contexts")
	}
}

// hasToken reads east's Secrets, since its API server remembers a deleted token for 10 s.
func (i installation) hasToken(token string) bool {
	secrets := lab.Must(i.cluster("east").Client.CoreV1().Secrets(rig.Namespace).
		List(i.t.Context(), metav1.ListOptions{}))(i.t)
	return slices.ContainsFunc(secrets.Items, func(s corev1.Secret) bool { return string(s.Data["token"]) == token })
}

// inEast prints a field of all that link has made for the reader in east.
func (i installation) inEast(field string) string {
	return i.cluster("east").Kubectl("get", "-n", rig.Namespace, "secrets,serviceaccounts,clusterrolebindings",
		"-l=svcbridge.io/reader="+i.reader, "-o=jsonpath={.items[*]."+field+"}")
}

func (i installation) expectNothingLeft() {
	i.t.Helper()
	lab.Eventually(i.t, func() error {
		if left := i.inEast("metadata.name"); left != "" {
			return errors.New("east still has " + left)
		}
		return nil
	})
}

// repository is what `link --dry-run` prints, as a GitOps tool would hold it.
type repository struct {
	installation
	From, To []json.RawMessage
}

func (i installation) newRepository() repository {
	r := repository{installation: i}
	lab.Check(i.t, json.Unmarshal([]byte(lab.Expect(i.t, i.run("link", "--dry-run", "-o=json"), 0).Stdout), &r))
	// Applying the namespace and the role would change what other tests compare, so another link makes them.
	r.From = slices.DeleteFunc(r.From, func(obj json.RawMessage) bool {
		var kind metav1.TypeMeta
		lab.Check(i.t, json.Unmarshal(obj, &kind))
		return kind.Kind == "Namespace" || kind.Kind == "ClusterRole"
	})
	other, _ := i.newInstallations()
	lab.Expect(i.t, other.run("link"), 0)
	return r
}

// applyToEast returns the content of the token's Secret, which is the last object.
func (r repository) applyToEast() (token string) {
	r.t.Helper()
	r.cluster("east").ApplyYAML(string(lab.Must(json.Marshal(
		map[string]any{"apiVersion": "v1", "kind": "List", "items": r.From}))(r.t)))
	var secret corev1.Secret
	lab.Check(r.t, json.Unmarshal(r.From[len(r.From)-1], &secret))
	lab.Eventually(r.t, func() error {
		if token = string(r.secret("east", secret.Namespace, secret.Name)["token"]); token == "" {
			return errors.New("there is no token yet")
		}
		return nil
	})
	return token
}

// link applies the objects of both clusters, and returns the daemon's login.
func (r repository) link() *rest.Config {
	r.t.Helper()
	r.cluster(r.home).ApplyYAML(strings.Replace(string(r.To[0]), "REPLACE_WITH_TOKEN", r.applyToEast(), 1))
	lab.Eventually(r.t, func() error { return list(r.stored(), "services") })
	return r.stored()
}

func testUnlinkLeavesAnotherInstallationsToken(f fleet) {
	for _, firstIsInGit := range []bool{false, true} {
		first, second := f.newInstallations()
		if firstIsInGit {
			first.newRepository().link()
		} else {
			lab.Expect(f.t, first.run("link"), 0)
		}
		lab.Expect(f.t, second.run("link"), 0)
		kept, revoked := first.stored(), second.stored()
		second.unlinkInEveryWay(func(way string) {
			if !first.hasToken(kept.BearerToken) || second.hasToken(revoked.BearerToken) {
				f.t.Fatalf("after the second has unlinked %s, east has %s", way, first.inEast("metadata.name"))
			}
		})
		lab.Check(f.t, list(kept, "services"))
		lab.Expect(f.t, first.run("unlink"), 0)
		first.expectNothingLeft()
	}
}

// kubeadm gives the contexts of all clusters one name.
func testUnlinkLeavesTheTokenOfAClusterOfTheSameName(f fleet) {
	first, second := f.newInstallations()
	second.home, second.namespace = "west", first.namespace
	f.cluster("west").CreateNamespace(first.namespace)
	lab.Expect(f.t, first.run("link"), 0)
	lab.Expect(f.t, second.run("link"), 0)
	way := f.cluster("west").NewLink(nil)
	way.Refuse()
	down := second
	down.fleet, down.home = f.withContext("down", way.URL, "", f.clusters["west"]), "down"

	lab.Expect(f.t, second.run("unlink", "--to-context="), 1)
	for range 2 {
		lab.Expect(f.t, down.run("unlink"), 1)
		if !first.hasToken(first.stored().BearerToken) || second.hasToken(second.stored().BearerToken) {
			f.t.Fatalf("east has %s", first.inEast("metadata.name"))
		}
	}
}

// linkProjected fails, since east trusts no other cluster's tokens. It binds the daemon's user all the same.
func (i installation) linkProjected() (output string) {
	i.t.Helper()
	i.helm(i.home, "install", "svcbridge", "manifests/chart", "-n", i.namespace,
		"--set=instance="+i.namespace+",namespaced=true,replicaCount=0,remotes.projected={east}")
	return lab.Expect(i.t, i.run("link", "--projected", "--nodes"), 1, "--authentication-config").Stdout
}

func (i installation) subject() string { return "system:serviceaccount:" + i.namespace + ":svcbridge" }

func testEachInstallationHasItsOwnProjectedBindings(f fleet) {
	first, second := f.newInstallations()
	expectBindings := func(when string, ofFirst, ofSecond int) {
		users := first.inEast("subjects[*].name")
		if strings.Count(users, first.subject()) != ofFirst || strings.Count(users, second.subject()) != ofSecond {
			f.t.Fatalf("%s, east has bindings for %s", when, users)
		}
	}
	first.linkProjected()
	entry := second.linkProjected()
	expectBindings("after both have linked", 2, 2)
	if !strings.Contains(entry, first.subject()) || !strings.Contains(entry, second.subject()) {
		f.t.Errorf("the issuer's only entry would lock one installation out:\n%s", entry)
	}
	second.unlinkInEveryWay(func(way string) { expectBindings("after the second has unlinked "+way, 2, 0) })
}

func testUnlinkAfterAFailedProjectedLink(f fleet) {
	i, _ := f.newInstallations()
	lab.Expect(f.t, i.run("link"), 0)
	i.linkProjected()
	lab.Expect(f.t, i.run("unlink"), 0)
	if left := i.inEast("metadata.name"); left != "" {
		f.t.Errorf("east still has %s", left)
	}
}

func testGitDoesNotRestoreARotatedToken(f fleet) {
	i, _ := f.newInstallations()
	git := i.newRepository()
	old := git.link()
	lab.Expect(f.t, i.run("link", "--rotate"), 0, "updated", "revoked")
	if git.applyToEast() == old.BearerToken {
		f.t.Fatal("the revoked token is back")
	}
	lab.Eventually(f.t, fails(old, "services", apierrors.IsUnauthorized))
	lab.Check(f.t, list(i.stored(), "services"))
	lab.Expect(f.t, i.run("link"), 0, "unchanged")
	lab.Expect(f.t, i.run("unlink"), 0)
	i.expectNothingLeft()
}

// releasedToken is how the dry run of format 2 printed a token, for the account that all installations share.
const releasedToken = `{"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token",
"metadata": {"namespace": "svcbridge", "name": "svcbridge-reader-%[1]s-token",
  "labels": {"svcbridge.io/reader": "%[1]s", "svcbridge.io/remote": "east"},
  "annotations": {"kubernetes.io/service-account.name": "svcbridge-reader-%[1]s"}}}`

func testGitDoesNotRestoreATokenWhoseAccountStays(f fleet) {
	first, second := f.newInstallations()
	lab.Expect(f.t, first.run("link"), 0)
	git := second.newRepository()
	git.From = []json.RawMessage{fmt.Appendf(nil, releasedToken, first.reader)}
	old := git.link()
	lab.Expect(f.t, second.run("unlink"), 0)
	if git.applyToEast() == old.BearerToken {
		f.t.Fatal("the revoked token is back")
	}
	lab.Eventually(f.t, fails(old, "services", apierrors.IsUnauthorized))
	lab.Check(f.t, list(first.stored(), "services"))
	lab.Expect(f.t, first.run("unlink"), 0)
	first.expectNothingLeft()
}

func testAStoredAddressStays(f fleet) {
	t, east := f.t, f.cluster("east")
	i, _ := f.newInstallations()
	forPods, tunnel := east.NewLink(nil), east.NewLink(nil)
	expectAddress := func(server, name string, hasProxy bool) {
		t.Helper()
		if got := i.stored(); got.Host != server || got.ServerName != name || (got.Proxy != nil) != hasProxy {
			t.Fatalf("got %s with the name %q, and a proxy: %t", got.Host, got.ServerName, got.Proxy != nil)
		}
	}
	lab.Expect(t, i.run("link", "--server", forPods.URL, "--tls-server-name=localhost"), 0, "added")
	lab.Expect(t, i.run("link", "--nodes"), 0)
	expectAddress(forPods.URL, "localhost", false)

	t.Log("also if only pods reach it, and the caller comes through a tunnel")
	forPods.Refuse()
	tunnelled := i
	tunnelled.fleet = f.withContext("tunnel", tunnel.URL, "", east.Cluster)
	lab.Expect(t, tunnelled.run("link", "--from-context=tunnel", "--name=east"), 0, "unchanged")

	t.Log("a flag changes only its own part, and an empty one goes back to the default")
	lab.Expect(t, i.run("link", "--proxy-url=http://127.0.0.1:1"), 0, "updated")
	expectAddress(forPods.URL, "localhost", true)
	lab.Expect(t, i.run("link", "--server="), 0, "updated")
	expectAddress(east.Config.Host, "localhost", true)
	lab.Expect(t, i.run("link", "--proxy-url=", "--tls-server-name="), 0, "updated")
	expectAddress(east.Config.Host, "", false)

	t.Log("the address of another cluster doesn't stay")
	lab.Expect(t, i.run("link", "--from-context=west", "--name=east"), 0, "updated")
	expectAddress(f.clusters["west"].Config.Host, "", false)
	lab.Check(t, list(i.stored(), "services"))
}
