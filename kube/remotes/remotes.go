package remotes

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
	"github.com/svcbridge/svcbridge/metrics"
)

// reloadPeriod is how often the kubeconfig files are read. Unlike inotify, polling works
// for a swapped Secret folder, an edit in place and a network mount alike.
const reloadPeriod = time.Second

// stopTimeout bounds the wait for a remote to stop, so that one which hangs can't
// keep the other remotes' kubeconfigs from loading.
const stopTimeout = 3 * time.Second

// Remotes keeps one running Cluster for each configured remote. When a remote's kubeconfig
// changes, its Cluster is replaced, because it may point at another cluster now. Nothing
// that came from it is changed until the new caches have loaded. A new token alone is
// used from the next request on, and interrupts nothing.
type Remotes struct {
	files         Files
	cached        fileCache
	limits        kube.Limits
	opts          informers.ClusterOptions
	local         *informers.Cluster
	localServices *informers.Informer[*corev1.Service]
	optionsOf     func(name string) Options
	setups        []func(*informers.Cluster)

	mu        sync.Mutex
	remotes   map[string]remote
	folderErr error
}

type remote struct {
	// cluster is nil if the file's name is not valid for a remote.
	cluster *informers.Cluster
	// kubeconfig is nil until the file has been usable once.
	kubeconfig *Kubeconfig
	token      *bearerToken
	stop       func()
	fileError  string
}

// State is how one configured remote is doing.
type State struct {
	informers.HealthState
	// FileError says why the present kubeconfig can't be used. An earlier version of it may
	// still be in use.
	FileError string
	// ID is that of the cluster, or "" if it is not known.
	ID string
}

// New returns a set of remotes that is empty until Reload or Run is called.
func New(local *informers.Cluster, files Files, optionsOf func(name string) Options, limits kube.Limits, opts informers.ClusterOptions) *Remotes {
	return &Remotes{
		files: files, optionsOf: optionsOf, limits: limits, opts: opts,
		local: local, localServices: local.Services(labels.Everything()),
		remotes: map[string]remote{},
	}
}

// OnAdd registers a controller's setup, which is called for each new Cluster before it
// starts. Work that must end with the remote belongs in a task given to Cluster.Go.
func (r *Remotes) OnAdd(controller string, setup func(*informers.Cluster, Options)) {
	r.setups = append(r.setups, func(c *informers.Cluster) { setup(c.For(controller), r.optionsOf(c.Name)) })
}

// States returns the configured remotes by name.
func (r *Remotes) States() map[string]State {
	states := map[string]State{}
	for name, rm := range r.snapshot() {
		state := State{FileError: rm.fileError}
		if rm.cluster != nil {
			state.HealthState, state.ID = rm.cluster.OverallState(), rm.cluster.ID()
		}
		if rm.kubeconfig == nil {
			state.Reason = rm.fileError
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

func (r *Remotes) snapshot() map[string]remote {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.remotes)
}

// Run follows the files until ctx ends, and then waits for the remotes to stop.
func (r *Remotes) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, r.Reload, reloadPeriod)
	for _, rm := range r.snapshot() {
		rm.stopAndWait()
	}
}

// Reload brings the remotes in line with the files, once. They run until ctx
// ends. It must not be called concurrently, nor after Run has begun.
func (r *Remotes) Reload(ctx context.Context) {
	files, err := r.files.load(&r.cached)
	left := r.snapshot()
	next := map[string]remote{}
	for _, file := range files {
		next[file.Name] = r.refresh(ctx, left[file.Name], file)
		delete(left, file.Name)
	}
	for name, rm := range left {
		if err != nil { // The folder can't be listed, so the remote may still be in it.
			next[name] = r.refresh(ctx, rm, File{Name: name, Err: err})
			continue
		}
		rm.stopAndWait()
		metrics.ForgetRemote(name)
		klog.InfoS("Remote left the configuration; its Services stay until `svcbridge prune`", "source", name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remotes, r.folderErr = next, err
}

// FolderError says why the folder of kubeconfigs can't be listed, or is nil.
func (r *Remotes) FolderError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.folderErr
}

func (r *Remotes) refresh(ctx context.Context, rm remote, file File) remote {
	err := file.Err
	if err == nil && (rm.kubeconfig == nil || rm.kubeconfig.digest != file.Kubeconfig.digest || rm.cluster.Replaced()) {
		var client *kube.Client
		token, config := newBearerToken(file.Kubeconfig.Config)
		if client, err = kube.NewClient(file.Name, config, r.limits); err == nil {
			rm.stopAndWait()
			klog.InfoS("Connecting to a remote", "source", file.Name, "kubeconfigChanged", rm.kubeconfig != nil && rm.kubeconfig.digest != file.Kubeconfig.digest)
			rm = r.start(ctx, informers.NewCluster(file.Name, client, r.opts), r.identify(client))
			rm.kubeconfig, rm.token = file.Kubeconfig, token
			return rm
		}
	}
	if rm.cluster == nil && r.files.CheckName(file.Name) == nil {
		rm = r.placeholder(ctx, file.Name)
	}
	if err == nil {
		rm.fileError = ""
		if rm.token.set(file.Kubeconfig.Config.BearerToken) {
			klog.InfoS("Using a remote's new token", "source", file.Name)
		}
	} else if message := kube.Redact(err); message != rm.fileError {
		rm.fileError = message
		klog.ErrorS(nil, "Can't use a remote's kubeconfig", "source", file.Name, "reason", message, "lastGoodInUse", rm.kubeconfig != nil)
	}
	return rm
}

// placeholder returns a remote that is always unhealthy and makes no request. It makes
// controllers treat a remote without a usable kubeconfig as unreachable, and not as
// removed.
func (r *Remotes) placeholder(ctx context.Context, name string) remote {
	client, err := kube.NewClient(name, &rest.Config{}, r.limits)
	utilruntime.Must(err) // An empty configuration is always valid.
	return r.start(ctx, informers.NewCluster(name, client, r.opts), func(context.Context) (string, error) { return "", errNoKubeconfig })
}

var errNoKubeconfig = errors.New("there is no usable kubeconfig")

func (r *Remotes) start(ctx context.Context, cluster *informers.Cluster, readID func(context.Context) (string, error)) remote {
	cluster.Identify(readID)
	for _, setup := range r.setups {
		setup(cluster)
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cluster.Run(ctx)
	}()
	return remote{cluster: cluster, stop: func() {
		cancel()
		select {
		case <-stopped:
		case <-time.After(stopTimeout):
		}
	}}
}

func (rm remote) stopAndWait() {
	if rm.stop != nil {
		rm.stop()
	}
}
