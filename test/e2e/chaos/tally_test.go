package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// tally counts what one or more runs did and checked.
type tally struct {
	injected                 map[string]int
	changes, rounds, lasting int
	compared, foreign        int
	samples, incremental     int
	requests, routes         int
	slowest, misreported     time.Duration
	misreportedName          string
}

func (t *tally) add(other tally) {
	if t.injected == nil {
		t.injected = map[string]int{}
	}
	for name, count := range other.injected {
		t.injected[name] += count
	}
	t.changes += other.changes
	t.rounds += other.rounds
	t.lasting += other.lasting
	t.compared += other.compared
	t.foreign += other.foreign
	t.samples += other.samples
	t.incremental += other.incremental
	t.requests += other.requests
	t.routes += other.routes
	t.slowest = max(t.slowest, other.slowest)
	if other.misreported > t.misreported {
		t.misreported, t.misreportedName = other.misreported, other.misreportedName
	}
}

func (t *tally) faults() (sum int) {
	for _, count := range t.injected {
		sum += count
	}
	return sum
}

// String is for runs that have passed.
func (t *tally) String() string {
	const precision = 100 * time.Millisecond
	var text strings.Builder
	fmt.Fprintf(&text, "%d faults and %d source changes\n", t.faults(), t.changes)
	for _, name := range slices.Sorted(maps.Keys(t.injected)) {
		fmt.Fprintf(&text, "%6d  %s\n", t.injected[name], name)
	}
	fmt.Fprintf(&text, "converged %d times of %[1]d, at worst in %v; %d ClusterIPs compared, none changed; "+
		"%d foreign objects, none written\n",
		t.rounds, t.slowest.Round(precision), t.compared, t.foreign)
	fmt.Fprintf(&text, "%d rounds left their faults in place; in %d samples, a Service was wrong while healthy and "+
		"synced for at most %v (%s)\n",
		t.lasting, t.samples, t.misreported.Round(precision), t.misreportedName)
	fmt.Fprintf(&text, "%d updates of large Services were incremental, some in every round\n", t.incremental)
	if t.requests == 0 {
		return text.String() + "there was no traffic, which needs root, iproute2 and nftables"
	}
	return text.String() + fmt.Sprintf("%d requests through kube-proxy during the faults, none failed; "+
		"%d times a Service was answered by exactly its servers", t.requests, t.routes)
}
