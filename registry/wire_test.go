package registry

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"
)

func anyText() *rapid.Generator[string] {
	return rapid.OneOf(rapid.StringN(1, 200, -1), rapid.StringMatching(`[a-bA./=_-]{1,5}`),
		rapid.StringMatching(`[a-z]{60,260}`))
}

func anyInstance() *rapid.Generator[Instance] {
	tag := rapid.OneOf(anyText(), rapid.StringMatching(`service(Name|Id|Address|Port)(=[a-z]*)?`))
	address := rapid.StringMatching(
		`192\.0\.2\.[1-9]|2001:[dD]b8::[0-9a-f]{1,4}|fe80::1%eth0|([a-zA-Z]{1,60}\.){1,3}test\.?`)
	return rapid.Custom(func(t *rapid.T) Instance {
		in, err := Instance{
			Name:    anyText().Draw(t, "name"),
			ID:      rapid.OneOf(rapid.Just(""), anyText()).Draw(t, "id"),
			Address: address.Draw(t, "address"),
			Port:    rapid.IntRange(1, 65535).Draw(t, "port"),
			Tags:    rapid.SliceOfN(tag, 0, 6).Draw(t, "tags"),
		}.normalized()
		if err != nil {
			t.Fatal(err)
		}
		return in
	})
}

func TestEveryInstanceRoundTripsThroughAValidLease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyInstance().Draw(t, "instance")
		lease := &coordinationv1.Lease{ObjectMeta: encode(want, rapid.Bool().Draw(t, "exclusive"))}
		if problems := apivalidation.ValidateObjectMeta(&lease.ObjectMeta, false, apivalidation.NameIsDNSSubdomain,
			field.NewPath("metadata")); len(problems) > 0 {
			t.Fatal(problems)
		}
		lease.Labels["added-by"] = "webhook"
		if got, err := Decode(lease); err != nil || !got.equal(want) {
			t.Fatalf("Decode = %+v, %v", got, err)
		}
		if lease.Labels[labelName] != labelValue(want.Name) || !(filter{want.Name, want.Tags}).matches(lease, want) {
			t.Fatal("a query for its own name and tags would miss it")
		}
	})
}

func TestInstancesNeverShareALease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[aA/.-]{2,4}`).Draw(t, "text")
		names := map[string]bool{}
		for cut := range len(text) {
			names[leaseName(Instance{Name: text[:cut], ID: text[cut:]}, false)] = true
		}
		if len(names) != len(text) {
			t.Fatalf("%d instances got the names %v", len(text), names)
		}
	})
}

func TestEncodeAgreesWithExistingClients(t *testing.T) {
	in := Instance{
		"team/db", "pod/a", "192.0.2.1", 5432, []string{"path=v1/x", "primary", "servicePort=1", "not a key"},
	}
	want := metav1.ObjectMeta{
		Name: "team-db",
		Labels: map[string]string{
			"serviceName": "team.db", "serviceId": "pod.a", "serviceAddress": "192.0.2.1", "servicePort": "5432",
			"path": "v1.x", "primary": "",
		},
		Annotations: map[string]string{
			"svcbridge.io/registry-format": "1",
			"svcbridge.io/registry-name":   "team/db",
			"svcbridge.io/registry-id":     "pod/a",
			"svcbridge.io/registry-tags":   `["path=v1/x","primary","servicePort=1","not a key"]`,
		},
	}
	if diff := cmp.Diff(want, encode(in, true)); diff != "" {
		t.Error(diff)
	}
}

func labelsOnlyLease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "db", Annotations: map[string]string{}, Labels: map[string]string{
			"serviceName": "db", "serviceId": "a", "serviceAddress": "192.0.2.1", "servicePort": "5432", "path": "v1.x",
			"primary": "",
		}},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("a"), LeaseDurationSeconds: new(int32(10))},
	}
}

func TestTagsOfExistingClients(t *testing.T) {
	lease := labelsOnlyLease()
	in, err := Decode(lease)
	if want := (Instance{"db", "a", "192.0.2.1", 5432, []string{"path=v1.x", "primary"}}); err != nil ||
		!in.equal(want) {
		t.Fatalf("Decode = %+v, %v", in, err)
	}
	for tags, want := range map[string]bool{
		"": true, "primary": true, "primary=": true, "path=v1/x primary": true,
		"path": false, "primary=x": false, "primary other": false, "servicePort=5432": false,
	} {
		if got := (filter{"db", strings.Fields(tags)}).matches(lease, in); got != want {
			t.Errorf("tags %q match = %t", tags, got)
		}
	}
}

func TestDecodeTellsForeignFromMalformed(t *testing.T) {
	for _, c := range []struct {
		want    string
		foreign bool
		spoil   func(*coordinationv1.Lease)
	}{
		{"no label serviceId", true, func(l *coordinationv1.Lease) { delete(l.Labels, labelID) }},
		{`format "2"`, true, func(l *coordinationv1.Lease) { l.Annotations[annotationFormat] = "2" }},
		{"invalid port", false, func(l *coordinationv1.Lease) { l.Labels[labelPort] = "http" }},
		{"invalid port", false, func(l *coordinationv1.Lease) { l.Labels[labelPort] = "65536" }},
		{"invalid address", false, func(l *coordinationv1.Lease) { l.Labels[labelAddress] = "" }},
		{"invalid tags", false, func(l *coordinationv1.Lease) { l.Annotations[annotationTags] = "{" }},
	} {
		lease := labelsOnlyLease()
		c.spoil(lease)
		if _, err := Decode(lease); err == nil || !strings.Contains(err.Error(), c.want) ||
			errors.Is(err, ErrNotRegistration) != c.foreign {
			t.Errorf("got %v, want %q (foreign: %t)", err, c.want, c.foreign)
		}
	}
}

func TestInvalidInputNamesTheField(t *testing.T) {
	for _, c := range []struct {
		field string
		spoil func(*Instance, *time.Duration)
	}{
		{"name", func(in *Instance, _ *time.Duration) { in.Name = "" }},
		{"id", func(in *Instance, _ *time.Duration) { in.ID = "\xff" }},
		{"id", func(in *Instance, _ *time.Duration) { in.ID = strings.Repeat("x", maxTextBytes+1) }},
		{"address", func(in *Instance, _ *time.Duration) { in.Address = "192.0.2.1:80" }},
		{"address", func(in *Instance, _ *time.Duration) { in.Address = "192.0.2.256" }},
		{"address", func(in *Instance, _ *time.Duration) { in.Address = "[2001:db8::1]" }},
		{"port", func(in *Instance, _ *time.Duration) { in.Port = 0 }},
		{"tags[1]", func(in *Instance, _ *time.Duration) { in.Tags = []string{"a", ""} }},
		{"tags", func(in *Instance, _ *time.Duration) { in.Tags = []string{strings.Repeat("x", maxTagsBytes+1)} }},
		{"ttl", func(_ *Instance, ttl *time.Duration) { *ttl = 0 }},
		{"ttl", func(_ *Instance, ttl *time.Duration) { *ttl = 1500 * time.Millisecond }},
	} {
		in, ttl := Instance{Name: "web", Address: "192.0.2.1", Port: 80}, DefaultTTL
		c.spoil(&in, &ttl)
		if _, err := new(Client).Register(t.Context(), in, TTL(ttl)); err == nil ||
			!strings.HasPrefix(err.Error(), "invalid "+c.field) {
			t.Errorf("bad %s: got %v", c.field, err)
		}
	}
}
