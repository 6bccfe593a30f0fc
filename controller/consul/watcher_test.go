package consul

import (
	"testing"
	"testing/synctest"

	"github.com/hashicorp/consul/api"

	"github.com/svcbridge/svcbridge/queue"
)

// A read between two answers may have seen what neither shows.
func TestWhatAnAnswerOnChecksHasReadAgain(t *testing.T) {
	passing := func(index uint64) api.HealthChecks {
		return api.HealthChecks{{Node: "node", CheckID: "http", ServiceName: "web", Status: api.HealthPassing, ModifyIndex: index}}
	}
	for _, test := range []struct {
		name         string
		answer       api.HealthChecks
		indexChanged bool
		want         string
	}{
		{"nothing happened", passing(1), false, ""},
		{"failed and recovered", passing(3), true, "web live"},
		{"another check came and went", passing(1), true, "web bulk"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWatcher(nil, parseOptions(t, "--consul-mode=endpoints"), func(string, queue.Lane) {}, func() {})
			w.applyChecks(passing(1), true)
			w.catalog.list(listing{}, map[string]string{"web": ""})
			w.applyChecks(test.answer, test.indexChanged)
			var got string
			go func() {
				if item, ok := w.reads.Get(); ok {
					got = item.Key + " " + item.Lane.String()
				}
			}()
			synctest.Wait()
			if w.reads.ShutDown(); got != test.want {
				t.Errorf("%s: read %q, want %q", test.name, got, test.want)
			}
		})
	}
}
