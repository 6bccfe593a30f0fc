package informers

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (f *fixture) readsAndReconnects() (reads, reconnects int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reads, f.connections
}

func TestAServerWithoutEtcdIsUnhealthyWithinAMinute(t *testing.T) {
	for after := time.Duration(0); after < 90*time.Second; after += 3 * time.Second {
		t.Run(fmt.Sprint("lost after ", after), func(t *testing.T) {
			inSync(t, 0, func(t *testing.T, f *fixture) {
				elapse(after)
				f.setFaults(faults{noEtcd: true})
				f.set("cm0", "second")
				f.expectFailureAfter(time.Minute, "etcd")

				since := f.cluster.Health.State().Since
				f.expectFailureAfter(3*time.Minute, "etcd")
				if _, reconnects := f.readsAndReconnects(); reconnects < 10 || f.cluster.Health.State().Since != since {
					t.Errorf("%d reconnects, and the health is %+v", reconnects, f.cluster.Health.State())
				}
				f.setFaults(faults{})
				f.expectInSyncAfter(10 * time.Second)
			})
		})
	}
}

// The other server answers the next read at once, while the cache still lacks what the first missed.
func TestAnotherServerMakesTheCacheHealthyOnlyOnceItHasCaughtUp(t *testing.T) {
	inSync(t, 0, func(t *testing.T, f *fixture) {
		f.setFaults(faults{noEtcd: true})
		f.set("cm0", "second")
		for f.cluster.Health.State().Healthy {
			elapse(10 * time.Millisecond)
		}
		f.setFaults(faults{lateEvents: true})
		f.expectFailureAfter(5*time.Second, "watch configmaps")
		f.setFaults(faults{})
		f.expectInSyncAfter(10 * time.Second)
	})
}

func TestAClusterMakesOneReadForAllItsInformers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, Options[*corev1.ConfigMap]{})
		other := f.cluster.For("other")
		for _, namespace := range []string{"a", "b", "c"} {
			inform(other, f.configMapServer, Options[*corev1.ConfigMap]{Namespace: namespace})
		}
		f.start()
		f.expectInSyncAfter(time.Hour)
		if reads, reconnects := f.readsAndReconnects(); reads < 80 || reads > 100 || reconnects > 0 {
			t.Errorf("%d reads and %d reconnects in an hour", reads, reconnects)
		}
		f.setFaults(faults{noEtcd: true})
		elapse(time.Minute)
		if !other.Health.State().Failing() {
			t.Errorf("a controller's health is %+v", other.Health.State())
		}
	})
}

func TestOnlyAFaultOfTheServerReconnects(t *testing.T) {
	for reason, c := range map[string]struct {
		err        error
		reconnects bool
	}{
		"no leader":   {apierrors.NewInternalError(errors.New("etcdserver: no leader")), true},
		"timed out":   {apierrors.NewTimeoutError("timed out", 0), true},
		"busy":        {apierrors.NewTooManyRequests("busy", 5), false},
		"not allowed": {apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("not allowed")), false},
	} {
		t.Run(reason, func(t *testing.T) {
			inSync(t, 0, func(t *testing.T, f *fixture) {
				f.setFaults(faults{readErr: c.err})
				f.expectFailureAfter(45*time.Second, reason)
				if _, reconnects := f.readsAndReconnects(); reconnects > 0 != c.reconnects {
					t.Errorf("%d reconnects", reconnects)
				}
				f.setFaults(faults{})
				f.expectInSyncAfter(10 * time.Second)
			})
		})
	}
}

func TestAFirstListOnAServerWithoutEtcdReconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, Options[*corev1.ConfigMap]{})
		f.setFaults(faults{noEtcd: true})
		f.start()
		f.expectFailureAfter(time.Minute, "etcd")
		if _, reconnects := f.readsAndReconnects(); reconnects == 0 {
			t.Error("the client stays with that server")
		}
	})
}

func TestNothingIsReadOfAnUnidentifiedCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 0, Options[*corev1.ConfigMap]{})
		f.cluster.Identify(func(context.Context) (string, error) { return "", errors.New("no kubeconfig") })
		f.start()
		f.expectFailureAfter(10*time.Minute, "no kubeconfig")
		if reads, _ := f.readsAndReconnects(); reads > 0 {
			t.Errorf("%d reads", reads)
		}
	})
}

func TestAFailedPeriodicAuditEndsHealthUntilOnePasses(t *testing.T) {
	inSync(t, time.Minute, func(t *testing.T, f *fixture) {
		f.setFaults(faults{listErr: errRefused})
		f.expectFailureAfter(76*time.Second, "list configmaps")
		since := f.cluster.Health.State().Since
		f.expectFailureAfter(10*time.Minute, "list configmaps")
		if f.cluster.Health.State().Since != since {
			t.Error("a watch that ended on time has cleared the failure")
		}
		f.setFaults(faults{})
		f.expectInSyncAfter(5 * time.Second)
	})
}
