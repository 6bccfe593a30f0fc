package chaos

import (
	"fmt"

	"github.com/svcbridge/svcbridge/test/lab"
)

// goroutineSlack allows for the connections, probes and watches that come and go.
const goroutineSlack = 20

// goroutines has a count for each of the two daemons.
type goroutines struct{ reader, publisher int }

func (w *world) countGoroutines() goroutines {
	count := func(daemon *lab.TestDaemon) int { return int(daemon.Metrics().Sum("go_goroutines")) }
	return goroutines{reader: count(w.daemon), publisher: count(w.hub.publisher)}
}

// expectNoLeak ends a round. Both daemons must return to about as many goroutines as before the first fault.
func (w *world) expectNoLeak() {
	w.eventually(func() error {
		now, first := w.countGoroutines(), w.firstGoroutines
		if now.reader > first.reader+goroutineSlack || now.publisher > first.publisher+goroutineSlack {
			return fmt.Errorf("the goroutines went from %+v to %+v", first, now)
		}
		return nil
	})
}
