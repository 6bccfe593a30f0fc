package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/svcbridge/svcbridge/test/lab"
)

// The module of the Gateway API has the CRDs only as files. It stays out of go.mod, where it would
// raise the versions of the daemon's own dependencies.
const (
	gatewayModule = "sigs.k8s.io/gateway-api@v1.6.3"
	gatewaySum    = "h1:lKpJa5bGlraC/QeACvCpsHLdmO6y0iKfzVl6gzaFEYc="
)

// InstallGatewayAPI applies the standard CRDs of the Gateway API, and returns when they are served.
// Go downloads their module unless it is in the cache.
func InstallGatewayAPI(ctx context.Context, cluster *lab.Cluster) error {
	download := lab.Command{Path: "go", Args: []string{"mod", "download", "-json", gatewayModule}, Dir: os.TempDir()}
	output, err := download.Output(ctx)
	if err != nil {
		return err
	}
	var module struct{ Dir, Sum string }
	if err := json.Unmarshal([]byte(output), &module); err != nil {
		return fmt.Errorf("find %s: %w", gatewayModule, err)
	}
	if module.Sum != gatewaySum {
		return fmt.Errorf("%s has the checksum %s, want %s", gatewayModule, module.Sum, gatewaySum)
	}
	crds := filepath.Join(module.Dir, "config", "crd", "standard")
	if _, err := cluster.Kubectl(ctx, "apply", "--server-side", "--filename="+crds); err != nil {
		return err
	}
	_, err = cluster.Kubectl(ctx, "wait", "--for=condition=Established", "--timeout="+lab.Patience.String(),
		"crd", "--all")
	return err
}
