package main

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/svcbridge/svcbridge/test/lab"
)

func consulInstance(n int, status string) lab.ConsulInstance {
	return lab.ConsulInstance{Service: nameOf(n), Node: fmt.Sprint("node-", n%100), Address: addressOf(n), Port: 80, Status: status}
}

func benchConsul(b *bench) {
	west, consul, services := b.cluster("west"), lab.NewConsul(b, lab.ConsulOptions{}), b.size(1000)
	b.parallel(services, func(n int) error { return consul.Consul.Register(b.ctx, consulInstance(n, "passing")) })
	var requests atomic.Int64
	link := consul.NewLink()
	link.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	rate := func(during func()) float64 {
		before, began := requests.Load(), time.Now()
		during()
		return float64(requests.Load()-before) / time.Since(began).Seconds()
	}
	var ready, unready marks
	followSlices(b, west, markByReadiness(&ready, &unready))
	b.daemon(west, "--controllers=consul", "--consul-mode=endpoints", "--consul-address="+link.URL)
	ready.await(b, services)
	b.idle(2 * time.Second)

	idle := rate(func() { b.idle(time.Duration(b.size(30000)) * time.Millisecond) })
	b.record("Requests to Consul when idle", []float64{idle}, "a second")
	failed := 0
	failChecks := func(label string, count int, beside func(n int) error) {
		var p99, churn []float64
		b.repeat(func(int) {
			var sent marks
			churn = append(churn, rate(func() {
				b.paced(count, 20, nil, func(i int) error {
					sent.mark(nameOf(failed + i))
					return errors.Join(consul.Consul.Register(b.ctx, consulInstance(failed+i, "critical")), beside(failed+i))
				})
			}))
			failed += count
			p99 = append(p99, percentile(delays(b, &sent, &unready), 99))
		})
		b.atMost("Consul health change to slice, 1,000 services"+label+", p99", p99, "ms", 250)
		b.record("Requests to Consul at 20 health changes a second"+label, churn, "a second")
	}
	failChecks("", b.size(200), func(int) error { return nil })
	// Consul doesn't say whose address has changed, so this has every service read.
	failChecks(", with as many changes of address", b.size(100), func(n int) error {
		moved := consulInstance(services-1-n%(services/10), "passing")
		moved.Address = addressOf(services + n)
		return consul.Consul.Register(b.ctx, moved)
	})
}
