package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/probe"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

const (
	// far is the one remote whose path fails. It reads a namespace of its own in south, so the
	// other sources' models need not know of it.
	far      = "far"
	farRange = "10.2.0.0/16"
	// fixtureRange has all that newAddress returns. It answers, so no other path may be lost.
	fixtureRange = "10.1.0.0/16"
	// detection is the time in which a loss must be found.
	detection = 10 * time.Second
)

// farPods are on two nodes.
var farPods = []string{"10.2.1.1", "10.2.2.1"}

// paths is a merged Service that prefers far, one in place that shares its traffic with far, and one
// that is split between a mirror of far and a local backend.
type paths struct {
	*world
	network *lab.TestNetwork
	link    *lab.TestLink
	model   pathModel
	// rules are those of the firewall, by the fault that has added them in this round.
	rules map[string]string
	// repairedAt is when the latest cut ended.
	repairedAt time.Time
}

// pathModel is what the monitor knows of the paths.
type pathModel struct {
	west *lab.Cluster
	ns   string
	// cut lasts until the faults are healed, and mayBeLost until the daemon has followed that.
	cut, mayBeLost bool
}

func newPaths(w *world, network *lab.TestNetwork) *paths {
	west, ns := w.west.up(), lab.NewNamespace(w.west.up(), w.south)
	p := &paths{
		world: w, network: network, link: w.addLink(w.south.NewLink(rig.Reader(w.south))),
		model: pathModel{west: west.Cluster, ns: ns}, rules: map[string]string{},
	}
	for _, cidr := range []string{fixtureRange, farRange} {
		lab.Check(w.t, network.AddServerRange(w.t.Context(), cidr))
	}
	for _, pod := range farPods {
		server := &http.Server{
			Handler: http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(out, pod)
			}),
		}
		listener := lab.Must(network.Servers.Listen(fmt.Sprint(pod, ":", lab.TargetPort)))(w.t)
		go func() { _ = server.Serve(listener) }()
		w.t.Cleanup(func() { _ = server.Close() })
	}
	joined := lab.WithLabel(joinLabel, "true")
	w.south.SetAddresses(w.south.CreateService(ns, "web", joined), farPods...)
	west.SetAddresses(west.CreateService(ns, "web", joined,
		lab.WithAnnotation(meta.Prefix+"failover", far+",west"), lab.WithAnnotation(annotationInPlace, "active")),
		lab.ServerA)
	w.south.CreateServing(ns, "api", farPods, lab.WithLabel(meta.LabelExport, "true"))
	west.CreateServing(ns, "api-local", []string{lab.ServerA})
	west.CreateService(ns, "api", lab.WithAnnotation(annotationBackends, "api-local=1, api-"+far+"=2"))
	return p
}

func (p *paths) args() []string {
	args := []string{
		"--remote-kubeconfig=" + far + "=" + p.link.Kubeconfig, "--import-namespaces=" + far + "=" + p.model.ns,
	}
	for _, remote := range append([]string{"south"}, remotes...) {
		args = append(args, "--import-namespaces="+remote+"=!"+p.model.ns)
	}
	return args
}

func (w *world) pathFaults() []fault {
	p := w.paths
	if p == nil {
		return nil
	}
	return []fault{
		{name: "path cut", weight: 1, inject: p.cut, check: p.checkRequests},
		{name: "cluster dead", weight: 1, inject: func() { p.link.Silence(); p.cut() }, check: p.checkRequests},
		{name: "remote node dead", weight: 1, takesEffect: detection, inject: func() {
			p.addRule("node", "ip daddr "+pick(p.random, farPods)+" drop")
		}},
		{name: "packets lost", weight: 1, takesEffect: detection, inject: func() {
			p.addRule("loss", "ip daddr "+farRange+" "+lab.DropForASecond())
		}},
	}
}

