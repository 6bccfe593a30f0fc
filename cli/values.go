package cli

import (
	"errors"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/guard"
	"github.com/svcbridge/svcbridge/kube/meta"
)

// itemsByRemote reads a list of the form ITEM,NAME=ITEM,ITEM, and yields each item with the last name
// before it. The items before the first name get unnamed.
func itemsByRemote(text, unnamed string) iter.Seq2[string, string] {
	return func(yield func(remote, item string) bool) {
		remote := unnamed
		for item := range strings.SplitSeq(strings.TrimRight(text, ", \r\n"), ",") {
			if name, rest, named := strings.Cut(item, "="); named {
				remote, item = strings.TrimSpace(name), rest
			}
			if !yield(remote, item) {
				return
			}
		}
	}
}

// cidrsByRemote is a flag of the form NAME=CIDR,CIDR,NAME=CIDR.
type cidrsByRemote map[string][]netip.Prefix

func (c cidrsByRemote) Set(text string) error {
	for remote, item := range itemsByRemote(text, "") {
		if remote == "" {
			return errors.New("start with the remote's name, as in east=10.1.0.0/16")
		}
		cidr, err := controller.ParseRange(item)
		if err != nil {
			return err
		}
		c[remote] = append(c[remote], cidr)
	}
	return nil
}

func (c cidrsByRemote) String() string {
	var items []string
	for _, remote := range slices.Sorted(maps.Keys(c)) {
		for _, cidr := range c[remote] {
			items = append(items, remote+"="+cidr.String())
		}
	}
	return strings.Join(items, ",")
}

func (cidrsByRemote) Type() string { return "ranges" }

// globsByRemote is a flag of the form GLOB,GLOB,NAME=GLOB,GLOB. The globs before the first
// name are for all remotes.
type globsByRemote map[string]meta.Globs

func (g globsByRemote) Set(text string) error {
	for remote, item := range itemsByRemote(text, controller.AllRemotes) {
		globs := g[remote]
		if err := globs.Add(item); err != nil {
			return err
		}
		g[remote] = globs
	}
	return nil
}

func (g globsByRemote) String() string {
	var items []string
	for _, remote := range slices.Sorted(maps.Keys(g)) {
		for _, glob := range g[remote].Include {
			items = append(items, remote+"="+glob)
		}
		for _, glob := range g[remote].Exclude {
			items = append(items, remote+"=!"+glob)
		}
	}
	return strings.Join(items, ",")
}

func (globsByRemote) Type() string { return "globs" }

// dnsServer is a flag that takes an IP address, with a port if that is not 53.
type dnsServer netip.AddrPort

func (d *dnsServer) Set(text string) error {
	text = strings.TrimSpace(text)
	server, err := netip.ParseAddrPort(text)
	if addr, bareErr := netip.ParseAddr(strings.Trim(text, "[]")); bareErr == nil {
		server, err = netip.AddrPortFrom(addr, 53), nil
	}
	if err != nil || server.Port() == 0 {
		return errors.New("give an IP address, such as 10.96.0.10 or 10.96.0.10:5353")
	}
	*d = dnsServer(server)
	return nil
}

func (d *dnsServer) String() string {
	if server := netip.AddrPort(*d); server.IsValid() {
		return server.String()
	}
	return ""
}

func (*dnsServer) Type() string { return "address" }

// durationOrNever is a flag that takes a duration or the word "never".
type durationOrNever time.Duration

func (d *durationOrNever) Set(text string) error {
	value, err := time.ParseDuration(text)
	if text == "never" {
		value = guard.Forever
	} else if err != nil || value < 0 {
		return errors.New(`use a duration such as 24h, or "never"`)
	}
	*d = durationOrNever(value)
	return nil
}

func (d *durationOrNever) String() string {
	if time.Duration(*d) == guard.Forever {
		return "never"
	}
	return time.Duration(*d).String()
}

func (*durationOrNever) Type() string { return "duration" }
