package rig

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// Denial is the message of the policies that DenyWrites makes.
const Denial = "frozen by a test"

// DenyWrites makes a ValidatingAdmissionPolicy that answers 422 to each create
// and update of a resource in a namespace. It returns once probe, which makes
// such a write as a dry run, is denied. The function removes the policy.
func DenyWrites(t lab.TB, cluster *lab.TestCluster, namespace, resource string, probe func() error) (lift func()) {
	t.Helper()
	return policy{namespace, resource, "CREATE, UPDATE", metav1.StatusReasonInvalid}.enforce(t, cluster, probe)
}

// DenyCreates is DenyWrites for new objects alone. The policy answers 422 for the reason Invalid,
// and 403 for Forbidden.
func DenyCreates(
	t lab.TB, cluster *lab.TestCluster, namespace, resource string, reason metav1.StatusReason, probe func() error,
) (lift func()) {
	t.Helper()
	return policy{namespace, resource, "CREATE", reason}.enforce(t, cluster, probe)
}

type policy struct {
	namespace, resource, operations string
	reason                          metav1.StatusReason
}

func (p policy) enforce(t lab.TB, cluster *lab.TestCluster, probe func() error) (lift func()) {
	t.Helper()
	name := lab.UniqueName("freeze")
	cluster.ApplyYAML(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [%[3]s], operations: [%[5]s]}]
  validations: [{expression: "false", message: %[4]s, reason: %[6]s}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, name, p.namespace, p.resource, Denial, p.operations, p.reason))
	lab.Eventually(t, func() error {
		if err := probe(); apierrors.ReasonForError(err) != p.reason || !strings.Contains(err.Error(), Denial) {
			return errors.Join(errors.New("the policy is not in force yet"), err)
		}
		return nil
	})
	return func() { cluster.Kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", name) }
}

// DryRun is for the probes of DenyWrites.
var DryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
