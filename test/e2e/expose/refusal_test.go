package expose

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/test/lab"
	"github.com/svcbridge/svcbridge/test/rig"
)

func TestConfigMapIsWrittenWhenAPolicyGoes(t *testing.T) {
	s := newSite(t)
	lift := rig.DenyWrites(t, s.east, s.ns, "configmaps", func() error {
		_, err := s.east.Client.CoreV1().ConfigMaps(s.ns).
			Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, rig.DryRun)
		return err
	})
	s.deployment("web", "expose=http")
	s.await(s.start().HasLogged("Found a problem", "Rejected", rig.Denial))
	lift()
	lab.EventuallyWithin(t, time.Minute, s.hasServices(s.east, "web"))
}

func TestSlicesImportedIntoATargetAreLeftOut(t *testing.T) {
	s := newSite(t)
	legacy := s.east.CreateService(s.ns, "legacy", lab.WithAnnotation("svcbridge.io/expose", "tcp"),
		lab.WithAnnotation("svcbridge.io/address", "front"))
	for cluster, address := range map[string]string{"east": "10.1.0.1", "north": "10.3.0.1"} {
		slice := lab.Slice(legacy, "from-"+cluster, address)
		slice.Labels[meta.LabelSourceCluster] = cluster
		s.east.PutSlice(slice)
	}
	daemon := s.start("--cluster-name=east")
	s.await(s.routes(s.east, "front", "80>10.1.0.1:8080"), rig.IsIdle(daemon, 1))
	lab.Check(t, s.routes(s.east, "front", "80>10.1.0.1:8080")())
}
