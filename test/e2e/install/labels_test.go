package install

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/metrics"
	"github.com/svcbridge/svcbridge/test/lab"
)

var podLabel = regexp.MustCompile(`pod="(\d)"`)

// The rule tests must give the same alerts whichever labels tell the replicas apart.
func TestAlertsIgnoreTheReplicasLabels(t *testing.T) {
	t.Parallel()
	for name, labels := range map[string]string{
		"a node label":  `pod="$1",instance="$1",node="$1"`,
		"no pod label":  `kubernetes_pod_name="$1"`,
		"mid-rollout":   `pod="$1",pod_template_hash="$1"`,
		"instance only": `instance="$1"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests := podLabel.ReplaceAllString(readFile(t, ruleTests), labels)
			tests = regexp.MustCompile(`(series: '\w+\{)`).ReplaceAllString(tests, `${1}zone="z",`)
			promtool(t, map[string]string{"rules.yaml": ruleFile(t), "tests.yaml": tests}, "test", "rules",
				"tests.yaml")
		})
	}
}

// Each job has the same two replicas and one unrelated process, under other
// target labels. Each panel must show as many lines, with the same sum, for all.
func TestPanelsIgnoreTheReplicasLabels(t *testing.T) {
	t.Parallel()
	jobs := map[string]string{
		"plain": `instance="#"`, "more": `instance="#",pod="#",node="#"`, "other": `instance="same",replica="#"`,
	}
	queries := dashboardQueries(t)
	tests := "tests:\n- interval: 1m\n  input_series:\n"
	for name := range sets.New(regexp.MustCompile(`(svcbridge|process)_\w+`).
		FindAllString(strings.Join(queries, " "), -1)...) {
		own, targets := []string{`state="held"`}, []string{"1", "2"}
		switch {
		case strings.HasPrefix(name, "process_"):
			own, targets = []string{""}, append(targets, "unrelated")
		case strings.HasSuffix(name, "_bucket"):
			own = []string{`le="1"`, `le="+Inf"`}
		case name == "svcbridge_build_info":
			own = []string{`version="1",revision="2",go_version="3"`}
		}
		for job, labels := range jobs {
			for _, target := range targets {
				for _, label := range own {
					tests += fmt.Sprintf("  - {series: '%s{job=%q,%s,%s}', values: 0+60x10}\n",
						name, job, strings.ReplaceAll(labels, "#", target), label)
				}
			}
		}
	}
	tests += "  promql_expr_test:\n"
	for _, query := range queries {
		for _, job := range []string{"more", "other"} {
			for _, total := range []string{"sum", "count"} {
				same := fmt.Sprintf("%s(%s) == bool %[1]s(%[3]s)",
					total, strings.ReplaceAll(query, "$job", "plain"), strings.ReplaceAll(query, "$job", job))
				tests += fmt.Sprintf("  - {expr: %q, eval_time: 10m, exp_samples: [{labels: '{}', value: 1}]}\n", same)
			}
		}
	}
	promtool(t, map[string]string{"tests.yaml": tests}, "test", "rules", "tests.yaml")
}

// Prometheus interpolates inside a bucket, so the alert is exact only if the
// daemon's own histogram has a bucket that ends at the limit.
func TestFallingBehindFiresOnlyAboveItsLimit(t *testing.T) {
	t.Parallel()
	for queue, wait := range map[string]float64{"below": 4.9, "above": 5.1} {
		defer metrics.ForgetQueue(queue)
		for range 98 {
			metrics.QueueWait.WithLabelValues(queue, "live").Observe(0.001)
		}
		for range 2 {
			metrics.QueueWait.WithLabelValues(queue, "live").Observe(wait)
		}
	}
	scrape := httptest.NewRecorder()
	metrics.Handler(func() metrics.State { return metrics.State{} }).
		ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	tests := "rule_files: [rules.yaml]\ntests:\n- interval: 1m\n  input_series:\n"
	for _, bucket := range lab.Must(lab.ParseMetrics(scrape.Body))(t).Select("svcbridge_queue_wait_seconds_bucket") {
		tests += fmt.Sprintf("  - {series: '%s', values: 0+%sx20}\n", bucket.Metric, bucket.Value)
	}
	tests += `  promql_expr_test:
  - expr: count by (queue) (ALERTS{alertname="SvcbridgeFallingBehind",alertstate="firing"})
    eval_time: 15m
    exp_samples: [{labels: '{queue="above"}', value: 1}]
`
	promtool(t, map[string]string{"rules.yaml": ruleFile(t), "tests.yaml": tests}, "test", "rules", "tests.yaml")
}
