package main

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/svcbridge/svcbridge/test/lab"
)

const consulLoopCommand = "consul-loop"

var syncedToConsul = lab.WithAnnotation("consul.hashicorp.com/service-sync", "true")

// catalogProxy stands in front of an agent, and marks each service when Consul has accepted a
// transaction for it.
type catalogProxy struct {
	url              string
	passing, failing marks
	writes           atomic.Int64
}

var serviceName = regexp.MustCompile(`"ServiceName":"([^"]+)"`)

func newCatalogProxy(b *bench, consul *lab.TestConsul) *catalogProxy {
	p, agent := &catalogProxy{}, httputil.NewSingleHostReverseProxy(lab.Must(url.Parse(consul.URL))(b))
	agent.Transport = &http.Transport{MaxIdleConnsPerHost: 4 * workers}
	agent.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			agent.ServeHTTP(w, r)
			return
		}
		p.writes.Add(1)
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		marking := *agent
		marking.ModifyResponse = func(response *http.Response) error {
			switch name := serviceName.FindSubmatch(body); {
			case name == nil || response.StatusCode != http.StatusOK:
			case bytes.Contains(body, []byte(api.HealthCritical)):
				p.failing.mark(string(name[1]))
			default:
				p.passing.mark(string(name[1]))
			}
			return nil
		}
		marking.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func benchConsulExport(b *bench) {
	west, services, changes := b.cluster("west"), b.size(1000), b.size(200)
	b.seed(west, 0, services, syncedToConsul)
	start := func(proxy *catalogProxy) *lab.Daemon {
		return b.daemon(west, "--controllers=consul-export", "--consul-address="+proxy.url, "--leader-elect=false")
	}
	setReady := func(n int, ready bool) error {
		slice := sliceOf(n)
		slice.Endpoints[0].Conditions.Ready = &ready
		_, err := west.Client.DiscoveryV1().EndpointSlices(slice.Namespace).Update(b.ctx, slice, metav1.UpdateOptions{})
		return err
	}
	var cold paired
	var p99, writes, memory, refill []float64
	b.repeat(func(run int) {
		b.versus(run, func(floor bool) {
			consul := lab.NewConsul(b, lab.ConsulOptions{})
			proxy, began := newCatalogProxy(b, consul), time.Now()
			var daemon *lab.Daemon
			if floor {
				b.floor(consulLoopCommand, b.accounts[west].daemon.Kubeconfig, proxy.url)
			} else {
				daemon = start(proxy)
			}
			cold.add(floor, proxy.passing.await(b, services).Sub(began).Seconds())
			if floor {
				return
			}
			var sent marks
			before := proxy.writes.Load()
			b.paced(changes, 20, nil, func(n int) error {
				sent.mark(nameOf(n))
				return setReady(n, false)
			})
			p99 = append(p99, percentile(delays(b, &sent, &proxy.failing), 99))
			writes = append(writes, float64(proxy.writes.Load()-before)/float64(changes))
			memory = append(memory, mebibytes(b.usage(daemon.Process).PeakRSS))

			proxy.passing.reset()
			proxy.failing.reset()
			began = time.Now()
			consul.StartAgent()
			last := max(proxy.passing.await(b, services-changes).Sub(began), proxy.failing.await(b, changes).Sub(began))
			refill = append(refill, last.Seconds())
		})
		b.parallel(changes, func(n int) error { return setReady(n, true) })
	})
	b.ratio("Cold sync to Consul, 1,000 Services of 10 endpoints", cold, "s", 1.2)
	b.atMost("Readiness change to Consul's check, p99", p99, "ms", 250)
	b.atMost("Writes to Consul for a readiness change", writes, "requests", 1)
	b.atMost("Until a Consul that came back empty has all 10,000 instances", refill, "s", 30)
	b.record("Peak memory, 10,000 instances in Consul", memory, "MiB")
}

// consulLoop is the floor of the export. It lists the Services and their slices, and sends the daemon's
// transactions with as many workers. It watches nothing, reads nothing from Consul and logs nothing.
func consulLoop(kubeconfig, address string) error {
	ctx := context.Background()
	client, err := protobufClient(kubeconfig)
	if err != nil {
		return err
	}
	if _, err := client.CoreV1().Services("").List(ctx, metav1.ListOptions{}); err != nil {
		return err
	}
	list, err := client.DiscoveryV1().EndpointSlices("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	consul, err := api.NewClient(&api.Config{
		Address: address, Transport: &http.Transport{MaxIdleConnsPerHost: workers},
	})
	if err != nil {
		return err
	}
	if _, err := consul.Raw().Write("/v1/catalog/register",
		map[string]string{"Node": "k8s-sync", "Address": "127.0.0.1"}, nil, nil); err != nil {
		return err
	}
	workqueue.ParallelizeUntil(ctx, workers, len(list.Items), func(n int) {
		if slice := &list.Items[n]; slice.Namespace != metav1.NamespaceDefault {
			_, err := consul.Raw().Write("/v1/txn", transactionFor(slice), nil, nil)
			exitOn(err)
		}
	})
	return nil
}

func transactionFor(slice *discoveryv1.EndpointSlice) json.RawMessage {
	const registration = `{"Service":{"Verb":"set","Node":"k8s-sync","Service":{"ID":%[1]q,"Service":%[2]q,` +
		`"Address":%[3]q,"Port":8080,"Tags":["k8s"],` +
		`"Meta":{"external-k8s-node-name":%[5]q,"external-k8s-ns":%[4]q,"external-k8s-ref-kind":"Pod",` +
		`"external-k8s-ref-name":%[6]q,"external-source":"kubernetes","port-http":"80"},` +
		`"Weights":{"Passing":1,"Warning":1}}}},{"Check":{"Verb":"set","Check":{"CheckID":"%[4]s/%[1]s",` +
		`"Status":"passing","Output":"Kubernetes health checks passing",` +
		`"Node":"k8s-sync","Name":"Kubernetes Readiness Check","Type":"kubernetes-readiness","ServiceID":%[1]q,` +
		`"ServiceName":%[2]q}}}`
	var ops []string
	for _, e := range slice.Endpoints {
		name, address := serviceOf(slice), e.Addresses[0]
		id := fmt.Sprintf("%s-%.6x", name, sha1.Sum([]byte(name+"-"+address)))
		ops = append(ops, fmt.Sprintf(registration, id, name, address, slice.Namespace, *e.NodeName, e.TargetRef.Name))
	}
	return json.RawMessage("[" + strings.Join(ops, ",") + "]")
}
