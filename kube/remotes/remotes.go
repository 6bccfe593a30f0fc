package remotes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/cloudauth"
	"github.com/svcbridge/svcbridge/kube/hub"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/metrics"
)

// reloadPeriod is how often the provider reads its files. Unlike inotify, polling works
// for a swapped Secret folder, an edit in place and a network mount alike.
const reloadPeriod = time.Second

// stopTimeout bounds the wait for a remote to stop, so that one which hangs can't
// keep the other remotes' kubeconfigs from loading.
const stopTimeout = 3 * time.Second

// Remotes keeps one running Cluster for each remote of a Provider. When a remote's connection or
// options change, its Cluster is replaced, because it may point at another cluster or need other
// caches now. Nothing that came from it is changed until the new caches have loaded. A new token
// alone is used from the next request on, and interrupts nothing.
type Remotes struct {
	provider      Provider
	limits        kube.Limits
	opts          informers.ClusterOptions
	local         *informers.Cluster
	localServices *informers.Informer[*corev1.Service]
	setups        []func(*informers.Cluster, Options)
	hubs          Hubs
	// hubReaders is nil until the first Reload.
	hubReaders atomic.Pointer[[]*hub.Reader]

	mu      sync.Mutex
	remotes map[string]running
	listErr error
	// membersKnown is false while a hub has not said who its members are.
	membersKnown bool
}

// running is a remote as it was started.
type running struct {
	// cluster is nil if the name is not valid for a remote.
	cluster *informers.Cluster
	// connection is the last usable one, or nil if there has been none.
	connection *Connection
	options    Options
	token      *bearerToken
	stop       func()
	fileError  string
	// hub is set for a hub, and member for a remote that is read through one.
	hub    *runningHub
	member *hub.Member
}

// State is how one configured remote is doing.
type State struct {
	informers.HealthState
	// FileError says why the present kubeconfig can't be used. An earlier version of it may
	// still be in use.
	FileError string
	// ID is that of the cluster, or "" if it is not known.
	ID string
	// Renewal is nil unless the daemon logs in with the pod's cloud identity.
	Renewal *cloudauth.Renewal
	// IsHub is true for a hub. Through names the one that a member is read through.
	IsHub    bool
	Through  string
	Warnings []string
}

// New returns a set of remotes that is empty until Reload or Run is called.
func New(
	local *informers.Cluster, provider Provider, limits kube.Limits, opts informers.ClusterOptions, hubs Hubs,
) *Remotes {
	return &Remotes{
		provider:      provider,
		limits:        limits,
		opts:          opts,
		hubs:          hubs,
		local:         local,
		localServices: local.Services(labels.Everything()),
		remotes:       map[string]running{},
	}
}

// OnAdd registers a controller's setup, which is called for each new Cluster before it
// starts. Work that must end with the remote belongs in a task given to Cluster.Go.
func (r *Remotes) OnAdd(controller string, setup func(*informers.Cluster, Options)) {
	r.setups = append(r.setups, func(c *informers.Cluster, options Options) { setup(c.For(controller), options) })
}

// States returns the configured remotes by name.
func (r *Remotes) States() map[string]State {
	states := map[string]State{}
	all := r.snapshot()
	for name, rm := range all {
		state := State{FileError: rm.fileError, IsHub: rm.hub != nil}
		if rm.cluster != nil {
			state.HealthState, state.ID = rm.cluster.OverallState(), rm.cluster.ID()
		}
		switch {
		case rm.member != nil:
			state.Through, state.Warnings = rm.member.Hub(), rm.member.Warnings()
		case rm.connection == nil:
			state.Reason = rm.fileError
		case rm.connection.Cloud != nil:
			state.Renewal = new(rm.connection.Cloud.Renewal())
		}
		if rm.hub != nil {
			state.Warnings = rm.hub.warnings(all)
		}
		states[name] = state
	}
	return states
}

// Names returns those of the configured remotes, in no order.
func (r *Remotes) Names() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.remotes))
}

func (r *Remotes) snapshot() map[string]running {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.remotes)
}

// Run follows the provider until ctx ends, and then waits for the remotes to stop.
func (r *Remotes) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, r.Reload, reloadPeriod)
	for _, rm := range r.snapshot() {
		rm.stopAndWait()
	}
}

// Reload brings the remotes in line with the provider, once. They run until ctx
// ends. It must not be called concurrently, nor after Run has begun.
func (r *Remotes) Reload(ctx context.Context) {
	wanted, err := r.provider.Remotes()
	before := r.snapshot()
	next := map[string]running{}
	for _, remote := range wanted {
		next[remote.Name] = r.refresh(ctx, before[remote.Name], remote)
	}
	for name, rm := range before {
		// If the list is incomplete, the remote may still exist. One without a Cluster never had a valid name.
		if _, listed := next[name]; !listed && err != nil && rm.cluster != nil && rm.member == nil {
			next[name] = r.refresh(ctx, rm, rm.unlisted(err))
		}
	}
	r.setHubReaders(next)
	members, unread := hubMembers{next, before, r.hubs.Imported}.Remotes()
	for _, member := range members {
		next[member.Name] = r.refreshMember(ctx, before[member.Name], member)
	}
	for name, rm := range before {
		if _, stays := next[name]; !stays && (err == nil || rm.cluster != nil) {
			rm.stopAndWait()
			metrics.ForgetRemote(name)
			klog.InfoS("Remote left the configuration; its Services stay until `svcbridge prune`", "source", name)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remotes, r.listErr, r.membersKnown = next, err, unread == nil
}

// unlisted returns a remote as it runs, with the reason why the provider has not listed it.
func (rm running) unlisted(err error) Remote {
	remote := Remote{Name: rm.cluster.Name, Err: err, Options: rm.options}
	if rm.hub != nil {
		remote.Hub = &rm.hub.specs
	}
	return remote
}

// MembersKnown is false while a hub has not said who its members are.
func (r *Remotes) MembersKnown() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.membersKnown
}

// ListError says why the provider can't list all remotes, or is nil.
func (r *Remotes) ListError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.listErr
}

