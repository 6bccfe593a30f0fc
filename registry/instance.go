package registry

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// An Instance is one process that offers a service. Readers get back every
// field exactly as it was registered.
type Instance struct {
	// Name is the name of the service.
	Name string `json:"name"`
	// ID tells the instances of a service apart. The default is Address-Port.
	ID string `json:"id"`
	// Address is an IP address, without brackets, or a host name.
	Address string `json:"address"`
	Port    int    `json:"port"`
	// Tags are "key=value" or a bare "key", which matches like "key=".
	Tags []string `json:"tags,omitempty"`
}

// HostPort returns the address and the port in the form that [net.Dial] takes.
func (in Instance) HostPort() string {
	return net.JoinHostPort(in.Address, strconv.Itoa(in.Port))
}

// The limits keep the largest instance, escaped as JSON, below the 256 KiB that
// Kubernetes allows for annotations.
const (
	maxTextBytes = 4 << 10
	maxTagsBytes = 24 << 10
)

// normalized returns a copy with the default ID filled in, and an error for each invalid
// field.
func (in Instance) normalized() (Instance, error) {
	err := errors.Join(checkText("name", in.Name), checkAddress(in.Address), checkPort(in.Port), checkTags(in.Tags))
	if in.ID != "" {
		err = errors.Join(err, checkText("id", in.ID))
	}
	in.ID = cmp.Or(in.ID, in.Address+"-"+strconv.Itoa(in.Port))
	return in.clone(), err
}

func (in Instance) clone() Instance {
	in.Tags = append([]string(nil), in.Tags...)
	return in
}

func (in Instance) compare(other Instance) int {
	return cmp.Or(
		cmp.Compare(in.Name, other.Name),
		cmp.Compare(in.ID, other.ID),
		cmp.Compare(in.Address, other.Address),
		cmp.Compare(in.Port, other.Port),
		slices.Compare(in.Tags, other.Tags),
	)
}

func (in Instance) equal(other Instance) bool { return in.compare(other) == 0 }

func checkText(field, value string) error {
	switch {
	case value == "":
		return fmt.Errorf("invalid %s: must not be empty", field)
	case len(value) > maxTextBytes:
		return fmt.Errorf("invalid %s: has %d bytes, the limit is %d", field, len(value), maxTextBytes)
	case !utf8.ValidString(value):
		return fmt.Errorf("invalid %s %q: must be UTF-8", field, value)
	}
	return nil
}

func checkAddress(address string) error {
	if err := checkText("address", address); err != nil {
		return err
	}
	if _, err := netip.ParseAddr(address); err == nil {
		return nil
	}
	host := strings.ToLower(strings.TrimSuffix(address, "."))
	mistypedIP := strings.Trim(host, "0123456789.") == ""
	if mistypedIP || len(validation.IsDNS1123SubdomainWithUnderscore(host)) > 0 {
		return fmt.Errorf("invalid address %q: must be an IP address or a host name, without port or brackets", address)
	}
	return nil
}

func checkPort(port int) error {
	if len(validation.IsValidPortNum(port)) > 0 {
		return fmt.Errorf("invalid port %d: must be from 1 to 65535", port)
	}
	return nil
}

func checkTags(tags []string) error {
	size := 0
	for i, tag := range tags {
		if tag == "" || !utf8.ValidString(tag) {
			return fmt.Errorf("invalid tags[%d] %q: must be key=value or key, in UTF-8", i, tag)
		}
		size += len(tag)
	}
	if size > maxTagsBytes {
		return fmt.Errorf("invalid tags: have %d bytes together, the limit is %d", size, maxTagsBytes)
	}
	return nil
}
