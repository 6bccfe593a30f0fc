package check

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/svcbridge/svcbridge/kube"
)

// testInstance looks for other installations with the same --instance, as the daemon does.
func (c Check) testInstance(ctx context.Context, f *findings, client *kube.Client) {
	if !c.LeaderElect || c.DryRun || c.WatchNamespace != "" {
		return
	}
	others, hasLease, err := kube.OtherInstallations(ctx, client, kube.ElectionLease(c.Namespace, c.Instance), false)
	// The permission is optional.
	if err != nil && !apierrors.IsForbidden(err) {
		f.add(Warning, "can't tell whether another installation has this --instance: "+kube.Redact(err), "")
	}
	for _, other := range others {
		// Without a Lease, this may be a test of the other installation's settings from outside its namespace.
		result := Warning
		if hasLease && (other.Precedes || other.Confined) {
			result = Failed
		}
		cause, fix := kube.CauseAndFix(other.Err())
		f.add(result, cause, fix)
	}
}
