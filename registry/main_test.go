package registry_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/registry"
	"github.com/svcbridge/svcbridge/test/lab"
)

// ttl is short, yet leaves a busy machine time to renew.
const ttl = 4 * time.Second

var (
	cluster *lab.Cluster
	config  *rest.Config
)

func TestMain(m *testing.M) {
	// These tests wait on timers, so the number of cores is no limit. The command line still wins.
	if err := flag.Set("test.parallel", "32"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	if testing.Short() {
		// The examples need the server too, and can't skip themselves.
		if err := flag.Set("test.skip", "^Example"); err != nil {
			log.Fatal(err)
		}
		m.Run()
		return
	}
	var err error
	if cluster, err = lab.StartCluster(context.Background(), lab.ClusterOptions{}); err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()
	config = cluster.Config
	if _, err := createNamespace(context.Background(), metav1.ObjectMeta{Name: registry.DefaultNamespace}); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func createNamespace(ctx context.Context, meta metav1.ObjectMeta) (*corev1.Namespace, error) {
	return cluster.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
}

// A site is one test's namespace.
type site struct {
	*registry.Client
	t         *testing.T
	namespace string
	leases    coordinationclient.LeaseInterface
}

func newSite(t *testing.T) *site {
	lab.SkipIfShort(t)
	name := lab.Must(createNamespace(t.Context(), metav1.ObjectMeta{GenerateName: "registry-"}))(t).Name
	return &site{lab.Must(registry.New(config, name))(t), t, name, cluster.Client.CoordinationV1().Leases(name)}
}

func web(id string, tags ...string) registry.Instance {
	return registry.Instance{Name: "web", ID: id, Address: "192.0.2.1", Port: 80, Tags: tags}
}

func (s *site) register(in registry.Instance, options ...registry.Option) *registry.Registration {
	s.t.Helper()
	r := lab.Must(s.Register(s.t.Context(), in, append([]registry.Option{registry.TTL(ttl)}, options...)...))(s.t)
	s.t.Cleanup(func() { _ = r.DeRegister() }) // fails over a link that was left cut
	return r
}

func ids(instances []registry.Instance) string {
	var all []string
	for _, in := range instances {
		all = append(all, in.ID)
	}
	return strings.Join(all, " ")
}

// finds returns a check that a query for web gives these IDs.
func (s *site) finds(want string, tags ...string) func() error {
	return func() error {
		found, err := s.Query(s.t.Context(), "web", tags)
		if err == nil && ids(found) != want {
			err = fmt.Errorf("query finds %q, want %q", ids(found), want)
		}
		return err
	}
}

func (s *site) allLeases() []coordinationv1.Lease {
	return lab.Must(s.leases.List(s.t.Context(), metav1.ListOptions{}))(s.t).Items
}

// handWritten returns a Lease for web with labels only, as existing clients write it.
func handWritten(name, id string, seconds int32) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			"serviceName": "web", "serviceId": id, "serviceAddress": "192.0.2.1", "servicePort": "80",
		}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &id, LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro()),
		},
	}
}

func (s *site) create(lease *coordinationv1.Lease) *coordinationv1.Lease {
	return lab.Must(s.leases.Create(s.t.Context(), lease, metav1.CreateOptions{}))(s.t)
}

func (s *site) renew(lease *coordinationv1.Lease, clock time.Time) *coordinationv1.Lease {
	lease.Spec.RenewTime = new(metav1.NewMicroTime(clock))
	return lab.Must(s.leases.Update(s.t.Context(), lease, metav1.UpdateOptions{}))(s.t)
}

// A history holds a watch's results as IDs, with "!" in front if there was an error.
type history struct {
	t    *testing.T
	mu   sync.Mutex
	seen []string
}

// watch follows web, and returns after the first result.
func (s *site) watch() *history {
	w := lab.Must(s.Watch(s.t.Context(), "web", nil))(s.t)
	s.t.Cleanup(w.StopWatch)
	h := &history{t: s.t}
	h.add(<-w.Results())
	go func() {
		for result := range w.Results() {
			h.add(result)
		}
	}()
	return h
}

