package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

// This file writes the RBAC rules of the kustomize manifests and of the chart from controller.Roles.

// A shipped role must do for every setting that the chart leaves to extraArgs, so it is the union of
// what these command lines need.
var (
	allOptions = "--namespace=svcbridge --create-namespaces --write-endpoints --zone-hints --hub-nodes " +
		"--consul-export-ingress=ip"
	roleVariants = []string{"", "--expose-skupper"}
)

// namespaced are the flags of the overlay and of the chart's value of that name.
const namespaced = "--watch-namespace=svcbridge --consul-export-node-ports=off"

// readerRole stands for the role of a link in a remote.
const readerRole = "reader"

func TestRBACRulesAreCurrent(t *testing.T) {
	wide, confined := shippedRules(t, ""), shippedRules(t, namespaced)
	files := map[string][]rule{"manifests/overlays/namespaced/rbac.yaml": confined[""]}
	for role, rules := range wide {
		files[kustomizeFile(role)] = rules
	}
	for path, rules := range files {
		text, err := os.ReadFile(path)
		if err != nil || len(rulesBlock.FindAll(text, -1)) != 1 {
			t.Fatalf("%s must have exactly one role with rules: %v", path, err)
		}
		checkGenerated(t, path, rulesBlock.ReplaceAllLiteralString(string(text), kustomizeRules(rules)), "manifests")
	}
	checkGenerated(t, "manifests/chart/templates/_rules.tpl", chartRules(wide, confined), "manifests")
}

func kustomizeFile(role string) string {
	switch role {
	case "":
		return "manifests/cluster-rbac/rbac.yaml"
	case "election":
		return "manifests/base/rbac.yaml"
	case readerRole:
		return "manifests/remote/reader.yaml"
	}
	return "manifests/components/" + role + "/rbac.yaml"
}

// rule is a PolicyRule with one API group, and its comment.
type rule struct {
	group                   string
	resources, names, verbs []string
	why                     string
}

// shippedRules returns the rules of each role, by its name.
func shippedRules(t *testing.T, flags string) map[string][]rule {
	permissions := map[string][]controller.Permission{}
	for _, variant := range roleVariants {
		settings, all := &config.Settings{}, controllers()
		args := strings.Fields(allOptions + " " + flags + " " + variant)
		if err := controller.NewLoader(settings, all).Flags().Parse(args); err != nil {
			t.Fatal(err)
		}
		for _, role := range controller.Roles(settings, all, true) {
			for _, p := range role.Permissions {
				name := role.Name
				if p.Remote {
					name = readerRole
				}
				permissions[name] = append(permissions[name], p)
			}
		}
	}
	rules := map[string][]rule{}
	for name, needs := range permissions {
		rules[name] = joinResources(joinNames(needs))
	}
	return rules
}

// joinNames makes one rule of the permissions that differ at most in the object's name.
func joinNames(needs []controller.Permission) (rules []rule) {
	for _, p := range needs {
		i := slices.IndexFunc(rules, func(r rule) bool {
			return r.group == p.Group && r.resources[0] == p.Resource && slices.Equal(r.verbs, p.Verbs) &&
				(len(r.names) > 0) == (p.Name != "")
		})
		if i < 0 {
			i = len(rules)
			rules = append(rules, rule{group: p.Group, resources: []string{p.Resource}, verbs: p.Verbs, why: p.Why})
		}
		if p.Name != "" && !slices.Contains(rules[i].names, p.Name) {
			rules[i].names = append(rules[i].names, p.Name)
		}
	}
	return rules
}

// joinResources makes one rule of neighbours that differ only in the resource.
func joinResources(rules []rule) []rule {
	joined := rules[:1]
	for _, r := range rules[1:] {
		last := &joined[len(joined)-1]
		same := r.group == last.group && slices.Equal(r.verbs, last.verbs) && slices.Equal(r.names, last.names)
		if same && r.why == "" {
			last.resources = append(last.resources, r.resources...)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// fields returns the rule's keys with their values, in YAML.
func (r rule) fields() []string {
	field := func(key string, values ...string) string { return key + ": [" + strings.Join(values, ", ") + "]" }
	fields := []string{field("apiGroups", cmp.Or(r.group, `""`)), field("resources", r.resources...)}
	if len(r.names) > 0 {
		fields = append(fields, field("resourceNames", r.names...))
	}
	return append(fields, field("verbs", r.verbs...))
}

var rulesBlock = regexp.MustCompile(`(?m)^rules:.*\n(?: .*\n)*`)

func kustomizeRules(rules []rule) string {
	var text strings.Builder
	text.WriteString("rules: # `make manifests` writes these from the permissions in the Go source.\n")
	for _, r := range rules {
		if r.why != "" {
			fmt.Fprintf(&text, "  # %s\n", r.why)
		}
		fmt.Fprintf(&text, "  - %s\n", strings.Join(r.fields(), "\n    "))
	}
	return text.String()
}

// withReaders returns the roles under their names in the chart, which has two for the value readers.
func withReaders(roles map[string][]rule) map[string][]rule {
	roles = maps.Clone(roles)
	// One informer, controller.Nodes, reads a remote's Nodes and the local ones for zone hints.
	roles["readers"], roles["node-readers"] = roles[readerRole], roles["zone-hints"]
	delete(roles, readerRole)
	return roles
}

// chartRules returns one template for each role. A rule that a confined daemon doesn't need is left
// out under the value namespaced.
func chartRules(wide, confined map[string][]rule) string {
	wide, confined = withReaders(wide), withReaders(confined)
	withInstance := strings.NewReplacer("svcbridge-default", `svcbridge-{{ include "svcbridge.instance" . }}`)
	var text strings.Builder
	text.WriteString("{{/* `make manifests` writes this file from the permissions in the Go source. */}}\n")
	for _, role := range slices.Sorted(maps.Keys(wide)) {
		fmt.Fprintf(&text, "\n{{- define %q }}\n", "svcbridge.rules."+cmp.Or(role, "writer"))
		for _, r := range wide[role] {
			line := "  - {" + withInstance.Replace(strings.Join(r.fields(), ", ")) + "}\n"
			if !slices.ContainsFunc(confined[role], func(other rule) bool { return reflect.DeepEqual(r, other) }) {
				line = "  {{- if not .Values.namespaced }}\n" + line + "  {{- end }}\n"
			}
			text.WriteString(line)
		}
		text.WriteString("{{- end }}\n")
	}
	return text.String()
}
