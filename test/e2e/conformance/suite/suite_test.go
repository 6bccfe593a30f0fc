// Package suite compiles the official conformance suite of the Multi-Cluster
// Services API, unchanged, in a module that keeps its dependencies apart.
package suite

import (
	"testing"

	"sigs.k8s.io/mcs-api/conformance"
)

func TestConformance(t *testing.T) { conformance.TestConformance(t) }
