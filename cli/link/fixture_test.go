package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	fakedynamic "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	fakeappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1/fake"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	fakecorev1 "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	typeddiscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	fakediscoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1/fake"
	"k8s.io/client-go/rest"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/test/lab"
)

const adminToken = "the-admins"

var (
	remotesSecret   = cache.NewObjectName("svcbridge", "svcbridge-remotes")
	secretsResource = corev1.SchemeGroupVersion.WithResource("secrets")
)

// fakeClientset has only the API groups that link uses.
type fakeClientset struct {
	kube.Clientset
	fake *k8stesting.Fake
}

func (c fakeClientset) CoreV1() typedcorev1.CoreV1Interface {
	return &fakecorev1.FakeCoreV1{Fake: c.fake}
}

func (c fakeClientset) AppsV1() typedappsv1.AppsV1Interface {
	return &fakeappsv1.FakeAppsV1{Fake: c.fake}
}

func (c fakeClientset) DiscoveryV1() typeddiscoveryv1.DiscoveryV1Interface {
	return &fakediscoveryv1.FakeDiscoveryV1{Fake: c.fake}
}

// fakeCluster is an API server in memory that issues tokens and checks them.
type fakeCluster struct {
	name string
	// refuse, if set, can make any request fail. token is the caller's.
	refuse func(token string, action k8stesting.Action) error

	mu    sync.Mutex
	typed k8stesting.ObjectTracker
	// applied has what the dynamic client has made, under keys such as "clusterroles/svcbridge-reader".
	applied map[string]*unstructured.Unstructured
	serial  int
	// changes counts the requests that have changed something.
	changes int
}

func (c *fakeCluster) host() string { return "https://" + c.name + ".example" }

// as returns a reactor that serves the holder of a token.
func (c *fakeCluster) as(token string, serve func(k8stesting.Action) (runtime.Object, error)) k8stesting.ReactionFunc {
	return func(action k8stesting.Action) (bool, runtime.Object, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if token != adminToken && !c.accepts(token) {
			return true, nil, apierrors.NewUnauthorized("the token is unknown")
		}
		if c.refuse != nil {
			if err := c.refuse(token, action); err != nil {
				return true, nil, err
			}
		}
		if deletion, ok := action.(k8stesting.DeleteAction); ok && len(deletion.GetDeleteOptions().DryRun) > 0 {
			action = k8stesting.NewGetAction(action.GetResource(), action.GetNamespace(), deletion.GetName())
		}
		obj, err := serve(action)
		return true, obj, err
	}
}

// accepts reports whether a token is that of an account which exists and is bound to the reader's role.
func (c *fakeCluster) accepts(token string) bool {
	return slices.ContainsFunc(c.tokens(), func(secret corev1.Secret) bool {
		account := secret.Annotations[corev1.ServiceAccountNameKey]
		return tokenIn(&secret) == token &&
			c.applied["serviceaccounts/"+account] != nil && c.applied["clusterrolebindings/"+account] != nil
	})
}

func (c *fakeCluster) tokens() []corev1.Secret {
	list, _ := c.typed.List(secretsResource, corev1.SchemeGroupVersion.WithKind("Secret"), accountNamespace)
	return slices.DeleteFunc(list.(*corev1.SecretList).Items, func(secret corev1.Secret) bool {
		return secret.Type != corev1.SecretTypeServiceAccountToken
	})
}

func (c *fakeCluster) serveTyped(action k8stesting.Action) (runtime.Object, error) {
	if create, ok := action.(k8stesting.CreateActionImpl); ok {
		c.serial++
		secret := create.Object.(*corev1.Secret)
		secret.UID = types.UID(fmt.Sprint("uid-", c.serial))
		if secret.Type == corev1.SecretTypeServiceAccountToken {
			secret.Name = fmt.Sprint(secret.GenerateName, c.serial)
			secret.Data = map[string][]byte{corev1.ServiceAccountTokenKey: fmt.Append(nil, c.name, "-", c.serial)}
		}
	}
	_, obj, err := k8stesting.ObjectReaction(c.typed)(action)
	if err == nil && action.GetVerb() != "get" && action.GetVerb() != "list" {
		c.changes++
	}
	return obj, err
}

// serveDynamic stands in for client-go's tracker, which can't create an object by applying it.
func (c *fakeCluster) serveDynamic(action k8stesting.Action) (runtime.Object, error) {
	resource := action.GetResource().GroupResource()
	if list, ok := action.(k8stesting.ListAction); ok {
		found := &unstructured.UnstructuredList{}
		for key, obj := range c.applied {
			if strings.HasPrefix(key, resource.Resource+"/") &&
				list.GetListRestrictions().Labels.Matches(labels.Set(obj.GetLabels())) {
				found.Items = append(found.Items, *obj)
			}
		}
		return found, nil
	}
	named, ok := action.(interface{ GetName() string })
	if !ok { // Only the namespace is created, and each cluster has it already.
		return nil, apierrors.NewAlreadyExists(resource, accountNamespace)
	}
	key := resource.Resource + "/" + named.GetName()
	old := c.applied[key]
	if patch, ok := action.(k8stesting.PatchAction); ok {
		obj := &unstructured.Unstructured{}
		if err := json.Unmarshal(patch.GetPatch(), obj); err != nil {
			return nil, err
		}
		if !equality.Semantic.DeepEqual(old, obj) {
			c.applied[key] = obj
			c.changes++
		}
		return obj, nil
	}
	if old == nil {
		return nil, apierrors.NewNotFound(resource, named.GetName())
	}
	if action.GetVerb() == "delete" {
		delete(c.applied, key)
		c.changes++
	}
	return old, nil
}

