package lab

import (
	"testing"
	"time"
)

func TestOutageSpansAllFailures(t *testing.T) {
	// Each character is one request, and an x is one that failed.
	for pattern, ticks := range map[string]int{"...": 0, ".x.": 1, ".xxx": 3, "x..x.": 4} {
		var requests PodRequests
		for i, outcome := range pattern {
			request := PodRequest{Started: time.Time{}.Add(time.Duration(i) * podRequestTick)}
			if outcome == 'x' {
				request.Failure = "timeout"
			}
			requests = append(requests, request)
		}
		if got, want := requests.Outage(), time.Duration(ticks)*podRequestTick; got != want {
			t.Errorf("%s: the outage is %v, want %v", pattern, got, want)
		}
		if err := requests.Err(); (err == nil) != (ticks == 0) {
			t.Errorf("%s: the error is %v", pattern, err)
		}
	}
	if (PodRequests{}).Err() == nil {
		t.Error("no requests at all count as a success")
	}
}
