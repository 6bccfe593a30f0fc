package clusterset

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/informers"
)

// This file finds the ServiceImports that Envoy Gateway may send traffic to.

const (
	groupEnvoyGateway = "gateway.envoyproxy.io"
	groupGatewayAPI   = "gateway.networking.k8s.io"
)

const resourceGrants = "referencegrants"

// gatewayVersions has the versions under which each resource may be served, the newest first.
var gatewayVersions = map[string][]string{
	"httproutes":   {"v1"},
	"grpcroutes":   {"v1"},
	"tlsroutes":    {"v1", "v1alpha3", "v1alpha2"},
	"tcproutes":    {"v1", "v1alpha2"},
	"udproutes":    {"v1", "v1alpha2"},
	resourceGrants: {"v1", "v1beta1"},
}

type reference struct{ Group, Kind, Namespace, Name string }

func (r reference) isImport() bool {
	return r.Group == mcs.GroupName && r.Kind == mcs.ServiceImportKindName
}

// gatewayObject is a route of any kind, which has rules, or a ReferenceGrant.
type gatewayObject struct {
	Kind     string
	Metadata struct{ Namespace string }
	Spec     struct {
		Rules    []struct{ BackendRefs []reference }
		From, To []reference
	}
}

// grants reports whether a ReferenceGrant lets a route name a ServiceImport.
func (o gatewayObject) grants(route gatewayObject, imported plan.Key) bool {
	from := reference{Group: groupGatewayAPI, Kind: route.Kind, Namespace: route.Metadata.Namespace}
	return o.Metadata.Namespace == imported.Namespace && slices.Contains(o.Spec.From, from) &&
		slices.ContainsFunc(o.Spec.To, func(to reference) bool {
			return to.isImport() && (to.Name == "" || to.Name == imported.Name)
		})
}

// routes is what the Gateway API's routes say.
type routes struct {
	// imports are the ServiceImports that a route may use.
	imports sets.Set[plan.Key]
	// incomplete is true if there may be routes that were never read.
	incomplete bool
}

// gateways is used by one goroutine at a time.
type gateways struct {
	local *informers.Cluster
	// objects has the last list of each resource that has worked, and failing those whose latest has not.
	objects map[string][]gatewayObject
	failing sets.Set[string]
}

func newGateways(local *informers.Cluster) *gateways {
	return &gateways{local, map[string][]gatewayObject{}, sets.New[string]()}
}

// routes returns the zero value without Envoy Gateway.
func (g *gateways) routes(ctx context.Context) (routes, error) {
	if installed, err := g.local.Client.HasAPI(ctx, groupEnvoyGateway); !installed {
		return routes{}, err
	}
	for _, resource := range slices.Sorted(maps.Keys(gatewayVersions)) {
		g.refresh(ctx, resource)
	}
	routed := sets.New[plan.Key]()
	for _, objects := range g.objects {
		for _, route := range objects {
			routed.Insert(importsOf(route, g.objects[resourceGrants])...)
		}
	}
	return routes{imports: routed, incomplete: len(g.objects) < len(gatewayVersions)}, nil
}

// importsOf leaves out another namespace's ServiceImport unless that namespace agrees, as gateways do.
func importsOf(route gatewayObject, grants []gatewayObject) (keys []plan.Key) {
	own := route.Metadata.Namespace
	for _, rule := range route.Spec.Rules {
		for _, backend := range rule.BackendRefs {
			key := plan.Key{Namespace: cmp.Or(backend.Namespace, own), Name: backend.Name}
			allows := func(grant gatewayObject) bool { return grant.grants(route, key) }
			if backend.isImport() && (key.Namespace == own || slices.ContainsFunc(grants, allows)) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// refresh only logs a failure, which must not keep the merged Services from being written.
func (g *gateways) refresh(ctx context.Context, resource string) {
	objects, err := g.list(ctx, resource)
	if err == nil {
		g.objects[resource] = objects
		g.failing.Delete(resource)
		return
	}
	if !g.failing.Has(resource) {
		g.failing.Insert(resource)
		klog.InfoS("Envoy Gateway may find no endpoints behind a ServiceImport, since a list has failed; "+
			"the clusterset role has the permission", "resource", resource, "reason", kube.Redact(err))
	}
}

// list returns no objects if their CRD is not installed.
func (g *gateways) list(ctx context.Context, resource string) ([]gatewayObject, error) {
	for _, version := range gatewayVersions[resource] {
		// The version 0 lets the server answer from its cache.
		body, err := g.local.Client.CoreV1().RESTClient().Get().AbsPath("/apis", groupGatewayAPI, version).
			NamespaceIfScoped(g.local.Namespace, g.local.Namespace != "").Resource(resource).
			Param("resourceVersion", "0").SetHeader("Accept", "application/json").DoRaw(ctx)
		if apierrors.IsNotFound(err) {
			continue
		}
		var list struct{ Items []gatewayObject }
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		return list.Items, err
	}
	return nil, nil
}