func (r *Remotes) refresh(ctx context.Context, rm running, remote Remote) running {
	// A link takes over from a member, and a hub from a cluster, even if it has no usable connection.
	if remote.Connection == nil && rm.cluster != nil && (rm.member != nil || (rm.hub == nil) != (remote.Hub == nil)) {
		rm.stopAndWait()
		rm = running{}
	}
	// New options apply even while the last good connection stands in for a broken one.
	err := remote.Err
	if connection := cmp.Or(remote.Connection, rm.connection); connection != nil {
		var connectErr error
		rm, connectErr = r.connect(ctx, rm, remote, connection)
		err = cmp.Or(err, connectErr)
	}
	if _, badName := errors.AsType[NameError](err); rm.cluster == nil && !badName {
		rm = r.placeholder(ctx, remote)
	}
	if err == nil {
		rm.fileError = ""
	} else if message := kube.Redact(err); message != rm.fileError {
		rm.fileError = message
		klog.ErrorS(nil, "Can't use a remote's kubeconfig",
			"source", remote.Name, "reason", message, "lastGoodInUse", rm.connection != nil)
	}
	return rm
}

// connect replaces a remote's Cluster if that is needed. On an error the present one runs on.
func (r *Remotes) connect(ctx context.Context, rm running, remote Remote, connection *Connection) (running, error) {
	connected := rm.connection != nil
	connectionChanged := connected && (rm.connection.digest != connection.digest ||
		remote.Hub != nil && rm.connection.Namespace != connection.Namespace)
	optionsChanged := connected && !r.hasOptionsOf(rm, remote)
	if connected && !connectionChanged && !optionsChanged && !rm.cluster.Replaced() {
		rm.connection = connection
		if rm.hub != nil {
			rm.hub = &runningHub{rm.hub.reader, rm.hub.interest, *remote.Hub}
		}
		if rm.token.set(connection.Config.BearerToken) {
			klog.InfoS("Using a remote's new token", "source", remote.Name)
		}
		return rm, nil
	}
	token, config := newBearerToken(connection.Config)
	client, err := kube.NewClient(remote.Name, config, r.limits)
	if err != nil {
		return rm, err
	}
	rm.stopAndWait()
	klog.InfoS("Connecting to a remote",
		"source", remote.Name, "kubeconfigChanged", connectionChanged, "optionsChanged", optionsChanged)
	if plugin := connection.Plugin; plugin != nil && connection.Cloud != nil {
		klog.InfoS("The kubeconfig's plugin is not installed, so the pod's own cloud identity is used",
			"source", remote.Name, "plugin", plugin.Name, "ignored", plugin.Ignored)
	}
	next := r.start(ctx, remote, connection, client)
	next.connection, next.token, next.fileError = connection, token, rm.fileError
	return next, nil
}

func (r *Remotes) hasOptionsOf(rm running, remote Remote) bool {
	if rm.hub != nil && remote.Hub != nil {
		return rm.hub.interest.Equal(remote.Hub.interest(r.opts.Namespace))
	}
	return rm.hub == nil && remote.Hub == nil && rm.options.Equal(remote.Options)
}

// refreshMember replaces the Cluster of a remote that is read through a hub, if that is needed.
func (r *Remotes) refreshMember(ctx context.Context, rm running, remote Remote) running {
	if rm.member == remote.Member && rm.options.Equal(remote.Options) && !rm.cluster.Replaced() {
		return rm
	}
	rm.stopAndWait()
	klog.InfoS("Reading a remote through a hub", "source", remote.Name, "hub", remote.Member.Hub())
	cluster := remote.Member.NewCluster(r.opts)
	r.setUp(cluster, remote.Options)
	return running{cluster: cluster, options: remote.Options, member: remote.Member, stop: run(ctx, cluster)}
}

// placeholder returns a remote that is always unhealthy and makes no request. It makes
// controllers treat a remote without a usable kubeconfig as unreachable, and not as
// removed.
func (r *Remotes) placeholder(ctx context.Context, remote Remote) running {
	client, err := kube.NewClient(remote.Name, &rest.Config{}, r.limits)
	utilruntime.Must(err) // An empty configuration is always valid.
	return r.start(ctx, remote, nil, client)
}

var errNoKubeconfig = errors.New("there is no usable kubeconfig")

// start runs a remote that has a client of its own. connection is nil for a placeholder.
func (r *Remotes) start(ctx context.Context, remote Remote, connection *Connection, client *kube.Client) running {
	rm := running{options: remote.Options}
	if remote.Hub != nil {
		rm.cluster, rm.hub = r.newHub(remote, connection, client)
	} else {
		rm.cluster = informers.NewCluster(remote.Name, client, r.opts)
		rm.cluster.Identify(r.identify(client))
		r.setUp(rm.cluster, remote.Options)
	}
	if connection == nil {
		rm.cluster.Identify(func(context.Context) (string, error) { return "", errNoKubeconfig })
	}
	rm.stop = run(ctx, rm.cluster)
	return rm
}

func (r *Remotes) setUp(cluster *informers.Cluster, options Options) {
	for _, setup := range r.setups {
		setup(cluster, options)
	}
}

func run(ctx context.Context, cluster *informers.Cluster) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cluster.Run(ctx)
	}()
	return func() {
		cancel()
		select {
		case <-stopped:
		case <-time.After(stopTimeout):
		}
	}
}

func (rm running) stopAndWait() {
	if rm.stop != nil {
		rm.stop()
	}
}
