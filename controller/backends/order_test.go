package backends_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/backends"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/fakeapi"
	"github.com/svcbridge/svcbridge/test/fakeapi/daemon"
	"github.com/svcbridge/svcbridge/test/lab"
)

// settleTime outlasts the longest wait before a failed write is tried again.
const settleTime = 40 * time.Second

var (
	backendNames = []string{"a", "b", "c"}
	// There are few addresses, so they often move between backends, or are in several.
	pool = []string{"10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"}

	errInvalid  = apierrors.NewInvalid(schema.GroupKind{Kind: "EndpointSlice"}, "web", nil)
	errInternal = apierrors.NewInternalError(errors.New("it is broken"))
)

// kube-proxy may program any state between two writes, and then keeps it for a second or more. The
// backends here always have an endpoint, so each of those states must have one too.
func TestEachWriteLeavesAnEndpoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			c := newCluster(t)
			defer func() { c.daemon.Stop() }()
			for range rapid.IntRange(1, 20).Draw(t, "rounds") {
				c.playRound()
			}
			c.refuse("", nil, nil)
			daemon.Run(settleTime)
			c.checkSettled()
		})
	})
}

// cluster has the Service web with three backends, and checks web's slices before each request.
type cluster struct {
	t      *rapid.T
	server *fakeapi.Server
	daemon *daemon.Daemon
	// offered has the addresses of each backend, and weights its weight or "".
	offered map[string][]string
	weights map[string]string

	mu sync.Mutex
	// All writes with this verb fail. For the others, refused says in turn whether they do, and its last
	// entry holds for all later ones.
	verb    string
	refused []bool
	refusal error
	// states has each state of the slices so far, and gap is true if one had no usable endpoint.
	states []string
	gap    bool
}

