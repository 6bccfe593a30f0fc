package chaos

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

// contested is a name that consul, lease and expose all ask for.
const contested = "contested"

// claims has, for each name, the Services that the sources want under it.
type claims map[cache.ObjectName][]service

func (w *world) claims() claims {
	all := claims{}
	for _, s := range w.sources {
		for name, svc := range s.want() {
			all[name] = append(all[name], svc)
		}
	}
	return all
}

// claimant is one life of one origin.
type claimant struct {
	controller, origin string
	life               int
}

func (s service) claimant() claimant { return claimant{s.Controller, s.Origin, s.life} }

// award gives each name to one claim. The last round's holder keeps it while it
// wants it. A name that was free meanwhile goes to whoever was quickest.
func (w *world) award(all claims, found snapshot) (want map[cache.ObjectName]service, losers []service) {
	present := map[cache.ObjectName]service{}
	for _, svc := range found.services {
		present[cache.MetaObjectToName(&svc)] = describe(&svc)
	}
	want = map[cache.ObjectName]service{}
	got := found.describe()
	for name, rivals := range all {
		winner := slices.IndexFunc(rivals, func(s service) bool { return s.claimant() == w.settled[name].claimant })
		if winner < 0 {
			winner = max(0,
				slices.IndexFunc(rivals, func(s service) bool { return s.Controller == present[name].Controller }))
		}
		want[name] = rivals[winner].given(got[name])
		losers = slices.Concat(losers, rivals[:winner], rivals[winner+1:])
	}
	return want, losers
}

// checkLosers wants each claim that lost to be reported.
func checkLosers(status report.Status, losers []service) error {
	for _, loser := range losers {
		if !slices.ContainsFunc(status.Services, func(s report.ServiceStatus) bool {
			return s.Controller == loser.Controller && s.Origin == loser.Origin &&
				s.State == plan.StateBlocked && rig.Problem("NameConflict")(s) == nil
		}) {
			return fmt.Errorf("%s reports no name conflict for %s", loser.Controller, loser.Origin)
		}
	}
	return nil
}

// expectRest waits for a second without a write. A fight or a loop could pass
// through the right state, but would never rest there.
func (w *world) expectRest() {
	lab.Eventually(w.t, func() error {
		requests := w.installation.Audit()
		time.Sleep(time.Second)
		if writes := requests().Writes(); len(writes) > 0 {
			return fmt.Errorf("the daemon still writes: %v", writes)
		}
		return nil
	})
}
