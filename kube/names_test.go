package kube

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"
)

// Released names must never change. The hashes are those of sha256sum.
func TestGeneratedNamesAreStable(t *testing.T) {
	for _, test := range [][2]string{
		{FitName(strings.Repeat("a", 63)), strings.Repeat("a", 63)},
		{FitName(strings.Repeat("a", 64)), strings.Repeat("a", 52) + "-ffe054fe7a"},
		{sliceName("web-east", Slice{ID: "east/shop/web-x", AddressType: discoveryv1.AddressTypeIPv4}), "web-east-493bd50af8"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
}

func TestOriginSurvivesItsMarks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := cache.NewObjectName(rapid.SampledFrom([]string{"", "shop"}).Draw(t, "namespace"), rapid.StringN(1, -1, -1).Draw(t, "name"))
		p := &pass{Writer: &Writer{}, origin: Origin{Producer{"mirror", "east"}, key}}
		if got, ok := OriginOf(p.mergeService(nil, Wanted{Service: &corev1.Service{}})); !ok || got != p.origin {
			t.Fatalf("got %#v", got)
		}
	})
}

func TestRedact(t *testing.T) {
	got := Redact(errors.New(`Get "https://user:secret@host:6443/api?token=secret": refused; is it up?`))
	if want := `Get "https://host:6443/api": refused; is it up?`; got != want {
		t.Errorf("got %s", got)
	}
}
