package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// This file has the flags that choose what is imported, and under which addresses.

// minPeriod keeps a mistyped unit from flooding DNS or the endpoints.
const minPeriod = 100 * time.Millisecond

func (f *runFlags) bindEndpointFlags(fs *pflag.FlagSet) {
	f.RemoteAddresses, f.RemoteNodeAddress, f.ImportNamespaces = controller.ByRemote{}, controller.ByRemote{}, globsByRemote{}
	fs.Var(f.RemoteAddresses, "remote-addresses", "`NAME=MODE`: reach a remote's Services through its pods, its external load balancers or a nodeport; * names all remotes; repeatable; default: pods")
	fs.Var(f.RemoteNodeAddress, "remote-node-address", "`NAME=KIND`: use the internal or the external address of a remote's nodes; * names all remotes; repeatable; default: internal")
	fs.Var(globsByRemote(f.ImportNamespaces), "import-namespaces", "`[NAME=]GLOB,...`: the namespaces to import from all remotes, or from one; !GLOB excludes; repeatable; default: all")
	fs.DurationVar(&f.RemovalDelay, "removal-delay", 0, "how long a Service whose source is gone stays, without endpoints, to keep its ClusterIP")
	fs.BoolVar(&f.ZoneHints, "zone-hints", false, "keep traffic in its zone, for the Services whose source asks for that")
	fs.DurationVar(&f.DNS.Period, "dns-period", 30*time.Second, "how often each host name is resolved")
	fs.Var((*dnsServer)(&f.DNS.Server), "dns-server", "`IP[:PORT]` of the DNS server for host names; default: the system's resolver")
	fs.BoolVar(&f.PathCheck, "path-check", true, "check that each remote's addresses answer from here, and fail over from a remote when they stop")
	fs.BoolVar(&f.Probe, "probe", false, "probe the endpoints of the Services that ask for it with svcbridge.io/probe")
	fs.DurationVar(&f.ProbePeriod, "probe-period", 5*time.Second, "how often each endpoint is probed")
}

func (f *runFlags) checkEndpointFlags() error {
	errs := []error{
		f.checkChoices("remote-addresses", f.RemoteAddresses, string(remotes.Pods), string(remotes.External), string(remotes.NodePort)),
		f.checkChoices("remote-node-address", f.RemoteNodeAddress, "internal", "external"),
	}
	anyIndirect := slices.ContainsFunc(slices.Collect(maps.Values(f.RemoteAddresses)), func(mode string) bool { return mode != string(remotes.Pods) })
	for remote := range f.RemoteNodeAddress {
		if !anyIndirect || remote != controller.AllRemotes && f.AddressMode(remote) == remotes.Pods {
			errs = append(errs, fmt.Errorf("--remote-node-address: it has no effect while pod addresses are used; add --remote-addresses '%s=nodeport', or remove it", remote))
		}
	}
	for remote := range f.ImportNamespaces {
		if remote != controller.AllRemotes {
			errs = append(errs, f.CheckRemote("import-namespaces", remote))
		}
	}
	for flag, period := range map[string]time.Duration{"dns-period": f.DNS.Period, "probe-period": f.ProbePeriod} {
		if period < minPeriod {
			errs = append(errs, fmt.Errorf("--%s: %s is too short; use %s or more", flag, period, minPeriod))
		}
	}
	if f.flags.Changed("probe-period") && !f.Probe {
		errs = append(errs, errors.New("--probe-period: it has no effect without --probe; add that, or remove it"))
	}
	if f.RemovalDelay < 0 {
		errs = append(errs, fmt.Errorf("--removal-delay: %s is negative; use 0 or a duration such as 10m", f.RemovalDelay))
	}
	return errors.Join(errs...)
}

// checkDNSFlags refuses a flag of the resolver if no enabled controller would ask it for a name.
func (f *runFlags) checkDNSFlags() error {
	given := slices.IndexFunc(controller.DNSFlags, f.flags.Changed)
	if given < 0 {
		return nil
	}
	flag := controller.DNSFlags[given]
	var missing []string
	for _, c := range f.Controllers {
		if !slices.Contains(c.Shares, flag) {
			continue
		}
		if c.ToResolve == nil || c.ToResolve(&f.Settings) == "" {
			return nil
		}
		missing = append(missing, c.ToResolve(&f.Settings))
	}
	return fmt.Errorf("--%s: it has no effect, since no host name is resolved without %s; add that, or remove it", flag, strings.Join(slices.Compact(missing), " or "))
}

// checkChoices puts the values of a NAME=CHOICE flag into lower case, and checks them.
func (f *runFlags) checkChoices(flag string, values controller.ByRemote, choices ...string) error {
	var errs []error
	for remote, value := range values {
		if values[remote] = strings.ToLower(strings.TrimSpace(value)); !slices.Contains(choices, values[remote]) {
			errs = append(errs, fmt.Errorf("--%s: %q is not valid; pick from %s", flag, value, strings.Join(choices, ", ")))
		}
		if remote != controller.AllRemotes {
			errs = append(errs, f.CheckRemote(flag, remote))
		}
	}
	return errors.Join(errs...)
}
