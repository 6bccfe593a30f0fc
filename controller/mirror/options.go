package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

type options struct {
	copiers                meta.Copiers
	clusterName, namespace string

	selector                                       *controller.Selector
	prefixes                                       controller.ByRemote
	excludeNamespaces, copyLabels, copyAnnotations []string
	clusterDomain                                  string
	remoteDomains                                  controller.ByRemote
}

func newOptions() *options {
	return &options{selector: controller.NewSelector(meta.LabelExport), prefixes: controller.ByRemote{}, remoteDomains: controller.ByRemote{}}
}

func (o *options) flags() *pflag.FlagSet {
	fs := pflag.NewFlagSet(name, pflag.ContinueOnError)
	fs.Var(o.selector, "mirror-selector", "label selector for the remote Services to mirror")
	fs.Var(o.prefixes, "mirror-prefix", "`NAME=PREFIX`: what a remote's mirrors start with under --mirror-namespace, in place of its name; repeatable")
	fs.StringSliceVar(&o.excludeNamespaces, "mirror-exclude-namespaces", []string{"kube-*"}, "`globs` for remote namespaces that are never mirrored")
	fs.StringSliceVar(&o.copyLabels, "mirror-copy-labels", nil, "`globs` for the label keys to copy to mirrors")
	fs.StringSliceVar(&o.copyAnnotations, "mirror-copy-annotations", nil, "`globs` for the annotation keys to copy to mirrors")
	fs.StringVar(&o.clusterDomain, "mirror-cluster-domain", "", "this cluster's DNS `domain`, for ExternalName mirrors that point at other mirrors; default: that in /etc/resolv.conf, then "+defaultClusterDomain)
	fs.Var(o.remoteDomains, "mirror-remote-domain", "`NAME=DOMAIN`: a remote's cluster domain, if it is neither this cluster's nor "+defaultClusterDomain+"; repeatable")
	return fs
}

func (o *options) validate(s *controller.Settings) error {
	for _, remote := range slices.Sorted(maps.Keys(o.prefixes)) {
		if err := s.CheckRemote("mirror-prefix", remote); err != nil {
			return err
		}
		if prefix := o.prefixes[remote]; len(validation.IsDNS1035Label(prefix)) > 0 {
			return fmt.Errorf("--mirror-prefix: %q can't start a Service's name; use a-z, 0-9 and inner dashes, with a letter first", prefix)
		}
	}
	if err := o.validateDomains(s); err != nil {
		return err
	}
	users := map[string]string{}
	for _, remote := range s.Remotes.Names() {
		prefix := o.prefix(remote)
		if other, taken := users[prefix]; taken && s.MirrorNamespace != "" {
			return fmt.Errorf("--mirror-prefix: %s and %s would both use %q; give each its own", other, remote, prefix)
		}
		users[prefix] = remote
	}
	for flag, patterns := range map[string][]string{
		"mirror-exclude-namespaces": o.excludeNamespaces, "mirror-copy-labels": o.copyLabels, "mirror-copy-annotations": o.copyAnnotations,
	} {
		for _, pattern := range patterns {
			if !validGlob.MatchString(strings.TrimSpace(pattern)) {
				return fmt.Errorf("--%s: %q can never match; use letters, digits and -_./ with * for any text and ? for one character", flag, pattern)
			}
		}
	}
	return nil
}

func (o *options) validateDomains(s *controller.Settings) error {
	check := func(flag, domain string) error {
		if len(validation.IsDNS1123Subdomain(normalDomain(domain))) > 0 {
			return fmt.Errorf("--%s: %q is not a DNS name; give a domain such as %s", flag, domain, defaultClusterDomain)
		}
		return nil
	}
	for _, remote := range slices.Sorted(maps.Keys(o.remoteDomains)) {
		if err := cmp.Or(s.CheckRemote("mirror-remote-domain", remote), check("mirror-remote-domain", o.remoteDomains[remote])); err != nil {
			return err
		}
	}
	return check("mirror-cluster-domain", cmp.Or(o.clusterDomain, defaultClusterDomain))
}

func (o *options) localDomain() string {
	if o.clusterDomain != "" {
		return normalDomain(o.clusterDomain)
	}
	text, _ := os.ReadFile("/etc/resolv.conf") // Without the file, the default domain is used.
	return clusterDomainIn(string(text))
}

func (o *options) prefix(remote string) string { return cmp.Or(o.prefixes[remote], remote) }

func (o *options) planner(remote string, own remotes.Options) planner {
	localDomain := o.localDomain()
	remoteDomains := []string{localDomain, defaultClusterDomain}
	declared, domainDeclared := o.remoteDomains[remote]
	if domainDeclared {
		remoteDomains = []string{normalDomain(declared)}
	}
	return planner{
		localDomain:     localDomain,
		remoteDomains:   remoteDomains,
		domainDeclared:  domainDeclared,
		remote:          remote,
		prefix:          o.prefix(remote),
		namespace:       o.namespace,
		rules:           plan.ImportRules{Importer: o.clusterName, Namespaces: own.ImportNamespaces},
		excluded:        globs(o.excludeNamespaces),
		copyLabels:      globs(o.copyLabels),
		copyAnnotations: globs(o.copyAnnotations),
	}
}

var validGlob = regexp.MustCompile(`^[-\w./*?]*$`)

func globs(patterns []string) func(string) bool {
	return func(name string) bool { return meta.MatchesAny(patterns, name) }
}
