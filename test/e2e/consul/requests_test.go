package consul

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	// bystanders are more services than the daemon would simply read again.
	bystanders = 45
	dumpPath   = "/v1/internal/ui/nodes"
)

// crowd is a site with many services that never change, and a daemon that has the documented policy.
type crowd struct {
	*site
	daemon *lab.TestDaemon

	mu    sync.Mutex
	paths []string
}

func newCrowd(t *testing.T, intercept lab.Interceptor, args ...string) *crowd {
	c := &crowd{site: newSite(t, lab.ConsulOptions{ACL: true})}
	for n := range bystanders {
		c.consul.Register(lab.ConsulInstance{
			Service: fmt.Sprint("bystander-", n), Node: "crowded", Address: "10.0.1.1", Port: 80,
		})
	}
	link := c.consul.NewLink()
	link.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		c.mu.Lock()
		c.paths = append(c.paths, r.URL.Path)
		c.mu.Unlock()
		return intercept != nil && intercept(w, r)
	})
	token := c.consul.CreateToken(readServices + readNodes)
	c.daemon = c.startWithEnv([]string{"CONSUL_HTTP_TOKEN=" + token.Secret},
		append(args, endpoints, "--consul-address="+link.URL)...)
	lab.Eventually(t, rig.IsIdle(c.daemon, bystanders))
	return c
}

// count returns how many requests since the last reset have a text in their path.
func (c *crowd) count(text string) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range c.paths {
		if strings.Contains(path, text) {
			count++
		}
	}
	return count
}

func (c *crowd) awaitRequests(text string, least int) {
	c.t.Helper()
	lab.Eventually(c.t, func() error {
		if count := c.count(text); count < least {
			return fmt.Errorf("got %d requests for %s, want %d", count, text, least)
		}
		return nil
	})
}

// settle waits until the daemon has made no request for a while.
func (c *crowd) settle() {
	seen, since := -1, time.Now()
	lab.Eventually(c.t, func() error {
		if count := c.count(""); count != seen {
			seen, since = count, time.Now()
		}
		if time.Since(since) < quiet/2 {
			return errors.New("the daemon still makes requests")
		}
		return nil
	})
}

func (c *crowd) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paths = nil
}

// resetToFirst waits for a request of a path, and forgets the requests that came before it.
func (c *crowd) resetToFirst(path string) {
	c.t.Helper()
	c.awaitRequests(path, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.paths = c.paths[slices.Index(c.paths, path):]
}

// put registers an instance of web without a check, on a node at 192.0.2.<host>.
func (c *crowd) put(node string, host int, instance api.AgentService) {
	instance.Service = "web"
	registration := &api.CatalogRegistration{Node: node, Address: fmt.Sprint("192.0.2.", host), Service: &instance}
	lab.Must(c.consul.Client.Catalog().Register(registration, nil))(c.t)
}

func TestAChangeHasOnlyItsServiceRead(t *testing.T) {
	t.Parallel()
	for name, filter := range map[string]string{"unfiltered": "", "filtered": `"off" not in Service.Meta`} {
		t.Run(name, func(t *testing.T) {
			c := newCrowd(t, nil, "--consul-filter="+filter)
			checked := lab.ConsulInstance{Service: "web", ID: "a", Address: "10.0.0.1", Port: 80}
			c.settle()
			c.consul.Register(checked)
			c.expect("web", "10.0.0.1")
			if filter != "" {
				// With a filter, the first dump has every service read. It may have come before our change,
				// since a new agent also writes to the catalog.
				c.resetToFirst(dumpPath)
				c.awaitRequests("bystander", bystanders)
			}
			c.settle()

			const a = "default 80/TCP>10.0.0.2:80"
			off, whileOff := map[string]string{"off": "true"}, []string{a, "default 80/TCP>192.0.2.8:81"}
			if filter != "" {
				whileOff = whileOff[:1]
			}
			for _, step := range []struct {
				name   string
				change func()
				want   []string
			}{
				{"address", func() { checked.Address = "10.0.0.2"; c.consul.Register(checked) }, []string{a}},
				{"added without checks, on a new node", func() {
					c.put("new", 7, api.AgentService{ID: "b", Address: "10.0.0.3", Port: 80})
				}, []string{a, "default 80/TCP>10.0.0.3:80"}},
				{"address without checks", func() {
					c.put("new", 7, api.AgentService{ID: "b", Port: 80})
				}, []string{a, "default 80/TCP>192.0.2.7:80"}},
				{"port", func() {
					c.put("new", 7, api.AgentService{ID: "b", Port: 81})
				}, []string{a, "default 80/TCP>192.0.2.7:81"}},
				{"node address", func() {
					c.put("new", 8, api.AgentService{ID: "b", Port: 81})
				}, []string{a, "default 80/TCP>192.0.2.8:81"}},
				{"meta set", func() { c.put("new", 8, api.AgentService{ID: "b", Port: 81, Meta: off}) }, whileOff},
				{"meta unset", func() {
					c.put("new", 8, api.AgentService{ID: "b", Port: 81})
				}, []string{a, "default 80/TCP>192.0.2.8:81"}},
				{"tags", func() {
					c.put("new", 8, api.AgentService{ID: "b", Port: 81, Tags: []string{"udp"}})
				}, []string{a, "default-udp 81/UDP>192.0.2.8:81"}},
				{
					"removed with its check", func() { c.consul.Deregister(checked) },
					[]string{"default-udp 81/UDP>192.0.2.8:81"},
				},
				{
					"added with a check", func() { c.consul.Register(checked) },
					[]string{a, "default-udp 81/UDP>192.0.2.8:81"},
				},
				{"removed without checks", func() {
					c.consul.Deregister(lab.ConsulInstance{Node: "new", ID: "b"})
				}, []string{a}},
			} {
				c.reset()
				step.change()
				c.expectRoutes("web", step.want...)
				c.awaitRequests("/health/service/web", 1)
				c.settle()
				all, others := c.count(""), c.count("bystander")
				t.Logf("%s: %d requests", step.name, all)
				if all > 20 || others > 0 {
					t.Errorf("%s took %d requests, %d of them for other services", step.name, all, others)
				}
			}
		})
	}
}

func TestAChangeIsSeenWhateverTheDumpSays(t *testing.T) {
	t.Parallel()
	answering := func(body string) lab.Interceptor {
		return func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == dumpPath {
				w.Header().Set("X-Consul-KnownLeader", "true")
				w.Header().Set("X-Consul-LastContact", "0")
				fmt.Fprint(w, body)
			}
			return r.URL.Path == dumpPath
		}
	}
	for name, intercept := range map[string]lab.Interceptor{
		"denied":        lab.Deny(http.MethodGet, dumpPath),
		"empty":         answering(`[]`),
		"another shape": answering(`{"Nodes": []}`),
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrowd(t, intercept)
			c.settle()
			requests := c.Audit()
			for _, address := range []string{"10.0.0.1", "10.0.0.2"} {
				c.consul.Register(lab.ConsulInstance{
					Service: "bystander-0", Node: "crowded", Address: address, Port: 80,
				})
				c.expect("bystander-0", address)
			}
			c.settle()
			lab.Eventually(t, rig.HasState(c.daemon, "consul/bystander-1", plan.StateSynced))
			if deleted := requests().Verbs("delete"); len(deleted) > 0 || c.count(dumpPath) == 0 {
				t.Errorf("after %d dumps, got the deletes %v", c.count(dumpPath), deleted)
			}
		})
	}
}
