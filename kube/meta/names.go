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
	return strings.TrimRight(name[:validation.DNS1035LabelMaxLength-hashLength-1], "-") + "-" + Hash(name)
}

// Hash returns the short hash that generated names end in.
func Hash(identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:hashLength/2])
}

// FlatName is the name of a Service in the one-namespace layout. The separator
// is semaphore-service-mirror's, on which users' CoreDNS rules depend.
func FlatName(prefix, namespace, name string) string {
	return FitName(prefix + "-" + namespace + "-73736d-" + name)
}