func newCluster(t *rapid.T) *cluster {
	c := &cluster{t: t, server: fakeapi.New(), offered: map[string][]string{}, weights: map[string]string{}}
	c.check(c.server.Put(fakeapi.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
	for _, name := range backendNames {
		c.check(c.server.Put(fakeapi.Services, lab.Service("shop", name)))
		c.drawEndpoints(name)
	}
	c.drawWeights()
	c.server.Intercept = c.intercept
	c.start()
	daemon.Run(settleTime)
	c.mu.Lock()
	defer c.mu.Unlock()
	// There was no traffic to lose before the first slices were made.
	c.states, c.gap = nil, false
	return c
}

func (c *cluster) check(err error) {
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) start() {
	var err error
	c.daemon, err = daemon.Start(c.server, nil, []controller.Definition{backends.New()})
	c.check(err)
}

// playRound makes several changes, which meet in one plan if the daemon is stopped or refused meanwhile.
func (c *cluster) playRound() {
	restarts := rapid.Bool().Draw(c.t, "restart")
	if restarts {
		c.daemon.Stop()
	}
	refusal := errInternal
	if rapid.Bool().Draw(c.t, "by a policy") {
		refusal = errInvalid
	}
	c.refuse(rapid.SampledFrom([]string{"", "create", "update", "delete"}).Draw(c.t, "verb"),
		rapid.SliceOfN(rapid.Bool(), 0, 6).Draw(c.t, "refused"), refusal)
	for _, backend := range rapid.SliceOfN(rapid.SampledFrom(backendNames), 0, 3).Draw(c.t, "changed") {
		c.drawEndpoints(backend)
		daemon.Run(time.Millisecond)
	}
	if rapid.Bool().Draw(c.t, "new weights") {
		c.drawWeights()
	}
	if restarts {
		c.start()
	}
	daemon.Run(rapid.SampledFrom([]time.Duration{time.Second, settleTime}).Draw(c.t, "pause"))
	c.checkStates()
}

func (c *cluster) drawEndpoints(backend string) {
	c.offered[backend] = rapid.SliceOfNDistinct(rapid.SampledFrom(pool), 1, 2, rapid.ID).Draw(c.t, backend)
	slice := lab.Slice(lab.Service("shop", backend), backend, c.offered[backend]...)
	c.check(c.server.Replace(fakeapi.EndpointSlices, slice))
}

func (c *cluster) drawWeights() {
	alwaysServes := rapid.SampledFrom(backendNames).Draw(c.t, "may serve")
	var entries []string
	for _, backend := range backendNames {
		choices := []string{"0", "", "1", "9", "standby"}
		if backend == alwaysServes {
			choices = choices[2:]
		}
		if c.weights[backend] = rapid.SampledFrom(choices).Draw(c.t, "weight"); c.weights[backend] != "" {
			entries = append(entries, backend+"="+c.weights[backend])
		}
	}
	c.check(c.server.Replace(fakeapi.Services,
		lab.Service("shop", "web", lab.WithAnnotation(meta.Prefix+"backends", strings.Join(entries, ",")))))
}

func (c *cluster) refuse(verb string, refused []bool, refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.verb, c.refused, c.refusal = verb, refused, refusal
}

func (c *cluster) intercept(action k8stesting.Action) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recordState()
	isRead := action.GetVerb() == "get" || action.GetVerb() == "list"
	if isRead || action.GetResource() != fakeapi.EndpointSlices {
		return nil
	}
	if action.GetVerb() == c.verb {
		return c.refusal
	}
	if len(c.refused) == 0 {
		return nil
	}
	isRefused := c.refused[0]
	if len(c.refused) > 1 {
		c.refused = c.refused[1:]
	}
	if isRefused {
		return c.refusal
	}
	return nil
}

// entries returns the conditions that each address has in web's slices, by their backend.
func (c *cluster) entries() map[string]map[string]string {
	entries := map[string]map[string]string{}
	for _, slice := range c.server.Slices("shop") {
		if meta.ServiceOf(&slice).Name != "web" {
			continue
		}
		for _, e := range slice.Endpoints {
			condition := "unusable"
			if meta.IsReady(e) {
				condition = "ready"
			} else if ptr.Deref(e.Conditions.Serving, true) && ptr.Deref(e.Conditions.Terminating, false) {
				condition = "fallback"
			}
			if entries[e.Addresses[0]] == nil {
				entries[e.Addresses[0]] = map[string]string{}
			}
			entries[e.Addresses[0]][slice.Labels[meta.LabelBackend]] = condition
		}
	}
	return entries
}

// recordState assumes the worst, since kube-proxy goes by any one of an address's entries.
func (c *cluster) recordState() {
	entries := c.entries()
	state := fmt.Sprint(entries)
	if len(c.states) > 0 && state == c.states[len(c.states)-1] {
		return
	}
	if c.gap {
		return
	}
	c.states = append(c.states, state)
	for _, conditions := range entries {
		if !slices.Contains(slices.Collect(maps.Values(conditions)), "unusable") {
			return
		}
	}
	c.gap = true
}

func (c *cluster) checkStates() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recordState()
	if c.gap {
		c.t.Fatalf("the last of these states may leave web without an endpoint:\n%s", strings.Join(c.states, "\n"))
	}
}

// checkSettled makes sure that no write waits for ever.
func (c *cluster) checkSettled() {
	c.checkStates()
	allowed := sets.New[string]()
	for backend, weight := range c.weights {
		if weight != "" && weight != "0" {
			allowed.Insert(c.offered[backend]...)
		}
	}
	ready := 0
	for address, conditions := range c.entries() {
		for backend, condition := range conditions {
			if len(conditions) > 1 || !slices.Contains(c.offered[backend], address) ||
				condition != "unusable" && !allowed.Has(address) {
				c.t.Fatalf("with %v and %v, web has ended with %v", c.weights, c.offered, c.entries())
			}
			if condition == "ready" {
				ready++
			}
		}
	}
	if ready == 0 {
		c.t.Fatalf("web has ended without a ready endpoint: %v", c.entries())
	}
}
