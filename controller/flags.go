package controller

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// This file has the flag types and checks that several controllers need.

// Selector is a flag that holds a label selector which is not empty.
type Selector struct{ labels.Selector }

// NewSelector returns a Selector whose default is key=true.
func NewSelector(key string) *Selector {
	return &Selector{labels.SelectorFromSet(labels.Set{key: "true"})}
}

// Set implements pflag.Value.
func (s *Selector) Set(text string) error {
	selector, err := labels.Parse(text)
	if err != nil {
		return fmt.Errorf("%w; write a label selector such as team=shop,tier!=test", err)
	}
	if selector.Empty() {
		return errors.New("an empty selector would take every Service; name a label, such as svcbridge.io/export=true")
	}
	s.Selector = selector
	return nil
}

// Type implements pflag.Value.
func (*Selector) Type() string { return "selector" }

// ByRemote is a flag that holds NAME=VALUE pairs. It may be repeated, or be
// given several pairs with commas between them.
type ByRemote map[string]string

// Set implements pflag.Value.
func (b ByRemote) Set(text string) error {
	for pair := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if name == "" || value == "" {
			return fmt.Errorf("%q is not a pair; write the remote's name, = and a value, as in east=VALUE", pair)
		}
		if _, repeated := b[name]; repeated {
			return fmt.Errorf("the remote %q is given twice; give each name once", name)
		}
		b[name] = value
	}
	return nil
}

func (b ByRemote) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(b)) {
		pairs = append(pairs, name+"="+b[name])
	}
	return strings.Join(pairs, ",")
}

// Type implements pflag.Value.
func (ByRemote) Type() string { return "pairs" }

// CheckRemote returns an error if a flag names a remote that can't exist, since
// a mistyped name would silently switch the setting off.
func (s *Settings) CheckRemote(flag, name string) error {
	if err := s.Remotes.CheckName(name); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	if !slices.Contains(s.Remotes.Names(), name) && s.Remotes.Dir == "" {
		return fmt.Errorf("--%s: there is no remote %q; correct the name, or add --remote-kubeconfig %s=PATH", flag, name, name)
	}
	return nil
}

// CheckLabel returns an error if a flag's value can't be a namespace's name.
func CheckLabel(flag, value string) error {
	if len(validation.IsDNS1123Label(value)) > 0 {
		return fmt.Errorf("--%s: %q is not a valid name; use at most 63 of a-z, 0-9 and inner dashes", flag, value)
	}
	return nil
}

// CheckWritable returns an error if a flag names a namespace that the daemon
// can't write to.
func (s *Settings) CheckWritable(flag, namespace string) error {
	if s.WatchNamespace != "" && namespace != s.WatchNamespace {
		return fmt.Errorf("--%s: %q is outside --watch-namespace; set both to %q", flag, namespace, s.WatchNamespace)
	}
	return CheckLabel(flag, namespace)
}

// ParseRange reads one range of a flag that limits addresses.
func ParseRange(text string) (netip.Prefix, error) {
	cidr, err := netip.ParsePrefix(strings.TrimSpace(text))
	if err != nil {
		return cidr, fmt.Errorf("%q is not a range; write it like 10.1.0.0/16 or fd00:1::/64", text)
	}
	return cidr.Masked(), nil
}
