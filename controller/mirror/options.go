package mirror

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

type options struct {
	copiers                meta.Copiers
	clusterName, namespace string

	selector                                       *config.Selector
	excludeNamespaces, copyLabels, copyAnnotations []string
	clusterDomain                                  string
}

func newOptions() *options { return &options{selector: config.NewSelector(meta.LabelExport)} }

func (o *options) flags() *pflag.FlagSet {
	fs := config.NewFlags()
	fs.Var(o.selector, "mirror-selector", "label selector for the remote Services to mirror")
	fs.StringSliceVar(&o.excludeNamespaces, "mirror-exclude-namespaces", []string{"kube-*"},
		"`globs` for remote namespaces that are never mirrored")
	fs.StringSliceVar(&o.copyLabels, "mirror-copy-labels", nil, "`globs` for the label keys to copy to mirrors")
	fs.StringSliceVar(&o.copyAnnotations, "mirror-copy-annotations", nil,
		"`globs` for the annotation keys to copy to mirrors")
	fs.StringVar(&o.clusterDomain, "mirror-cluster-domain", "",
		"this cluster's DNS `domain`, for ExternalName mirrors that point at other mirrors; "+
			"default: that in /etc/resolv.conf, then "+defaultClusterDomain)
	return fs
}

var remoteSettings = []config.RemoteSetting{
	{
		Key: "mirrorPrefix", Flag: "mirror-prefix", Syntax: "NAME=PREFIX", ForAll: true,
		Usage: "what a remote's mirrors start with under --mirror-namespace, in place of its name",
		Field: func(s *remotes.Spec) pflag.Value { return (*config.Text)(&s.Options.MirrorPrefix) },
	},
	{
		Key: "clusterDomain", Flag: "mirror-remote-domain", Syntax: "NAME=DOMAIN", ForAll: true,
		Usage: "a remote's cluster domain, if it is neither this cluster's nor " + defaultClusterDomain,
		Field: func(s *remotes.Spec) pflag.Value { return (*config.Text)(&s.Options.ClusterDomain) },
	},
}

func (o *options) validate(*config.Settings) error {
	return errors.Join(
		checkDomain("mirror-cluster-domain", "", o.clusterDomain),
		checkGlobs("mirror-exclude-namespaces", o.excludeNamespaces),
		checkGlobs("mirror-copy-labels", o.copyLabels),
		checkGlobs("mirror-copy-annotations", o.copyAnnotations))
}

func validateRemotes(s *config.Settings) error {
	var errs []error
	users := map[string]string{}
	for _, remote := range append([]string{config.AllRemotes}, slices.Sorted(maps.Keys(s.Remotes.ByName))...) {
		own := s.RemoteOptions(remote)
		errs = append(errs, checkDomain("mirror-remote-domain", remote, own.ClusterDomain))
		if own.MirrorPrefix != "" && len(validation.IsDNS1035Label(own.MirrorPrefix)) > 0 {
			errs = append(errs, config.RemoteMistakef("mirror-prefix", remote,
				"%.80q can't start a Service's name; use a-z, 0-9 and inner dashes, with a letter first",
				own.MirrorPrefix))
		}
		// A remote without a connection may not be linked at all, so its prefix need not clash.
		if s.MirrorNamespace == "" || !s.Remotes.Of(remote).HasConnection() {
			continue
		}
		prefix := cmp.Or(own.MirrorPrefix, remote)
		if other, taken := users[prefix]; taken {
			errs = append(errs, config.RemoteMistakef("mirror-prefix", remote,
				"%s and %s would both use %q; give each its own", other, remote, prefix))
		}
		users[prefix] = remote
	}
	return errors.Join(errs...)
}

// checkDomain accepts "", which stands for the default. remote is "" for this cluster's domain.
func checkDomain(flag, remote, domain string) error {
	if domain != "" && len(validation.IsDNS1123Subdomain(normalDomain(domain))) > 0 {
		return config.RemoteMistakef(flag, remote,
			"%.80q is not a DNS name; give a domain such as %s", domain, defaultClusterDomain)
	}
	return nil
}

var validGlob = regexp.MustCompile(`^[-\w./*?]*$`)

func checkGlobs(flag string, patterns []string) error {
	for _, pattern := range patterns {
		if !validGlob.MatchString(strings.TrimSpace(pattern)) {
			return config.Mistakef(flag,
				"%q can never match; use letters, digits and -_./ with * for any text and ? for one character", pattern)
		}
	}
	return nil
}

func (o *options) localDomain() string {
	if o.clusterDomain != "" {
		return normalDomain(o.clusterDomain)
	}
	text, _ := os.ReadFile("/etc/resolv.conf") // Without the file, the default domain is used.
	return clusterDomainIn(string(text))
}

func (o *options) planner(remote string, own remotes.Options) planner {
	localDomain := o.localDomain()
	remoteDomains := []string{localDomain, defaultClusterDomain}
	if own.ClusterDomain != "" {
		remoteDomains = []string{normalDomain(own.ClusterDomain)}
	}
	return planner{
		localDomain:     localDomain,
		remoteDomains:   remoteDomains,
		domainDeclared:  own.ClusterDomain != "",
		remote:          remote,
		prefix:          cmp.Or(own.MirrorPrefix, remote),
		namespace:       o.namespace,
		rules:           plan.ImportRules{Importer: o.clusterName, Namespaces: own.ImportNamespaces},
		endpointsOnly:   own.Trust == remotes.EndpointsOnly,
		excluded:        globs(o.excludeNamespaces),
		copyLabels:      globs(o.copyLabels),
		copyAnnotations: globs(o.copyAnnotations),
	}
}

func globs(patterns []string) func(string) bool {
	return func(name string) bool { return meta.MatchesAny(patterns, name) }
}
