package consulexport

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
)

func TestShortLivedNamespacesUnderOneNameAreForgotten(t *testing.T) {
	m, key := newMembers(), plan.Key{Name: "web"}
	lasting := cache.NewObjectName("shop", "web")
	m.set(lasting, &corev1.Service{}, key, true)
	var last cache.ObjectName
	for n := range 1000 {
		last = cache.NewObjectName(fmt.Sprint("preview-", n), "web")
		m.set(last, &corev1.Service{}, key, true)
		m.set(last, nil, plan.Key{}, false)
	}
	// A removal reads each of these.
	if seen := m.lastSeen(key); len(seen) > 10 || !seen.HasAll(lasting, last) {
		t.Errorf("%d Services are remembered, which should be a few with %s and %s", len(seen), lasting, last)
	}
}
