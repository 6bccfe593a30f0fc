package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube"
)

// runFlags are the flags of `run`, which `check` and `verify` take too.
type runFlags struct {
	Config
	kube    command.KubeFlags
	all     []controller.Definition
	enabled []string
	flags   *pflag.FlagSet

	semaphoreConfig string
}

func newRunFlags(controllers []controller.Definition) *runFlags {
	f := &runFlags{all: controllers}
	f.RemovalHold = 24 * time.Hour
	f.Remotes.Paths, f.Remotes.Contexts, f.AllowedCIDRs = controller.ByRemote{}, controller.ByRemote{}, cidrsByRemote{}
	f.Remotes.Servers, f.Remotes.CAURLs, f.Remotes.TokenFiles = controller.ByRemote{}, controller.ByRemote{}, controller.ByRemote{}
	return f
}

func (f *runFlags) bind(cmd *cobra.Command) {
	fs := cmd.Flags()
	f.flags, fs.SortFlags = fs, false
	f.kube.Bind(fs)
	fs.StringSliceVar(&f.enabled, "controllers", []string{"mirror"}, "`names` of the controllers to run, from: "+f.names()+"; repeatable")
	fs.StringVar(&f.ClusterName, "cluster-name", "", "`name` of this cluster, as other clusters know it")
	fs.StringVar(&f.Instance, "instance", "default", "`name` of this installation; it touches only objects that carry it")
	fs.StringVarP(&f.Namespace, "namespace", "n", "", "the daemon's own `namespace`, for its election Lease; default: the pod's or the context's")
	fs.StringVar(&f.WatchNamespace, "watch-namespace", "", "the only local `namespace` to read and write, so that a Role suffices; default: all")
	fs.BoolVar(&f.LeaderElect, "leader-elect", true, "write only while holding the election Lease")
	fs.StringVar(&f.Listen, "listen", ":8080", "`address` for /metrics, /healthz, /readyz and /status")
	fs.BoolVar(&f.Pprof, "pprof", false, "also serve profiles at /debug/pprof/")
	fs.BoolVar(&f.DryRun, "dry-run", false, "log every write that would be made, and make none")

	fs.IntVar(&f.Workers, "workers", 16, "workers for each controller and source; a quarter more stand by for live changes")
	fs.Float32Var(&f.Limits.QPS, "kube-api-qps", kube.DefaultLimits.QPS, "requests a second to each API server")
	fs.IntVar(&f.Limits.Burst, "kube-api-burst", kube.DefaultLimits.Burst, "requests that may exceed that rate at once")
	fs.DurationVar(&f.ResyncPeriod, "resync-period", 0, "how often to recheck every key from the cache; 0 is never")
	fs.DurationVar(&f.AuditPeriod, "audit-period", 10*time.Minute, "how often to compare each cache with a consistent read, and repair it; 0 is only after a watch was interrupted")

	fs.Var((*durationOrNever)(&f.RemovalHold), "removal-hold", "how long Services stay after most of a source's went missing at once, or never")
	fs.IntVar(&f.MaxServicesPerSource, "max-services-per-source", 20000, "Services that a controller makes for one source before it refuses more")
	fs.IntVar(&f.MaxEndpointsPerSource, "max-endpoints-per-source", 300000, "endpoints that a controller writes for one source before it refuses more")
	fs.DurationVar(&f.StaleAfter, "stale-after", 0, "how long a source may be unreachable before its endpoints are marked not ready; 0 is never")
	fs.BoolVar(&f.Adopt, "adopt", false, "take over, in place, the Services of the tool being replaced; stop that tool first")
	fs.StringVar(&f.semaphoreConfig, "semaphore-config", "", "`path` of semaphore-service-mirror's JSON file, which sets the controllers and the flags that are not given")
	fs.BoolVar(&f.WriteEndpoints, "write-endpoints", false, "also keep a v1 Endpoints object for each Service that has our EndpointSlices")
	fs.BoolVar(&f.CreateNamespaces, "create-namespaces", false, "create a missing namespace instead of waiting for it")

	fs.Var(controller.ByRemote(f.Remotes.Paths), "remote-kubeconfig", "`NAME=PATH`: a remote cluster and its kubeconfig; repeatable")
	fs.Var(controller.ByRemote(f.Remotes.Contexts), "remote-context", "`NAME=CONTEXT`: the context to use in a remote's kubeconfig; repeatable")
	fs.StringVar(&f.Remotes.Dir, "remote-kubeconfig-dir", "", "`folder` in which each file is a remote, named after it; changes need no restart")
	fs.Var(controller.ByRemote(f.Remotes.Servers), "remote-server", "`NAME=URL`: a remote cluster without a kubeconfig, and its API server; repeatable")
	fs.Var(controller.ByRemote(f.Remotes.CAURLs), "remote-ca-url", "`NAME=URL`: where the certificate authority of a --remote-server is fetched from; repeatable")
	fs.Var(controller.ByRemote(f.Remotes.TokenFiles), "remote-token-file", "`NAME=PATH`: the file with the token for a --remote-server; repeatable")
	fs.BoolVar(&f.PodNames, "pod-names", false, "keep the name of each copied endpoint's Pod, for CoreDNS' endpoint_pod_names")
	fs.Var(cidrsByRemote(f.AllowedCIDRs), "allowed-cidrs", "`NAME=CIDR,...`: drop and report a remote's addresses outside these ranges; repeatable")
	fs.StringVar(&f.MirrorNamespace, "mirror-namespace", "", "one `namespace` for all Services from remotes; default: that of their source")

	f.bindEndpointFlags(fs)

	for _, c := range f.all {
		if c.Flags != nil {
			fs.AddFlagSet(c.Flags)
		}
	}
}

