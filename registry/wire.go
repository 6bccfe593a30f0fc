package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	labelName    = "serviceName"
	labelID      = "serviceId"
	labelAddress = "serviceAddress"
	labelPort    = "servicePort"

	annotationPrefix  = "svcbridge.io/registry-"
	annotationFormat  = annotationPrefix + "format"
	annotationName    = annotationPrefix + "name"
	annotationID      = annotationPrefix + "id"
	annotationAddress = annotationPrefix + "address"
	annotationTags    = annotationPrefix + "tags"
	// annotationToken tells apart two processes that use the same ID.
	annotationToken = annotationPrefix + "token"

	formatVersion = "1"
)

// Selector is the label selector for the Leases that are registrations.
const Selector = labelName + "," + labelID + "," + labelAddress + "," + labelPort

var fixedLabels = strings.Split(Selector, ",")

// ErrNotRegistration means that a Lease serves some other purpose, or has a
// format that this version doesn't know. It must be left alone.
var ErrNotRegistration = errors.New("not a registration")

// Decode returns the instance that a Lease describes, live or not; a [Tracker]
// knows which. An error that doesn't wrap [ErrNotRegistration] means that the
// registration is malformed. The address may be any text that isn't empty.
func Decode(lease *coordinationv1.Lease) (Instance, error) {
	in, err := decode(lease)
	if err != nil {
		return Instance{}, fmt.Errorf("decode Lease %s: %w", lease.Name, err)
	}
	return in, nil
}

func decode(lease *coordinationv1.Lease) (Instance, error) {
	if err := checkRegistration(lease); err != nil {
		return Instance{}, err
	}
	port, err := strconv.Atoi(lease.Labels[labelPort])
	if err != nil {
		return Instance{}, fmt.Errorf("invalid port %q: must be a number", lease.Labels[labelPort])
	}
	tags, err := decodeTags(lease)
	in := Instance{
		Name:    cmp.Or(lease.Annotations[annotationName], lease.Labels[labelName]),
		ID:      cmp.Or(lease.Annotations[annotationID], lease.Labels[labelID]),
		Address: cmp.Or(lease.Annotations[annotationAddress], lease.Labels[labelAddress]),
		Port:    port,
		Tags:    tags,
	}
	return in, errors.Join(err, checkText("name", in.Name), checkText("address", in.Address), checkPort(port))
}

func checkRegistration(lease *coordinationv1.Lease) error {
	for _, key := range fixedLabels {
		if _, ok := lease.Labels[key]; !ok {
			return fmt.Errorf("%w: it has no label %s", ErrNotRegistration, key)
		}
	}
	if format := lease.Annotations[annotationFormat]; !labelsOnly(lease) && format != formatVersion {
		return fmt.Errorf("%w: its format %q is unknown to this version", ErrNotRegistration, format)
	}
	return nil
}

func decodeTags(lease *coordinationv1.Lease) ([]string, error) {
	var tags []string
	if exact, ok := lease.Annotations[annotationTags]; ok {
		if err := json.Unmarshal([]byte(exact), &tags); err != nil {
			return nil, fmt.Errorf("invalid tags: %s must be a JSON array of strings: %w", annotationTags, err)
		}
		return tags, nil
	}
	for _, key := range slices.Sorted(maps.Keys(lease.Labels)) {
		if !slices.Contains(fixedLabels, key) {
			tags = append(tags, strings.TrimSuffix(key+"="+lease.Labels[key], "="))
		}
	}
	return tags, nil
}

// labelsOnly reports whether one of the clients that predate the format
// annotation wrote the Lease.
func labelsOnly(lease *coordinationv1.Lease) bool {
	_, ok := lease.Annotations[annotationFormat]
	return !ok
}

// encode returns the name, labels and annotations of a valid instance's Lease.
func encode(in Instance, exclusive bool) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Name:        leaseName(in, exclusive),
		Labels:      map[string]string{},
		Annotations: map[string]string{annotationFormat: formatVersion},
	}
	for _, tag := range in.Tags {
		key, value, _ := strings.Cut(tag, "=")
		value = dotted(value)
		if len(validation.IsQualifiedName(key)) == 0 && fitsLabel(value) {
			meta.Labels[key] = value
		}
	}
	// The annotation is written even when there are no tags, so that labels which others add
	// never become tags.
	tags, _ := json.Marshal(append([]string{}, in.Tags...)) // Marshalling strings can't fail.
	meta.Annotations[annotationTags] = string(tags)

	set := func(label, short, annotation, exact string) {
		meta.Labels[label] = short
		if short != exact {
			meta.Annotations[annotation] = exact
		}
	}
	set(labelName, labelValue(in.Name), annotationName, in.Name)
	set(labelID, labelValue(in.ID), annotationID, in.ID)
	address := in.Address
	if !fitsLabel(address) {
		address = "" // A client that reads only labels would try to dial a hashed name.
	}
	set(labelAddress, address, annotationAddress, in.Address)
	meta.Labels[labelPort] = strconv.Itoa(in.Port)
	return meta
}

func leaseName(in Instance, exclusive bool) string {
	if !exclusive {
		return hashedName(in.Name, in.ID)
	}
	if name := strings.ReplaceAll(in.Name, "/", "-"); len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return hashedName(in.Name)
}

func labelValue(text string) string {
	if value := dotted(text); fitsLabel(value) {
		return value
	}
	return hashedName(text)
}

func dotted(text string) string { return strings.ReplaceAll(text, "/", ".") }

func fitsLabel(value string) bool { return len(validation.IsValidLabelValue(value)) == 0 }

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// hashedName returns a DNS label that resembles the parts and is unique to them.
func hashedName(parts ...string) string {
	const hashBytes = 8
	const room = validation.DNS1123LabelMaxLength - 1 - 2*hashBytes
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part) // Writing to a hash can't fail.
	}
	slug := notAlphanumeric.ReplaceAllString(strings.ToLower(strings.Join(parts, "-")), "-")
	slug = strings.Trim(slug[:min(len(slug), room)], "-")
	return strings.TrimPrefix(fmt.Sprintf("%s-%x", slug, hash.Sum(nil)[:hashBytes]), "-")
}

// A filter picks the instances of one service that have all of some tags.
type filter struct {
	name string
	tags []string
}

func (f filter) matches(lease *coordinationv1.Lease, in Instance) bool {
	spell := func(text string) string { return text }
	if labelsOnly(lease) {
		spell = dotted // The Lease's writer replaced each slash with a dot.
	}
	for _, wanted := range f.tags {
		key, value, _ := strings.Cut(wanted, "=")
		if !slices.ContainsFunc(in.Tags, func(tag string) bool {
			k, v, _ := strings.Cut(tag, "=")
			return k == key && v == spell(value)
		}) {
			return false
		}
	}
	return in.Name == spell(f.name)
}
