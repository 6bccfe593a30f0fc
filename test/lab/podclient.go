package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	podRequestTick = 50 * time.Millisecond
	busyClientTick = 10 * time.Millisecond
	// TCP repeats a lost first packet after a second, so with this limit the loss is a failure.
	podRequestTimeout = time.Second
	// steadyRequests is enough that each of a few endpoints is all but sure to get one.
	steadyRequests = 60
)

// A PodRequest is one request of a [PodClient]. It has an Answer or a Failure.
type PodRequest struct {
	Started         time.Time
	Answer, Failure string
}

// PodRequests are in the order of their start.
type PodRequests []PodRequest

// Failed returns the requests that failed.
func (r PodRequests) Failed() PodRequests {
	return slices.DeleteFunc(slices.Clone(r), func(request PodRequest) bool { return request.Failure == "" })
}

// Answers counts the successful requests by their answer.
func (r PodRequests) Answers() map[string]int {
	counts := map[string]int{}
	for _, request := range r {
		if request.Failure == "" {
			counts[request.Answer]++
		}
	}
	return counts
}

// Outage returns the time from the first failed request to the tick after the last one, whatever
// succeeded in between.
func (r PodRequests) Outage() time.Duration {
	failed := r.Failed()
	if len(failed) == 0 {
		return 0
	}
	return failed[len(failed)-1].Started.Sub(failed[0].Started) + podRequestTick
}

// Err returns nil if there were requests, and all were answered.
func (r PodRequests) Err() error {
	if len(r) == 0 {
		return errors.New("no request was made")
	}
	if failed := r.Failed(); len(failed) > 0 {
		return fmt.Errorf("%v; the first at %s: %s", r, failed[0].Started.Format("15:04:05.000"), failed[0].Failure)
	}
	return nil
}

func (r PodRequests) String() string {
	failed := len(r.Failed())
	if failed == 0 {
		return fmt.Sprintf("none of %d requests failed", len(r))
	}
	return fmt.Sprintf("%d of %d requests failed, over %.1f s", failed, len(r), r.Outage().Seconds())
}

// A PodClient is a pod that starts 20 requests a second, however long each takes. Each has a new
// lookup and a new connection, and fails after a second. The lab reads the outcomes through the API
// server of the pod's own cluster, so that one must stay up.
type PodClient struct {
	// Host is where the requests go.
	Host string

	cluster         *FleetCluster
	namespace, name string

	mu       sync.Mutex
	requests PodRequests
	ended    error
}

// StartClient starts a pod that sends requests to a host or host:port, such as a Service's name in
// the same namespace, until it or the fleet stops.
func (c *FleetCluster) StartClient(ctx context.Context, namespace, host string) (*PodClient, error) {
	return c.startClient(ctx, namespace, host, podRequestTick)
}

// StartBusyClient is [FleetCluster.StartClient] with 100 requests a second, for measuring shares.
func (c *FleetCluster) StartBusyClient(ctx context.Context, namespace, host string) (*PodClient, error) {
	return c.startClient(ctx, namespace, host, busyClientTick)
}

func (c *FleetCluster) startClient(
	ctx context.Context, namespace, host string, tick time.Duration,
) (*PodClient, error) {
	p := &PodClient{Host: host, cluster: c, namespace: namespace, name: UniqueName("client")}
	command := []string{"workload", "request", "http://" + host, tick.String(), podRequestTimeout.String()}
	if err := c.runPod(ctx, namespace, p.name, corev1.Container{Command: command}); err != nil {
		return nil, err
	}
	log, err := c.Client.CoreV1().Pods(namespace).GetLogs(p.name, &corev1.PodLogOptions{Follow: true}).
		Stream(context.WithoutCancel(ctx))
	if err != nil {
		return nil, fmt.Errorf("follow the log of %s: %w", p.name, err)
	}
	go p.read(log)
	return p, nil
}

func (p *PodClient) read(log io.ReadCloser) {
	defer log.Close()
	decoder := json.NewDecoder(log)
	for {
		var request PodRequest
		err := decoder.Decode(&request)
		p.mu.Lock()
		if err != nil {
			p.ended = fmt.Errorf("the log of %s has ended: %w", p.name, err)
			p.mu.Unlock()
			return
		}
		p.requests = append(p.requests, request)
		p.mu.Unlock()
	}
}

// Stop deletes the pod.
func (p *PodClient) Stop(ctx context.Context) error {
	return p.cluster.Client.CoreV1().Pods(p.namespace).Delete(ctx, p.name, metav1.DeleteOptions{})
}

// finishedSince returns the requests that started at or after a time, as far as they are known.
func (p *PodClient) finishedSince(from time.Time) (PodRequests, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r PodRequest) bool {
		return r.Started.Before(from)
	}), p.ended
}

// Since returns all requests from a time until now. It waits for those that are under way.
func (p *PodClient) Since(ctx context.Context, from time.Time) (requests PodRequests, err error) {
	now := time.Now()
	err = pollPatiently(ctx, func() (err error) {
		if requests, err = p.finishedSince(from); err != nil {
			return err
		}
		end := slices.IndexFunc(requests, func(r PodRequest) bool { return r.Started.After(now) })
		if end < 0 {
			return fmt.Errorf("requests to %s are still under way", p.Host)
		}
		requests = requests[:end]
		return nil
	})
	return requests, err
}

// Next waits for the first count requests that start after this call, and returns them.
func (p *PodClient) Next(ctx context.Context, count int) (requests PodRequests, err error) {
	called := time.Now()
	err = pollPatiently(ctx, func() (err error) {
		if requests, err = p.finishedSince(called); err == nil && len(requests) < count {
			return fmt.Errorf("%s has had only %d of %d requests", p.Host, len(requests), count)
		}
		return err
	})
	return requests[:min(count, len(requests))], err
}

// IsAnsweredBy is the condition that the latest 60 requests, all started after this call, have
// succeeded and have reached exactly these clusters.
func (p *PodClient) IsAnsweredBy(clusters ...string) func() error {
	called := time.Now()
	return func() error {
		requests, err := p.finishedSince(called)
		if err != nil {
			return err
		}
		if len(requests) < steadyRequests {
			return fmt.Errorf("%s has had only %d requests", p.Host, len(requests))
		}
		requests = requests[len(requests)-steadyRequests:]
		if err := requests.Err(); err != nil {
			return fmt.Errorf("%s: %w", p.Host, err)
		}
		answers := sets.New[string]()
		for _, request := range requests {
			answers.Insert(request.Answer)
		}
		if !answers.Equal(sets.New(clusters...)) {
			return fmt.Errorf("%s is answered by %v, want %v", p.Host, sets.List(answers), clusters)
		}
		return nil
	}
}
