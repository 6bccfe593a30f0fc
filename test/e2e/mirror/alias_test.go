package mirror_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/svcbridge/svcbridge/controller/core/plan"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func aliasOf(host string) lab.ServiceEdit {
	return func(svc *corev1.Service) { svc.Spec.Type, svc.Spec.ExternalName = corev1.ServiceTypeExternalName, host }
}

func (s *scene) pointsAt(mirror, host string) func() error {
	return s.west.HasService(s.ns, mirror, func(svc *corev1.Service) error {
		return equal("externalName", svc.Spec.ExternalName, host)
	})
}

func TestAliasFollowsItsTargetsMirror(t *testing.T) {
	s := newScene(t)
	zone := "." + s.ns + ".svc.cluster.local"
	s.east.CreateService(s.ns, "db", s.exported, aliasOf("pg"+zone))
	s.east.CreateService(s.ns, "primary", s.exported, aliasOf("pg-0.pg"+zone+"."))
	daemon := s.start("--mirror-cluster-domain=cluster.local")
	noAlias := []func() error{
		rig.HasRow(daemon, s.origin("db"), plan.StateBlocked, rig.Problem("TargetNotMirrored", s.ns+"/pg")),
		s.west.HasNoService(s.ns, "db-east"), s.west.HasNoService(s.ns, "primary-east"),
	}
	s.await(noAlias...)

	// A stranger with the mirror's name is no mirror.
	s.west.CreateService(s.ns, "pg-east")
	s.export("pg", "10.1.0.1")
	s.await(rig.HasRow(daemon, s.origin("pg"), plan.StateBlocked, rig.Problem("NameConflict")))
	s.await(noAlias...)
	s.west.DeleteService(s.ns, "pg-east")
	s.await(s.pointsAt("db-east", "pg-east"+zone), s.pointsAt("primary-east", "pg-0.pg-east"+zone+"."),
		rig.HasState(daemon, s.origin("db"), plan.StateSynced))

	s.east.EditService(s.ns, "pg", lab.WithAnnotation(meta.AnnotationExportAs, "sql"))
	s.await(s.pointsAt("db-east", "sql-east"+zone))
	s.east.DeleteService(s.ns, "pg")
	s.await(noAlias...)
}

func TestAliasThatWasCopiedUnchangedIsCorrected(t *testing.T) {
	s := newScene(t)
	zone := "." + s.ns + ".svc.cluster.local"
	flat := func(name string) string { return meta.FlatName("east", s.ns, name) }
	s.export("pg", "10.1.0.1")
	s.east.CreateService(s.ns, "db", s.exported, aliasOf("example.com"))
	s.east.CreateService(s.ns, "cache", s.exported, aliasOf("example.com"))
	daemon := s.start("--mirror-namespace=" + s.ns)
	s.await(s.pointsAt(flat("db"), "example.com"), s.pointsAt(flat("cache"), "example.com"),
		s.west.HasAddresses(s.ns, flat("pg"), "10.1.0.1"))
	daemon.Terminate()
	for name, target := range map[string]string{"db": "pg", "cache": "redis"} {
		s.east.EditService(s.ns, name, aliasOf(target+zone))
		s.west.EditService(s.ns, flat(name), aliasOf(target+zone))
	}
	before := s.west.Service(s.ns, flat("db"))

	s.start("--mirror-namespace=" + s.ns)
	s.await(s.west.HasNoService(s.ns, flat("cache")),
		s.west.HasService(s.ns, flat("db"), isSame(before), func(svc *corev1.Service) error {
			// The domain is that of the machine, if the test runs in a Pod.
			return equal("points at the mirror",
				strings.HasPrefix(svc.Spec.ExternalName, flat("pg")+"."+s.ns+".svc."), true)
		}))
}

func TestSlicesImportedIntoTheRemoteAreLeftOut(t *testing.T) {
	s := newScene(t)
	web := s.export("web", "10.1.0.1")
	for cluster, address := range map[string]string{"east": "10.1.0.2", "north": "10.3.0.1"} {
		slice := lab.Slice(web, "from-"+cluster, address)
		slice.Labels[meta.LabelSourceCluster] = cluster
		s.east.PutSlice(slice)
	}
	daemon := s.start()
	s.await(s.mirrors("web", "10.1.0.1", "10.1.0.2"), rig.HasState(daemon, s.origin("web"), plan.StateSynced, "north"))
	s.east.DeleteSlice(s.ns, "web")
	s.east.DeleteSlice(s.ns, "from-east")
	s.await(s.mirrors("web"),
		rig.HasRow(daemon, s.origin("web"), plan.StateDegraded, rig.Problem("AddressDropped", "north")))
}
