package hub

import (
	"encoding/json"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
)

const (
	// HeartbeatPeriod is how often a publisher renews its Lease.
	HeartbeatPeriod = 5 * time.Second
	// Silence is how long a Lease may go unrenewed before its publisher counts as stopped.
	Silence = 30 * time.Second

	annotationHeartbeat = meta.Prefix + "heartbeat"
	maxIDLength         = 64
)

// Heartbeat is stored on a member's Lease, which is in Namespace and has the member's name.
type Heartbeat struct {
	Version int `json:"version"`
	// ClusterID is that of the one cluster that may publish under the name, or "" if it is not known.
	ClusterID string `json:"clusterID,omitempty"`
	// Instance is the installation that publishes. It is "" until one has.
	Instance string `json:"instance,omitempty"`
	// Mark is the token of the member's Mark. It is "" while its records may be incomplete or out of date.
	Mark string `json:"mark,omitempty"`
	// Fault is set while they are known to be out of date, so that readers needn't wait for Silence to pass.
	Fault Fault `json:"fault,omitempty"`
}

// Fault is why a publisher can't keep its records current.
type Fault string

const (
	// Unreadable means that it can't read its own cluster.
	Unreadable Fault = "unreadable"
	// Behind means that its writes to the hub are late.
	Behind Fault = "behind"
)

// HeartbeatOn reads a Lease. One that has never had a heartbeat gives the zero value.
func HeartbeatOn(lease *coordinationv1.Lease) (Heartbeat, error) {
	var h Heartbeat
	text, has := lease.Annotations[annotationHeartbeat]
	if !has {
		return h, nil
	}
	if err := decodeVersioned(text, &h, &h.Version); err != nil {
		return Heartbeat{}, err
	}
	// Readers put the ID into an annotation of their own objects.
	if len(h.ClusterID) > maxIDLength {
		return Heartbeat{}, errors.New("its cluster ID is too long")
	}
	return h, nil
}

// Store puts the heartbeat on a Lease.
func (h Heartbeat) Store(lease *coordinationv1.Lease) {
	h.Version = Version
	text, err := json.Marshal(h)
	utilruntime.Must(err) // It has only strings and a number.
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationHeartbeat, string(text))
}

// CheckCluster returns an error if the heartbeat says that a member is another cluster than that of an ID.
func (h Heartbeat) CheckCluster(member, id string) error {
	if h.ClusterID == "" || id == "" || h.ClusterID == id {
		return nil
	}
	return kube.Errorf("another cluster is the member %s of this hub", member).
		WithFix("give this one another name; if it replaces that cluster, run `kubectl -n %s delete lease %s` "+
			"against the hub once that one has stopped", Namespace, member)
}
