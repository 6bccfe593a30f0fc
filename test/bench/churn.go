package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
)

// churn feeds all eight controllers. Each step adds a set of sources under a new
// name and removes the oldest, so that whatever is kept for a name piles up.
type churn struct {
	*bench
	west, east *lab.TestCluster
	consul     *lab.TestConsul
	dns        *lab.DNS
}

const (
	churnWindow = 50 // sets alive at once
	churnPace   = 500 * time.Millisecond
	churnSpace  = "ns-0"
	// churnPodOffset gives the Pods their own /16, since the daemon drops a source's address that a local Pod has.
	churnPodOffset = 1 << 16

	problemsMetric = "svcbridge_problems_total"
)

func benchChurn(b *bench) {
	c := churn{
		b, b.cluster("west", lab.ServiceControllers...), b.cluster("east"), lab.NewConsul(b, lab.ConsulOptions{}),
		lab.NewDNS(b, nil),
	}
	controllers := []string{
		"mirror", "clusterset", "consul", "consul-export", "lease", "surrogate", "expose", "external",
	}
	daemon := b.daemon(c.west,
		"--controllers="+strings.Join(controllers, ","), "--cluster-name=west",
		"--remote-kubeconfig=east="+b.reader(c.east),
		"--consul-address="+c.consul.URL, "--consul-mode=endpoints", "--registry-namespace="+churnSpace,
		"--registry-keep=10s",
		"--surrogate-label=track", "--surrogate-suffixes=canary", "--surrogate-tag=split",
		"--dns-server="+c.dns.Address)
	lab.Check(b, daemon.WaitReady(b.ctx))

	length := 30 * time.Minute
	if b.quick {
		length = 10 * time.Second
	}
	var memory, heap, goroutines []float64
	var metrics lab.Metrics
	began := time.Now()
	for n := 0; time.Since(began) < length; n++ {
		c.add(n)
		if n >= churnWindow {
			c.remove(n - churnWindow)
		}
		if b.quick || n%10 == 0 {
			metrics = lab.Must(daemon.Metrics(b.ctx))(b)
			// A refused source causes less work than a valid one, and its queued Events look like a leak.
			// The one expected problem is the loopback address of Consul's own service.
			if metrics.Sum(problemsMetric) > 1 {
				b.Fatalf("the daemon reports problems with the sources:\n%v", metrics.Select(problemsMetric))
			}
			memory = append(memory, mebibytes(b.usage(daemon.Process).RSS))
			// The kernel may drop pages of the binary, which would hide a leak.
			heap = append(heap, mebibytes(uint64(metrics.Sum("go_memstats_heap_inuse_bytes"))))
			goroutines = append(goroutines, metrics.Sum("go_goroutines"))
		}
		b.idle(time.Until(began.Add(time.Duration(n+1) * churnPace)))
	}
	for _, name := range controllers {
		if metrics.Sum("svcbridge_writes_total", "controller="+name, "result=ok") == 0 {
			b.Fatalf("the %s controller wrote nothing", name)
		}
	}
	// The first sixth is for warming up.
	trend := func(samples []float64) paired {
		sixth := len(samples) / 6
		return paired{base: []float64{median(samples[sixth : 2*sixth])}, ours: []float64{median(samples[5*sixth:])}}
	}
	b.compare("Memory in the last 5 of 30 minutes of churn, against the second 5",
		trend(memory), "MiB", "×", 1.05)
	b.compare("Go heap in the last 5 of 30 minutes of churn, against the second 5", trend(heap), "MiB", "×", 1.05)
	b.compare("Goroutines in the last 5 of 30 minutes of churn, against the second 5", trend(goroutines), "", "×", 1.05)
	b.record("Writes during the churn", []float64{metrics.Sum("svcbridge_writes_total", "result=ok")}, "")
}

func churnName(kind string, n int) string { return fmt.Sprint(kind, "-", n) }

func (c churn) add(n int) {
	remote := c.east.CreateService(churnSpace, churnName("remote", n), exported,
		lab.WithLabel(meta.Prefix+"global", "true"))
	c.east.SetAddresses(remote, addressOf(n))
	c.east.SetAddresses(remote, addressOf(n), addressOf(n+1))
	c.consul.Register(consulInstance(n, "passing"))
	c.consul.Register(consulInstance(max(0, n-churnWindow/2), "critical"))
	pod := churnName("pod", n)
	c.west.CreatePod(lab.Pod{
		Namespace: churnSpace, Name: pod, IP: addressOf(churnPodOffset + n),
		Labels: map[string]string{"app": pod, "track": "canary"},
	})
	c.west.CreateService(churnSpace, churnName("origin", n), lab.WithLabel("split", ""), lab.WithSelector("app", pod),
		syncedToConsul)
	host := churnName("host", n) + ".example"
	c.dns.Set(host, addressOf(n))
	c.west.CreateService(churnSpace, churnName("hosts", n), lab.WithAnnotation(meta.Prefix+"hosts", host))
	c.west.SetPodReady(churnSpace, churnName("pod", max(0, n-churnWindow/2)), false)
	_, leaseErr := c.west.Client.CoordinationV1().Leases(churnSpace).
		Create(c.ctx, deadRegistration(churnName("job", n), n, 5*time.Second), metav1.CreateOptions{})
	_, err := c.west.Client.AppsV1().Deployments(churnSpace).
		Create(c.ctx, exposedDeployment(churnName("app", n)), metav1.CreateOptions{})
	lab.Check(c, errors.Join(leaseErr, err))
}

func (c churn) remove(n int) {
	c.east.DeleteService(churnSpace, churnName("remote", n))
	c.east.DeleteSlice(churnSpace, churnName("remote", n))
	c.consul.Deregister(consulInstance(n, ""))
	c.west.DeleteService(churnSpace, churnName("origin", n))
	c.west.DeleteService(churnSpace, churnName("hosts", n))
	c.west.DeletePod(churnSpace, churnName("pod", n))
	lab.Check(c,
		c.west.Client.AppsV1().Deployments(churnSpace).Delete(c.ctx, churnName("app", n), metav1.DeleteOptions{}))
}