func (f *runFlags) names() string { return strings.Join(namesOf(f.all), ", ") }

// config checks the flags and loads the kubeconfigs. It makes no request.
func (f *runFlags) config() (*Config, error) {
	f.Declare(f.all)
	if err := f.readSemaphoreConfig(); err != nil {
		return nil, command.UsageError{Err: err}
	}
	f.Remotes.Reserved = append(f.Remotes.Reserved, f.ClusterName)
	for _, check := range []func() error{f.pickControllers, f.checkUnused, f.checkValues, f.checkRemotes, f.checkEndpointFlags, f.checkControllers, f.checkDNSFlags} {
		if err := check(); err != nil {
			return nil, command.UsageError{Err: err}
		}
	}
	local, namespace, err := f.kube.Load()
	f.Local, f.Namespace = local, cmp.Or(f.Namespace, namespace)
	return &f.Config, err
}

func (f *runFlags) pickControllers() error {
	for i, name := range f.enabled {
		f.enabled[i] = strings.TrimSpace(name)
		if !slices.ContainsFunc(f.all, func(c controller.Definition) bool { return c.Name == f.enabled[i] }) {
			return fmt.Errorf("--controllers: there is no controller %q; pick from %s", name, f.names())
		}
	}
	f.Controllers = slices.DeleteFunc(slices.Clone(f.all), func(c controller.Definition) bool { return !slices.Contains(f.enabled, c.Name) })
	if len(f.Controllers) == 0 {
		return fmt.Errorf("--controllers: the list is empty; pick from %s", f.names())
	}
	return nil
}

// users returns the controllers that use a flag. It returns none for a flag that all
// controllers use.
func users(flag string, controllers []controller.Definition) []string {
	var names []string
	for _, c := range controllers {
		if slices.Contains(c.Shares, flag) || c.Flags != nil && c.Flags.Lookup(flag) != nil {
			names = append(names, c.Name)
		}
	}
	return names
}

// checkUnused refuses a flag that would silently do nothing.
func (f *runFlags) checkUnused() error {
	var errs []error
	f.flags.Visit(func(flag *pflag.Flag) {
		// A fleet may forbid path checks everywhere, whatever each daemon runs.
		if flag.Name == "path-check" && !f.PathCheck {
			return
		}
		if all := users(flag.Name, f.all); len(all) > 0 && len(users(flag.Name, f.Controllers)) == 0 {
			errs = append(errs, fmt.Errorf("--%s: no enabled controller uses it; remove it, or add %s to --controllers", flag.Name, strings.Join(all, " or ")))
		}
	})
	return errors.Join(errs...)
}

