package ops

import (
	"encoding/base64"
	"encoding/json"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// This test links the other way round, since it removes the remote's role and
// all others need east's.
func TestLink(t *testing.T) {
	t.Parallel()
	to, from := sharedEast.For(t), sharedWest.For(t)
	from.Kubectl("delete", "-n", rig.Namespace, "secret/svcbridge-reader-token", "serviceaccount/svcbridge-reader",
		"clusterrole/svcbridge-reader", "clusterrolebinding/svcbridge-reader", "--ignore-not-found")
	s := newSiteIn(t, to, from)
	link := func(args ...string) lab.Result {
		return lab.RunSvcbridge(t, lab.Command{
			Args: append([]string{"link", "--to-context", "east", "--from-context", "west"}, args...),
			Env:  []string{"KUBECONFIG=" + to.Kubeconfig + string(os.PathListSeparator) + from.Kubeconfig},
		})
	}
	secrets := to.Client.CoreV1().Secrets(rig.Namespace)
	stored := func() *corev1.Secret {
		return lab.Must(secrets.Get(t.Context(), "svcbridge-remotes", metav1.GetOptions{}))(t)
	}

	t.Log("mistakes and a dry run write nothing")
	expect(t, link("--name", "Not_A_Name"), 2, "--name")
	expect(t, link("--from-context", "east", "--dry-run"), 2, "name different clusters")
	expect(t, link("--name", "consul"), 2, "--name")
	expect(t, link("--server", "http://127.0.0.1:1"), 2, "--server")
	expect(t, link("--from-context", "north"), 2, "--from-context", "east, west")
	expect(t, link("--from-context", "east"), 1, "same cluster")
	expect(t, link("-n", "typo"), 1, `no namespace "typo"`)
	manifest := expect(t, link("--dry-run"), 0, "kind: ClusterRoleBinding", "name: svcbridge-remotes",
		from.Config.Host).Stdout
	lacks(t, manifest, from.Config.BearerToken)
	lacks(t, from.Kubectl("get", "serviceaccounts", "-n", rig.Namespace), "svcbridge-reader")
	lacks(t, to.Kubectl("get", "secrets", "-n", rig.Namespace), "svcbridge-remotes")
	from.Kubectl("apply", "--dry-run=server", "-f", write(t, manifest))

	t.Log("the account reads, can't write, and doesn't expire")
	result := expect(t, link(), 0, "added", "loopback")
	first := stored()
	config := lab.Must(clientcmd.RESTConfigFromKubeConfig(first.Data["west"]))(t)
	lacks(t, result.Stdout+result.Stderr, config.BearerToken)
	lacks(t,
		string(lab.Must(base64.RawURLEncoding.DecodeString(strings.Split(config.BearerToken, ".")[1]))(t)), `"exp"`)
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Services(s.ns).
		Create(t.Context(), lab.Service(s.ns, "no"), metav1.CreateOptions{})
	if !apierrors.IsForbidden(err) {
		t.Errorf("a write with the new account: %v", err)
	}

	t.Log("a repeat changes nothing, and another name leaves the first alone")
	expect(t, link(), 0, "unchanged")
	if stored().ResourceVersion != first.ResourceVersion {
		t.Error("the repeat wrote the Secret")
	}
	detour := from.NewLink(nil)
	var made struct{ Name, Server, Change string }
	lab.Check(t,
		json.Unmarshal([]byte(expect(t, link("--name", "far", "--server", detour.URL, "-o", "json"), 0).Stdout), &made))
	if made.Name != "far" || made.Server != detour.URL || made.Change != "added" ||
		string(stored().Data["west"]) != string(first.Data["west"]) {
		t.Errorf("got %+v", made)
	}
	expect(t, link("--name", "far", "--server", to.Config.Host), 1, "doesn't work", "--server")
	lab.Check(t, contains(string(stored().Data["far"]), detour.URL))

	t.Log("a context that relies on the system's authorities still does with --server")
	public := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(lab.Must(url.Parse(from.Config.Host))(t)) },
		Transport: lab.Must(rest.TransportFor(rest.AnonymousClientConfig(from.Config)))(t),
	})
	defer public.Close()
	trusting := write(t, "")
	lab.Check(t,
		lab.WriteKubeconfig(trusting, "west", "", &rest.Config{Host: public.URL, BearerToken: from.Config.BearerToken}))
	authorities := write(t, string(lab.Must(cert.EncodeCertificates(public.Certificate()))(t)))
	expect(t, lab.RunSvcbridge(t, lab.Command{
		Args: []string{"link", "--to-context=east", "--from-context=west", "--name=public", "--server=" + public.URL},
		Env: []string{
			"KUBECONFIG=" + to.Kubeconfig + string(os.PathListSeparator) + trusting, "SSL_CERT_FILE=" + authorities,
		},
	}), 0, "added")

	t.Log("a daemon mirrors with the Secret")
	s.export("web", "10.1.0.1")
	s.mount(files{"west": string(stored().Data["west"]), "far": string(stored().Data["far"])})
	s.start()
	lab.Eventually(t, to.HasAddresses(s.ns, "web-west", "10.1.0.1"))
	lab.Eventually(t, to.HasAddresses(s.ns, "web-far", "10.1.0.1"))

	t.Log("after a revocation, a repeat brings a new token")
	from.Kubectl("delete", "-n", rig.Namespace, "secrets,serviceaccounts", "-l", "svcbridge.io/reader=east")
	expect(t, link(), 0, "updated")
	lacks(t, string(stored().Data["west"]), config.BearerToken)
}
