package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/svcbridge/svcbridge/test/contract"
	"github.com/svcbridge/svcbridge/test/lab"
)

var metricType = regexp.MustCompile(`(?m)^# TYPE (svcbridge_\w+ \w+)$`)

// checkContract compares the routes, the metrics and the JSON of the commands
// with the record. The daemon must have worked with all controllers.
func (w *world) checkContract(d *lab.TestDaemon) {
	t, admin := w.t, "--kubeconfig="+w.west.Kubeconfig
	facts := metricFacts(d)
	for name, result := range map[string]lab.Result{
		"status": lab.Svcbridge(t, "status", "-o=json", "--url="+d.URL),
		// which the account may not do
		"check":          lab.Svcbridge(t, append([]string{"check", "-o=json"}, w.flags("--create-namespaces")...)...),
		"prune":          lab.Svcbridge(t, "prune", "-o=json", "--held", admin),
		"lookup":         lab.Svcbridge(t, "lookup", "billing", "-o=json", "--registry-namespace="+shop, admin),
		"link":           w.link("-o=json"),
		"link --dry-run": w.link("-o=json", "--dry-run"),
		"link --mesh":    w.run("link", "-o=json", "--mesh=west,east", "--dry-run"),
		"unlink":         w.run("unlink", "-o=json", "--to-context=west", "--from-context=east", "--dry-run"),
		"drain":          w.run("drain", "-o=json", "--context=east", "--readers=west", shop+"/queue"),
		"explain":        w.run("explain", "-o=json", "--context=west", shop+"/web-east"),
		// which differs
		"verify":  lab.Svcbridge(t, append([]string{"verify", "-o=json"}, w.flags("--mirror-copy-labels=other")...)...),
		"/status": {Stdout: d.Get("/status")},
	} {
		var value any
		if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
			t.Fatalf("%s: %v\n%s%s", name, err, result.Stdout, result.Stderr)
		}
		facts = append(facts, jsonFacts("json "+name+" $", value)...)
	}

	profiled := lab.NewDaemon(t, w.flags("--pprof", "--dry-run")...)
	for _, route := range []string{
		"/healthz", "/readyz", "/metrics", "/status", "/status?format=json", "/status?format=html",
		"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/symbol", "/debug/pprof/profile?seconds=1",
		"/debug/pprof/trace?seconds=0.01",
	} {
		response, err := http.Get(profiled.URL + route)
		lab.Check(t, err)
		lab.Check(t, response.Body.Close())
		mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
		facts = append(facts, fmt.Sprint("route ", route, " ", response.StatusCode, " ", mediaType))
	}
	contract.Check(t, "testdata/contract.txt", facts)
}

func metricFacts(d *lab.TestDaemon) (facts []string) {
	for _, match := range metricType.FindAllStringSubmatch(d.Get("/metrics"), -1) {
		facts = append(facts, "metric "+match[1])
	}
	for _, sample := range d.Metrics() {
		name := string(sample.Metric[model.MetricNameLabel])
		for label, value := range sample.Metric {
			switch {
			case !strings.HasPrefix(name, "svcbridge_") || label == model.MetricNameLabel:
			case label == model.BucketLabel:
				facts = append(facts, fmt.Sprintf("metric %s has the bucket %s", name, value))
			default:
				facts = append(facts, fmt.Sprintf("metric %s has the label %s", name, label))
			}
		}
	}
	return facts
}

// jsonFacts gives the path and the type of each value. Inside a Kubernetes object
// the fields are not svcbridge's, so they are left out.
func jsonFacts(path string, value any) (facts []string) {
	switch value := value.(type) {
	case map[string]any:
		if _, foreign := value["apiVersion"]; !foreign {
			for key, field := range value {
				facts = append(facts, jsonFacts(path+"."+key, field)...)
			}
		}
		return append(facts, path+" object")
	case []any:
		for _, item := range value {
			facts = append(facts, jsonFacts(path+"[]", item)...)
		}
		return facts
	case float64:
		return []string{path + " number"}
	default:
		return []string{fmt.Sprintf("%s %T", path, value)}
	}
}
