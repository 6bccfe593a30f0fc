package rig

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/mcs-api/config/crd"
	mcs "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	mcsclient "sigs.k8s.io/mcs-api/pkg/client/clientset/versioned/typed/apis/v1beta1"

	"github.com/svcbridge/svcbridge/test/lab"
)

// InstallMCS applies the CRDs of the Multi-Cluster Services API, and returns
// when they are served.
func InstallMCS(ctx context.Context, cluster *lab.Cluster) error {
	if err := cluster.ApplyYAML(ctx,
		fmt.Sprintf("%s\n---\n%s", crd.ServiceExportCRD, crd.ServiceImportCRD)); err != nil {
		return err
	}
	_, err := cluster.Kubectl(ctx, "wait", "--for=condition=Established", "--timeout="+lab.Patience.String(),
		"crd/"+mcs.ServiceExportFullName, "crd/"+mcs.ServiceImportFullName)
	return err
}

// MCS returns the administrator's client for ServiceExports and ServiceImports.
func MCS(cluster *lab.Cluster) *mcsclient.MulticlusterV1beta1Client {
	return mcsclient.NewForConfigOrDie(cluster.Config)
}

// Export creates a ServiceExport.
func Export(ctx context.Context, cluster *lab.Cluster, namespace, name string, spec mcs.ServiceExportSpec) error {
	export := &mcs.ServiceExport{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	_, err := MCS(cluster).ServiceExports(namespace).Create(ctx, export, metav1.CreateOptions{})
	return err
}
