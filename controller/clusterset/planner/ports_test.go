package planner

import (
	"fmt"
	"strings"
	"testing"
)

// Allocations stand in for time, which a test can't measure reliably.
func TestPlanningAFailoverIsLinearInThePorts(t *testing.T) {
	allocations := func(count int) float64 {
		var ports []string
		for i := range count {
			ports = append(ports, fmt.Sprintf("p%d:%d", i, 1+i))
		}
		b := newBench("west", map[string]site{
			"west":  {ready: 1, failover: "west,east,north", ports: strings.Join(ports[:count/2], ",")},
			"east":  {ready: 1, ports: strings.Join(ports, ",")},
			"north": {ready: 1, ports: strings.Join(ports, ",")},
		})
		b.run()
		if got := strings.Count(b.routes(), ">east"); got != count/2 {
			t.Fatalf("east serves %d of %d ports", got, count)
		}
		return testing.AllocsPerRun(1, func() { b.run() })
	}
	if few, many := allocations(250), allocations(1000); many > 5*few {
		t.Errorf("250 ports take %.0f allocations, and 1,000 take %.0f", few, many)
	}
}
