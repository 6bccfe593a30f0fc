package consulexport

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// listLifetime is how long one list of all Services confirms removals. After a restart there may be
// hundreds at once.
const listLifetime = 2 * time.Second

// lastList has the keys that the Services of one consistent list ask for.
type lastList struct {
	mu      sync.Mutex
	keys    sets.Set[plan.Key]
	expires time.Time
}

// confirm checks with a consistent read that no Service asks for a key, and otherwise returns
// kube.ErrCacheBehind. notFound is true if the key's Services are known, and none of them exists.
func (e *exporter) confirm(ctx context.Context, key plan.Key) (notFound bool, _ error) {
	names := e.members.lastSeen(key)
	if len(names) == 0 {
		return false, e.confirmByList(ctx, key)
	}
	notFound = true
	for name := range names {
		svc, err := e.services.Read(ctx, name)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return false, fmt.Errorf("read the Service %s: %w", name, err)
		}
		if asked, _ := e.opts.keyOf(svc); asked == key && e.opts.exports(svc, &remarks{}) {
			return false, fmt.Errorf("confirm the Service %s: %w", name, kube.ErrCacheBehind)
		}
		notFound = false
	}
	return notFound, nil
}

// confirmByList is for instances that were there before this process, and don't name their Service.
func (e *exporter) confirmByList(ctx context.Context, key plan.Key) error {
	e.lastList.mu.Lock()
	defer e.lastList.mu.Unlock()
	if time.Now().After(e.lastList.expires) {
		ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
		defer cancel()
		keys := sets.New[plan.Key]()
		if err := remotes.EachListed(ctx, e.manager.Local.Client.CoreV1().Services(e.manager.Local.Namespace).List,
			func(svc *corev1.Service) {
				asked, _ := e.opts.keyOf(svc)
				if e.opts.exports(svc, &remarks{}) {
					keys.Insert(asked)
				}
			}); err != nil {
			return fmt.Errorf("list the Services: %w", err)
		}
		e.lastList.keys, e.lastList.expires = keys, time.Now().Add(listLifetime)
	}
	if e.lastList.keys.Has(key) {
		return fmt.Errorf("confirm that no Service is exported as %s: %w", key, kube.ErrCacheBehind)
	}
	return nil
}
