package plan

import "testing"

func TestCopyKeysNeverCopiesUnsafeOnes(t *testing.T) {
	for key, want := range map[string]bool{
		"team": true, "app.kubernetes.io/name": true, "example.com/helm.sh": true, "nothelm.sh/x": true,
		"argocd.argoproj.io/tracking-id": false, "app.kubernetes.io/instance": false,
		"kustomize.toolkit.fluxcd.io/name": false,
		"helm.sh/chart":                    false, "meta.helm.sh/release-name": false,
		"app.kubernetes.io/managed-by":                     false,
		"kubectl.kubernetes.io/last-applied-configuration": false, "service.kubernetes.io/service-proxy-name": false,
		"external-dns.alpha.kubernetes.io/hostname": false, "svcbridge.io/export": false,
		"objectset.rio.cattle.io/hash": false,
		"Example.com/Owner":            true, "ArgoCD.argoproj.io/tracking-id": false,
	} {
		if got := len(CopyKeys(map[string]string{key: "x"}, func(string) bool { return true })) == 1; got != want {
			t.Errorf("%s: copied is %v", key, got)
		}
	}
}
