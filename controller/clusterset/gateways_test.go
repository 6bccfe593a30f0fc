package clusterset

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhichServiceImportsARouteMayUse(t *testing.T) {
	const (
		imported = "group: multicluster.x-k8s.io, kind: ServiceImport"
		fromEdge = "from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: edge}]"
	)
	decode := func(namespace, spec string) (object gatewayObject) {
		text := "{kind: HTTPRoute, metadata: {namespace: " + namespace + "}, spec: {" + spec + "}}"
		if err := yaml.Unmarshal([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	for name, test := range map[string]struct {
		backend, grantIn, grant string
		want                    bool
	}{
		"in its own namespace":   {imported + ", name: web", "shop", "", true},
		"a Service":              {"name: web", "shop", "", false},
		"in another, ungranted":  {imported + ", namespace: shop, name: web", "shop", "", false},
		"granted":                {imported + ", namespace: shop, name: web", "shop", "{" + imported + "}", true},
		"granted by a third one": {imported + ", namespace: shop, name: web", "edge", "{" + imported + "}", false},
		"another name is granted": {
			imported + ", namespace: shop, name: web", "shop", "{" + imported + ", name: db}", false,
		},
	} {
		route := decode("edge", "rules: [{backendRefs: [{"+test.backend+"}]}]")
		grant := decode(test.grantIn, fromEdge+", to: ["+test.grant+"]")
		if got := importsOf(route, []gatewayObject{grant}); (len(got) == 1) != test.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