func (f *runFlags) checkValues() error {
	var errs []error
	require := func(ok bool, flag, cure string) {
		if !ok {
			errs = append(errs, fmt.Errorf("--%s: %q is not valid; %s", flag, f.flags.Lookup(flag).Value, cure))
		}
	}
	require(f.Workers > 0, "workers", "use 1 or more")
	require(f.Limits.QPS > 0, "kube-api-qps", "use a rate above 0")
	require(f.Limits.Burst > 0, "kube-api-burst", "use 1 or more")
	require(f.MaxServicesPerSource > 0, "max-services-per-source", "use 1 or more")
	require(f.MaxEndpointsPerSource > 0, "max-endpoints-per-source", "use 1 or more")
	require(f.ResyncPeriod >= 0, "resync-period", "use 0 or a duration such as 10m")
	require(f.AuditPeriod >= 0, "audit-period", "use 0 or a duration such as 10m")
	require(f.StaleAfter >= 0, "stale-after", "use 0 or a duration such as 10m")
	_, port, err := net.SplitHostPort(f.Listen)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	require(err == nil, "listen", "write HOST:PORT or :PORT")

	errs = append(errs, controller.CheckLabel("instance", f.Instance))
	for _, flag := range []string{"cluster-name", "namespace", "watch-namespace"} {
		if value := f.flags.Lookup(flag).Value.String(); value != "" {
			errs = append(errs, controller.CheckLabel(flag, value))
		}
	}
	if f.MirrorNamespace != "" {
		errs = append(errs, f.CheckWritable("mirror-namespace", f.MirrorNamespace))
	}
	return errors.Join(errs...)
}

func (f *runFlags) checkRemotes() error {
	var errs []error
	byFlag := f.Remotes
	byFlag.Dir = ""
	files, _ := byFlag.Load() // Only a folder can fail as a whole.
	for _, file := range files {
		flag := "remote-kubeconfig"
		if f.Remotes.Servers[file.Name] != "" {
			flag = "remote-server"
		}
		if file.Err != nil {
			errs = append(errs, fmt.Errorf("--%s %s: %w", flag, file.Name, file.Err))
		}
	}
	for name := range sets.KeySet(f.Remotes.Servers).Union(sets.KeySet(f.Remotes.CAURLs)).Union(sets.KeySet(f.Remotes.TokenFiles)) {
		if f.Remotes.Servers[name] == "" || f.Remotes.CAURLs[name] == "" || f.Remotes.TokenFiles[name] == "" {
			return fmt.Errorf("the remote %q needs all of --remote-server, --remote-ca-url and --remote-token-file, or else only --remote-kubeconfig", name)
		}
	}
	for name := range f.Remotes.Contexts {
		errs = append(errs, f.CheckRemote("remote-context", name))
	}
	for name := range f.AllowedCIDRs {
		errs = append(errs, f.CheckRemote("allowed-cidrs", name))
	}
	// A missing folder is no error, since its Secret may be mounted later.
	if info, err := os.Stat(f.Remotes.Dir); err == nil && !info.IsDir() {
		errs = append(errs, fmt.Errorf("--remote-kubeconfig-dir: %s is a file; name its folder, or use --remote-kubeconfig NAME=PATH", f.Remotes.Dir))
	}
	return errors.Join(errs...)
}

func (f *runFlags) checkControllers() error {
	var errs []error
	for _, c := range f.Controllers {
		if c.Validate != nil {
			errs = append(errs, c.Validate(&f.Settings))
		}
	}
	// Two controllers that share a flag find the same mistake in it.
	errs = slices.CompactFunc(slices.DeleteFunc(errs, func(err error) bool { return err == nil }), func(a, b error) bool { return a.Error() == b.Error() })
	return errors.Join(errs...)
}
