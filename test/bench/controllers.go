package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/registry"
	"github.com/svcbridge/svcbridge/test/lab"
)

// markByReadiness marks each slice's Service in one of two lists.
func markByReadiness(ready, unready *marks) func(*discoveryv1.EndpointSlice) {
	return func(slice *discoveryv1.EndpointSlice) {
		if slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			ready.mark(serviceOf(slice))
		} else if _, was := ready.get(serviceOf(slice)); was {
			unready.mark(serviceOf(slice))
		}
	}
}

// deadRegistration is the Lease of an instance that dies as soon as it has
// registered.
func deadRegistration(service string, n int, ttl time.Duration) *coordinationv1.Lease {
	id := strconv.Itoa(n)
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: service + "-" + id,
			Labels: map[string]string{
				"serviceName": service, "serviceId": id, "serviceAddress": addressOf(n), "servicePort": "80",
			},
			Annotations: map[string]string{meta.Prefix + "registry-format": "1"},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &id, LeaseDurationSeconds: ptr.To(int32(ttl.Seconds())),
			RenewTime: ptr.To(metav1.NowMicro()),
		},
	}
}

func benchLease(b *bench) {
	west, instances, namespace := b.cluster("west"), b.size(1000), namespaceOf(0)
	var ready, unready, addresses marks
	var writes atomic.Int64
	byReadiness := markByReadiness(&ready, &unready)
	followSlices(b, west, func(slice *discoveryv1.EndpointSlice) {
		writes.Add(1)
		byReadiness(slice)
		markAddresses(&addresses)(slice)
	})
	daemon := b.daemon(west, "--controllers=lease", "--registry-namespace="+namespace)
	client := lab.Must(registry.New(west.Config, namespace))(b)
	// The pace spreads the renewals as independent processes would.
	b.paced(instances, 300, nil, func(n int) error {
		_, err := client.Register(b.ctx, registry.Instance{Name: nameOf(n / 10), Address: addressOf(n), Port: 80})
		return err
	})
	addresses.await(b, instances)

	var renewing, p99 []float64
	b.repeat(func(run int) {
		b.idle(time.Second)
		before := writes.Load()
		b.idle(time.Duration(b.size(10000)) * time.Millisecond)
		renewing = append(renewing, float64(writes.Load()-before))

		const ttl = 2 * time.Second
		var due marks
		defer b.profile(ours, daemon, "expiry")()
		b.paced(b.size(100), 20, nil, func(i int) error {
			service := fmt.Sprint("dying-", run, "-", i)
			due.markAt(service, time.Now().Add(ttl))
			_, err := west.Client.CoordinationV1().Leases(namespace).
				Create(b.ctx, deadRegistration(service, instances+i, ttl), metav1.CreateOptions{})
			return err
		})
		p99 = append(p99, percentile(delays(b, &due, &unready), 99))
	})
	b.atMost("Slice writes while 1,000 instances renew for 10 s", renewing, "", 0)
	b.atMost("Lease expiry to slice meanwhile, p99", p99, "ms", 500)
}