func (h *history) add(result registry.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	line := ids(result.Instances)
	if result.Err != nil {
		line = "!" + line
		if len(h.seen) > 0 && h.seen[len(h.seen)-1] == line {
			return // one outage can have several errors
		}
	}
	h.seen = append(h.seen, line)
}

func (h *history) is(want ...string) func() error {
	return func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if !slices.Equal(h.seen, want) {
			return fmt.Errorf("watch sent %q, want %q", h.seen, want)
		}
		return nil
	}
}

func (h *history) await(want ...string) {
	h.t.Helper()
	lab.Eventually(h.t, h.is(want...))
}

// A link is one client's way to the API server, with faults that the test switches on.
type link struct {
	next http.RoundTripper
	// cut fails new requests, and leaves open watches silent but open.
	cut atomic.Bool
	// frozen holds new requests for as long as it is locked.
	frozen sync.RWMutex
	// lose lets the next write through, and drops its answer.
	lose atomic.Bool
	// expire answers the next watch as the server does after a compaction.
	expire atomic.Bool
	// brief makes the server close each watch after a second.
	brief   atomic.Bool
	watches atomic.Int32
}

// linked returns the same site, reached over a link of its own.
func (s *site) linked() (*site, *link) {
	l, through, linked := &link{}, rest.CopyConfig(config), *s
	through.Wrap(func(next http.RoundTripper) http.RoundTripper { l.next = next; return l })
	linked.Client = lab.Must(registry.New(through, s.namespace))(s.t)
	return &linked, l
}

func (l *link) RoundTrip(req *http.Request) (*http.Response, error) {
	l.frozen.RLock()
	defer l.frozen.RUnlock()
	if l.cut.Load() {
		return nil, errors.New("link is cut")
	}
	if req.Method != http.MethodGet && l.lose.Swap(false) {
		if answer, err := l.next.RoundTrip(req); err == nil {
			_ = answer.Body.Close()
		}
		return nil, errors.New("the answer was lost")
	}
	if !req.URL.Query().Has("watch") {
		return l.next.RoundTrip(req)
	}
	defer l.watches.Add(1)
	if l.expire.Swap(false) {
		const gone = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure",` +
			`"reason":"Expired","code":410}}`
		return &http.Response{
			StatusCode: http.StatusOK,
			Header:     http.Header{"Content-Type": {"application/json"}},
			Body:       io.NopCloser(strings.NewReader(gone)),
		}, nil
	}
	if l.brief.Load() {
		req = req.Clone(req.Context())
		req.URL.RawQuery += "&timeoutSeconds=1"
	}
	return l.next.RoundTrip(req)
}

func (l *link) awaitWatches(t *testing.T, n int32) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := l.watches.Load(); got < n {
			return fmt.Errorf("%d watches were opened, want %d", got, n)
		}
		return nil
	})
}

func receive[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(lab.Patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func TestNoGoroutineOutlivesItsContext(t *testing.T) {
	s, l := newSite(t).linked()
	lab.Check(t, s.finds("")()) // opens the connection, which stays
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	lab.Must(s.Register(ctx, web("a"), registry.Exclusive()))(t)
	lab.Must(s.WatchCh(ctx, "web", nil, make(chan registry.Result)))(t) // never read
	w := lab.Must(s.Watch(ctx, "web", nil))(t)
	waited := make(chan error)
	go func() {
		_, err := s.Register(ctx, web("b"), registry.Exclusive())
		waited <- err
	}()
	l.awaitWatches(t, 3)
	receive(t, w.Results())

	cancel()
	if err := receive(t, waited); !errors.Is(err, context.Canceled) {
		t.Errorf("a waiting Register returned %v", err)
	}
	lab.Eventually(t, func() error {
		if _, open := <-w.Results(); open || len(s.allLeases()) > 0 {
			return errors.New("the watch or the Lease is still there")
		}
		return nil
	})
}
