package config

import (
	"strings"

	"github.com/spf13/pflag"
)

// Section is a group of settings, each of which is a flag and a key in the file.
type Section struct {
	// Key is the section's key in the file, or "" for the top level.
	Key string
	// FlagPrefix is left out of the keys: --mirror-copy-labels is copyLabels under mirror.
	FlagPrefix string
	// Flags set the section's typed fields. A flag that an earlier section has keeps its key there.
	Flags *pflag.FlagSet
	// PerRemote are the settings of which each remote has its own value.
	PerRemote []RemoteSetting
}

// NewFlags returns an empty set that keeps its flags in the order of their declaration.
func NewFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	return flags
}

// initialisms are written as in Kubernetes' own APIs.
var initialisms = map[string]string{"api": "API", "cidrs": "CIDRs", "ip": "IP", "qps": "QPS"}

// keyOf returns the path of a flag's key, such as mirror.copyLabels.
func (s Section) keyOf(flag string) string {
	words := strings.Split(strings.TrimPrefix(flag, s.FlagPrefix), "-")
	key := words[0]
	for _, word := range words[1:] {
		if spelled, isInitialism := initialisms[word]; isInitialism {
			key += spelled
		} else {
			key += strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return joinKeys(s.Key, key)
}

func joinKeys(parent, key string) string {
	if parent == "" {
		return key
	}
	return parent + "." + key
}

// Controller is what the configuration knows of a controller.
type Controller struct {
	Name string
	// Sections are its own settings. Giving one is a mistake unless the controller is enabled.
	Sections []Section
	// Uses are the shared features that it has.
	Uses []Use
	// Validate checks its settings once, without any request. It may be nil.
	Validate func(*Settings) error
	// ValidateRemotes checks Settings.Remotes, also after each edit of the file. It may be nil.
	ValidateRemotes func(*Settings) error
}

// Feature is something that several controllers have, but not all. A setting of a feature that no
// enabled controller uses is a mistake, since it would silently do nothing.
type Feature string

// Each feature has one section, in Settings.sections.
const (
	FeatureRemotes          Feature = "remotes"
	FeatureDNS              Feature = "dns"
	FeatureProbes           Feature = "probes"
	FeatureStaleness        Feature = "staleness"
	FeatureAdoption         Feature = "adoption"
	FeatureCreateNamespaces Feature = "create-namespaces"
)

// Use says that a controller has a feature.
type Use struct {
	Feature Feature
	// While, if set, reports whether the controller uses the feature under these settings. Needs
	// then names the setting that makes it do so.
	While func(*Settings) bool
	Needs string
}

// RemoteReaderUses returns the features of every controller that reads remotes.
func RemoteReaderUses() []Use {
	return []Use{
		{Feature: FeatureRemotes},
		{Feature: FeatureProbes},
		{Feature: FeatureAdoption},
		{Feature: FeatureCreateNamespaces},
		// A remote's only host names are those of its load balancers.
		{Feature: FeatureDNS, While: usesLoadBalancers, Needs: "--remote-addresses NAME=external"},
	}
}

// A Loader notes on each flag what the help and the docs show of it.
const (
	keyAnnotation     = "svcbridge.io/key"
	usersAnnotation   = "svcbridge.io/users"
	choicesAnnotation = "svcbridge.io/choices"
)

// KeyOf returns a flag's key in the file, or "" if it has none.
func KeyOf(flag *pflag.Flag) string { return strings.Join(flag.Annotations[keyAnnotation], "") }

// UsersOf returns the controllers that use a flag. It returns none for a flag that all use.
func UsersOf(flag *pflag.Flag) []string { return flag.Annotations[usersAnnotation] }

// Suggest has editors offer these values for a flag's key.
func Suggest(flag *pflag.Flag, choices ...string) { annotate(flag, choicesAnnotation, choices...) }

func annotate(flag *pflag.Flag, name string, values ...string) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[name] = values
}
