package link

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

func TestTheDryRunOfAMeshHasEachObjectOnce(t *testing.T) {
	secret := cache.NewObjectName("svcbridge", "svcbridge-remotes")
	links := Links{Options: Options{Secret: secret}, Nodes: true}
	var clusters []*Cluster
	for _, name := range []string{"west", "east", "north"} {
		c := &Cluster{
			Name: name, Context: name,
			Config: &rest.Config{Host: "https://" + name + ".example", BearerToken: "the-admins"},
		}
		for _, other := range clusters {
			links.Pairs = append(links.Pairs, Pair{c, other}, Pair{other, c})
		}
		clusters = append(clusters, c)
	}
	manifests, err := links.Manifests()
	var text strings.Builder
	if err != nil || manifests.Print(&text) != nil || strings.Contains(text.String(), "the-admins") {
		t.Fatalf("%v:\n%s", err, &text)
	}

	var got []string
	for document := range strings.SplitSeq(text.String(), "---\n") {
		if strings.HasPrefix(document, "# For the context west.") {
			obj := decode(document)[0]
			got = append(got,
				strings.Join(append([]string{obj.GetKind(), obj.GetName()},
					regexp.MustCompile(`https://\w+`).FindAllString(document, -1)...), " "))
		}
	}
	want := []string{
		"Namespace svcbridge", "ServiceAccount svcbridge-reader-east", "ClusterRole svcbridge-reader",
		"ClusterRoleBinding svcbridge-reader-east",
		"ClusterRole svcbridge-node-reader", "ClusterRoleBinding svcbridge-node-reader-east",
		"Secret svcbridge-reader-east-token",
		"ServiceAccount svcbridge-reader-north", "ClusterRoleBinding svcbridge-reader-north",
		"ClusterRoleBinding svcbridge-node-reader-north",
		"Secret svcbridge-reader-north-token", "Secret svcbridge-remotes https://east https://north",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASuggestedCommandKeepsAContextAsOneWord(t *testing.T) {
	for context, want := range map[string]string{
		"admin@arn:aws/east": "admin@arn:aws/east", "Pat's $east": `'Pat'\''s $east'`,
	} {
		c := connection{from: &Cluster{Context: context}}
		if got := c.deleteCommand("secret/x"); !strings.Contains(got, "--context "+want+" -n") {
			t.Errorf("got %s", got)
		}
	}
}