func benchSurrogate(b *bench) {
	west, origins := b.cluster("west", "endpointslice"), b.size(100)
	var ready, unready, fellBack marks
	followSlices(b, west, markByReadiness(&ready, &unready))
	followServices(b, west, func(svc *corev1.Service) {
		if strict, twin := strings.CutSuffix(svc.Name, "-fb"); twin && len(svc.Spec.Selector) == 1 {
			fellBack.mark(strict)
		}
	})
	b.daemon(west, "--controllers=surrogate", "--surrogate-label=track", "--surrogate-suffixes=canary")
	var p99 []float64
	b.repeat(func(run int) {
		first := run * origins
		for n := first; n < first+origins; n++ {
			west.CreatePod(lab.Pod{
				Namespace: namespaceOf(n), Name: nameOf(n), IP: addressOf(n),
				Labels: map[string]string{"app": nameOf(n), "track": "canary"},
			})
			west.CreateService(namespaceOf(n), nameOf(n), lab.WithSelector("app", nameOf(n)))
		}
		for n := first; n < first+origins; n++ {
			lab.Eventually(b, west.HasService(namespaceOf(n), nameOf(n)+"-canary-fb", func(svc *corev1.Service) error {
				if _, ok := ready.get(nameOf(n) + "-canary"); !ok || len(svc.Spec.Selector) != 2 {
					return fmt.Errorf("%s is not on the canary yet", svc.Name)
				}
				return nil
			}))
		}
		b.idle(time.Second)
		fellBack.reset() // a twin may have started out fallen back
		b.paced(origins, 20, nil, func(i int) error {
			return west.Cluster.SetPodReady(b.ctx, namespaceOf(first+i), nameOf(first+i), false)
		})
		var changed marks
		for n := first; n < first+origins; n++ {
			changed.markAt(nameOf(n)+"-canary", unready.awaitKey(b, nameOf(n)+"-canary"))
		}
		p99 = append(p99, percentile(delays(b, &changed, &fellBack), 99))
	})
	b.atMost("Surrogate's slice change to switched selector, p99", p99, "ms", 100)
}

func exposedDeployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{meta.Prefix + "expose": "http"}},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
			},
		},
	}
}

func benchExpose(b *bench) {
	count, namespace := b.size(500), namespaceOf(0)
	var took paired
	b.repeat(func(run int) {
		b.versus(run, func(direct bool) {
			west := b.cluster("west")
			b.parallel(count, func(n int) error {
				_, err := west.Client.AppsV1().Deployments(namespace).
					Create(b.ctx, exposedDeployment(nameOf(n)), metav1.CreateOptions{})
				return err
			})
			var created marks
			followServices(b, west, func(svc *corev1.Service) { created.mark(svc.Name) })
			began := time.Now()
			if direct {
				b.parallel(count, func(n int) error {
					svc := lab.Service(namespace, nameOf(n), exported, lab.WithSelector("app", nameOf(n)))
					_, err := west.Client.CoreV1().Services(namespace).Create(b.ctx, svc, metav1.CreateOptions{})
					return err
				})
			} else {
				b.daemon(west, "--controllers=expose")
			}
			took.add(direct, created.await(b, count).Sub(began).Seconds())
		})
	})
	b.ratio("Exposing 500 Deployments, against creating their Services", took, "s", 2)
}

func benchFailover(b *bench) {
	west, east, count := b.cluster("west"), b.cluster("east"), b.size(100)
	total := count * b.runs
	for _, cluster := range []*lab.TestCluster{west, east} {
		b.seed(cluster, 0, total, lab.WithLabel(meta.Prefix+"global", "true"),
			lab.WithAnnotation(meta.Prefix+"failover", "local-first"))
	}
	var serving, failedOver marks
	followSlices(b, west, func(slice *discoveryv1.EndpointSlice) {
		if !slices.ContainsFunc(slice.Endpoints, meta.IsReady) {
			return
		}
		switch slice.Labels["multicluster.kubernetes.io/source-cluster"] {
		case "west":
			serving.mark(serviceOf(slice))
		case "east":
			failedOver.mark(serviceOf(slice))
		}
	})
	b.daemon(west, "--controllers=clusterset", "--cluster-name=west", "--remote-kubeconfig=east="+b.reader(east))
	serving.await(b, total)
	b.idle(time.Second)
	if failedOver.count() > 0 {
		b.Fatalf("%d Services use east although west is ready", failedOver.count())
	}
	var p99 []float64
	b.repeat(func(run int) {
		var sent marks
		b.paced(count, 20, nil, func(i int) error {
			slice := sliceOf(run*count + i)
			slice.Endpoints = nil
			sent.mark(slice.Name + "-global")
			_, err := west.Client.DiscoveryV1().EndpointSlices(slice.Namespace).
				Update(b.ctx, slice, metav1.UpdateOptions{})
			return err
		})
		p99 = append(p99, percentile(delays(b, &sent, &failedOver), 99))
	})
	b.atMost("Failover, from the slice's change, p99", p99, "ms", 100)
}
