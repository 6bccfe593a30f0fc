package lab

import (
	"strings"
	"testing"
)

func TestMetricsAreSelectedByLabel(t *testing.T) {
	metrics := Must(ParseMetrics(strings.NewReader(`writes{source="east",result="ok"} 2
writes{source="east",result="error"} 1
writes{source="north",result="ok"} 4
healthy{source="east"} 0
`)))(t)
	Check(t, metrics.Check(7, "writes"))
	Check(t, metrics.Check(2, "writes", "source=east", "result=ok"))
	Check(t, metrics.Check(0, "healthy", "source=east"))
	if metrics.Check(0, "healthy", "source=north") == nil {
		t.Error("a missing series passes for 0")
	}
}