func (p *paths) cut() {
	p.model.cut, p.model.mayBeLost = true, true
	p.publish()
	p.addRule("cut", "ip daddr "+farRange+" drop")
}

// addRule ignores a repeat, since two dead nodes, or one loss after another, would cut the path.
func (p *paths) addRule(kind, rule string) {
	if p.rules[kind] == "" {
		p.rules[kind] = rule
		lab.Check(p.t, p.network.SetFirewall(p.t.Context(), slices.Collect(maps.Values(p.rules))...))
	}
}

func (p *paths) heal() {
	clear(p.rules)
	lab.Check(p.t, p.network.SetFirewall(p.t.Context()))
	if p.model.cut {
		p.model.cut, p.repairedAt = false, time.Now()
	}
}

// converge waits until far serves again, and the slices store that for the next daemon.
func (p *paths) converge() {
	// A check that began before the repair may still lose the path after it.
	settled := time.Since(p.repairedAt) > detection
	p.eventually(func() error {
		all, err := p.model.west.Slices(p.t.Context(), p.model.ns, "web")
		merged, mergedErr := p.model.west.Slices(p.t.Context(), p.model.ns, "web-global")
		split, splitErr := p.model.west.Slices(p.t.Context(), p.model.ns, "api")
		if slices.ContainsFunc(slices.Concat(all, merged, split), func(slice discoveryv1.EndpointSlice) bool {
			return slice.Labels[meta.LabelSourceCluster] == far &&
				slice.Annotations[meta.AnnotationPath] != string(probe.PathAnswers)
		}) {
			return errors.New("the slices don't store that far answers")
		}
		return errors.Join(err, mergedErr, splitErr, p.model.check(p.t.Context()),
			p.daemon.HasMetric(1, "svcbridge_path_up", "source="+far)())
	})
	p.checkRequests()
	p.model.mayBeLost = p.model.mayBeLost && !settled
	p.publish()
}

// want returns the servers of each Service.
func (m pathModel) want() map[string][]string {
	if m.cut {
		return map[string][]string{"web-global": {lab.ServerA}, "web": {lab.ServerA}, "api": {lab.ServerA}}
	}
	all := append([]string{lab.ServerA}, farPods...)
	return map[string][]string{"web-global": farPods, "web": all, "api": all}
}

func (m pathModel) check(ctx context.Context) error {
	var errs []error
	for name, servers := range m.want() {
		errs = append(errs, m.west.CheckAddresses(ctx, m.ns, name, servers...))
	}
	return errors.Join(errs...)
}

func (p *paths) checkRequests() {
	p.eventually(func() error { return p.model.check(p.t.Context()) })
	for name, servers := range p.model.want() {
		p.note("requests to %s", name)
		p.eventually(p.network.IsAnsweredBy(p.west.up().Service(p.model.ns, name).Spec.ClusterIP, servers...))
		p.tally.routes++
	}
}

// falseLoss returns an error for a path that is reported as lost although it works.
func (m pathModel) falseLoss(status report.Status) error {
	for _, source := range status.Sources {
		if source.Path != nil && source.Path.State == probe.PathLost && (source.Name != far || !m.mayBeLost) {
			return fmt.Errorf("the path to %s is reported as lost, and no fault has cut it", source.Name)
		}
	}
	return nil
}

// addMisreported adds the Services if they lead to the wrong servers while they look fine.
func (m pathModel) addMisreported(ctx context.Context, status report.Status, differences map[cache.ObjectName]string) {
	for name, servers := range m.want() {
		svc := service{Controller: "clusterset", Origin: "local/" + m.ns + "/web"}
		if name == "api" {
			svc = service{Controller: "backends", Origin: "local/" + m.ns + "/api"}
		}
		if !looksFine(status, svc) {
			continue
		}
		if err := m.west.CheckAddresses(ctx, m.ns, name, servers...); err != nil {
			differences[cache.NewObjectName(m.ns, name)] = err.Error()
		}
	}
}
