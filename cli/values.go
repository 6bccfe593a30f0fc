package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/svcbridge/svcbridge/controller/core/guard"
)

// cidrsByRemote is a flag of the form NAME=CIDR,CIDR,NAME=CIDR.
type cidrsByRemote map[string][]netip.Prefix

func (c cidrsByRemote) Set(text string) error {
	remote := ""
	for item := range strings.SplitSeq(text, ",") {
		if name, rest, named := strings.Cut(item, "="); named {
			remote, item = strings.TrimSpace(name), rest
		}
		if remote == "" {
			return errors.New("start with the remote's name, as in east=10.1.0.0/16")
		}
		cidr, err := netip.ParsePrefix(strings.TrimSpace(item))
		if err != nil {
			return fmt.Errorf("%q is not a range; write it like 10.1.0.0/16 or fd00:1::/64", item)
		}
		c[remote] = append(c[remote], cidr.Masked())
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
