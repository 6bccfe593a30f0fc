package meta

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const hashLength = 10

// FitName returns name if it has at most 63 characters. A longer one is cut and
// given a hash of the whole, so that names which differ stay different.
func FitName(name string) string {
	if len(name) <= validation.DNS1035LabelMaxLength {
		return name
	}
	return WithHash(name, name)
}

// WithHash appends a hash of identity to as much of stem as fits.
func WithHash(stem, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	stem = stem[:min(len(stem), validation.DNS1035LabelMaxLength-hashLength-1)]
	return strings.TrimRight(stem, "-") + "-" + hex.EncodeToString(sum[:hashLength/2])
}

// FlatName is the name of a Service in the one-namespace layout. The separator
// is semaphore-service-mirror's, on which users' CoreDNS rules depend.
func FlatName(prefix, namespace, name string) string {
	return FitName(prefix + "-" + namespace + "-73736d-" + name)
}
