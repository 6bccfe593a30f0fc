package lab

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics are the series of one scrape. A histogram appears as it does to
// Prometheus, as _bucket, _sum and _count.
type Metrics []*model.Sample

// ParseMetrics reads Prometheus' text format.
func ParseMetrics(text io.Reader) (Metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, fmt.Errorf("parse metrics: %w", err)
	}
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	return Metrics(samples), err
}

// Select returns the series that have the name, or any name if it is "", and
// all of the labels, which are given as "source=east".
func (m Metrics) Select(name string, labels ...string) Metrics {
	if name != "" {
		labels = append([]string{model.MetricNameLabel + "=" + name}, labels...)
	}
	return slices.DeleteFunc(slices.Clone(m), func(sample *model.Sample) bool {
		return slices.ContainsFunc(labels, func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return string(sample.Metric[model.LabelName(key)]) != value
		})
	})
}

// Sum adds up the series that [Metrics.Select] finds. None gives 0.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, sample := range m.Select(name, labels...) {
		sum += float64(sample.Value)
	}
	return sum
}

// Check returns nil if such series exist and add up to want.
func (m Metrics) Check(want float64, name string, labels ...string) error {
	if len(m.Select(name, labels...)) == 0 {
		return fmt.Errorf("no series %s%v among:\n%v", name, labels, m.Select(name))
	}
	if got := m.Sum(name, labels...); got != want {
		return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
	}
	return nil
}

func (m Metrics) String() string {
	lines := make([]string, len(m))
	for i, sample := range m {
		lines[i] = fmt.Sprintf("%v %v", sample.Metric, sample.Value)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
