package endpoints

import (
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/kube/meta"
)

func TestTruncate(t *testing.T) {
	// Each word is a slice, and each letter an endpoint. A capital is not ready, and a digit is of IPv6.
	parse := func(text string) (list []meta.DesiredSlice) {
		for i, word := range strings.Fields(text) {
			slice := meta.DesiredSlice{ID: string(rune('a' + i)), AddressType: discoveryv1.AddressTypeIPv4}
			for _, letter := range strings.Split(word, "") {
				if letter <= "9" {
					slice.AddressType = discoveryv1.AddressTypeIPv6
				}
				address := strings.ToLower(letter)
				slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
					Addresses:  []string{address},
					Conditions: discoveryv1.EndpointConditions{Ready: new(address == letter)},
				})
			}
			list = append(list, slice)
		}
		return list
	}
	for name, test := range map[string]struct{ written, wanted, want string }{
		"new slices are left out":            {"ab", "cd ab ef", "[ab]"},
		"a slice doesn't grow":               {"bc", "abcd", "[bc]"},
		"an endpoint that left is replaced":  {"ab", "a cd", "[a][c]"},
		"a ready one replaces an unready":    {"ab", "aB cd", "[a][c]"},
		"unready ones fill the rest":         {"abc", "aBC DE", "[abc]"},
		"each family keeps its share":        {"ab 1", "cde 23", "[cd][2]"},
		"a source without any keeps a slice": {"", "ab cd", "[]"},
	} {
		var written []*discoveryv1.EndpointSlice
		for _, slice := range parse(test.written) {
			written = append(written,
				&discoveryv1.EndpointSlice{AddressType: slice.AddressType, Endpoints: slice.Endpoints})
		}
		got := ""
		kept, _ := truncate(parse(test.wanted), written,
			func([]meta.DesiredSlice) map[probe.Position]probe.Verdict { return nil })
		for _, slice := range kept {
			got += "["
			for _, e := range slice.Endpoints {
				got += e.Addresses[0]
			}
			got += "]"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