// fleet is the clusters west, east and north, on a fake clock.
type fleet struct {
	t        *testing.T
	clusters map[string]*fakeCluster
}

func withFleet(t *testing.T, test func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{t: t, clusters: map[string]*fakeCluster{}}
		for _, name := range []string{"west", "east", "north"} {
			typed := k8stesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())
			identity := lab.Service(metav1.NamespaceDefault, "kubernetes")
			identity.UID = types.UID(name)
			lab.Check(t, typed.Add(identity))
			lab.Check(t, typed.Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: remotesSecret.Namespace}}))
			f.clusters[name] = &fakeCluster{name: name, typed: typed, applied: map[string]*unstructured.Unstructured{}}
		}
		test(f)
	})
}

func (f *fleet) dial(config *rest.Config) (*kube.Client, dynamic.Interface, error) {
	for _, c := range f.clusters {
		if c.host() == config.Host {
			typed, objects := &k8stesting.Fake{}, fakedynamic.NewSimpleDynamicClient(scheme.Scheme)
			typed.AddReactor("*", "*", c.as(config.BearerToken, c.serveTyped))
			objects.PrependReactor("*", "*", c.as(config.BearerToken, c.serveDynamic))
			return &kube.Client{Clientset: fakeClientset{fake: typed}, Config: config}, objects, nil
		}
	}
	return nil, nil, errors.New("no cluster is at " + config.Host)
}

// links returns one command's links, which are given as in "west reads east".
func (f *fleet) links(pairs ...string) *Links {
	ends := map[string]*Cluster{}
	for name, c := range f.clusters {
		ends[name] = &Cluster{Name: name, Context: name, Config: &rest.Config{Host: c.host(), BearerToken: adminToken}}
	}
	links := &Links{
		Options: Options{
			Secret: remotesSecret, Timeout: time.Second, RevokeTimeout: 2 * QuietPeriod, OnWait: func() {},
			dialer: f.dial,
		},
	}
	for _, pair := range pairs {
		to, from, _ := strings.Cut(pair, " reads ")
		links.Pairs = append(links.Pairs, Pair{To: ends[to], From: ends[from]})
	}
	return links
}

// expect wants each link's change, and an error for exactly those that have failed.
func (f *fleet) expect(report Report, want ...Change) Report {
	f.t.Helper()
	if !slices.EqualFunc(report.Links, want, func(got Result, want Change) bool {
		return got.Change == want && (got.Error != "") == (want == Failed)
	}) {
		f.t.Fatalf("got %+v, want %v", report.Links, want)
	}
	return report
}

// expectObjects wants exactly these accounts, roles and bindings in a cluster, and that many tokens.
func (f *fleet) expectObjects(cluster string, tokens int, want ...string) {
	f.t.Helper()
	c := f.clusters[cluster]
	got := slices.Sorted(maps.Keys(c.applied))
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) || len(c.tokens()) != tokens {
		f.t.Fatalf("%s has %q and %d tokens, want %q and %d", cluster, got, len(c.tokens()), want, tokens)
	}
}

// expectNoChange fails the test if any cluster is changed while during runs.
func (f *fleet) expectNoChange(during func()) {
	f.t.Helper()
	for _, c := range f.clusters {
		c.changes = 0
	}
	during()
	for _, c := range f.clusters {
		if c.changes > 0 {
			f.t.Errorf("%s was changed %d times", c.name, c.changes)
		}
	}
}

// stored returns what a reader's daemon would connect to a remote with, or nil.
func (f *fleet) stored(reader, remote string) *rest.Config {
	f.t.Helper()
	obj, err := f.clusters[reader].typed.Get(secretsResource, remotesSecret.Namespace, remotesSecret.Name)
	if err != nil || obj.(*corev1.Secret).Data[remote] == nil {
		return nil
	}
	return lab.Must(clientcmd.RESTConfigFromKubeConfig(obj.(*corev1.Secret).Data[remote]))(f.t)
}

// workingToken returns a link's stored token, and ends the test unless the remote accepts it.
func (f *fleet) workingToken(reader, remote string) string {
	f.t.Helper()
	config, c := f.stored(reader, remote), f.clusters[remote]
	if config == nil || config.Host != c.host() || !c.accepts(config.BearerToken) {
		f.t.Fatalf("%s can't read %s with %v", reader, remote, config)
	}
	return config.BearerToken
}
