package kube

import (
	"context"
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"
)

// annotationWork is on the election's Lease.
const annotationWork = "svcbridge.io/work"

// Work is what a leader keeps current. It is stored on the Lease, where a command can read it
// without a route to the daemon.
type Work struct {
	// Holder tells the leader's own record from one that an earlier leader has left.
	Holder      string   `json:"holder"`
	Controllers []string `json:"controllers"`
	Remotes     []string `json:"remotes,omitempty"`
	// Sources are those that are not remotes.
	Sources []string `json:"sources"`
	// Confined is true if the leader works only in the Lease's namespace.
	Confined bool `json:"confined,omitempty"`
}

// WorkOf returns the work of a Lease's holder, or nil if that has stored none.
func WorkOf(lease *coordinationv1.Lease) *Work {
	var work Work
	if json.Unmarshal([]byte(lease.Annotations[annotationWork]), &work) != nil ||
		work.Holder != ptr.Deref(lease.Spec.HolderIdentity, "") {
		return nil
	}
	return &work
}

// isConfined goes by the last leader's record, so that it also holds between two leaders.
func isConfined(lease *coordinationv1.Lease) bool {
	var work Work
	return json.Unmarshal([]byte(lease.Annotations[annotationWork]), &work) == nil && work.Confined
}

// workRecorder adds the work to each renewal of a Lease, so that it costs no request.
type workRecorder struct {
	typedcoordinationv1.LeaseInterface
	work func() Work
}

// Leases makes it a client for the election's lock, which asks for the one namespace only.
func (r workRecorder) Leases(string) typedcoordinationv1.LeaseInterface { return r }

func (r workRecorder) Update(
	ctx context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	work := r.work()
	work.Holder = ptr.Deref(lease.Spec.HolderIdentity, "")
	text, err := json.Marshal(work)
	if err != nil {
		return nil, err
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationWork, string(text))
	return r.LeaseInterface.Update(ctx, lease, opts)
}
