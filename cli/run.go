package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

// Config is the daemon's settings, checked and resolved.
type Config struct {
	config.Settings
	// Controllers are those that --controllers enables.
	Controllers []controller.Definition
	Local       *rest.Config
}

func newRunCommand(controllers []controller.Definition, daemon Daemon) *cobra.Command {
	flags := newRunFlags(controllers)
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Example: `  # Mirror the Services that are labelled svcbridge.io/export=true in "east"
  svcbridge run --cluster-name west --remote-kubeconfig east=/etc/svcbridge/east

  # Take the settings and the remotes from a file
  svcbridge run --config /etc/svcbridge/config.yaml

  # See what would be written, using two contexts of your own kubeconfig
  svcbridge run --dry-run --context west \
    --remote-kubeconfig east=$HOME/.kube/config --remote-context east=east

  # Put all mirrors into one namespace, and take over semaphore-service-mirror's
  svcbridge run --remote-kubeconfig-dir /etc/svcbridge/remotes --mirror-namespace mirrors --adopt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checked, err := flags.config()
			if err != nil {
				return err
			}
			klog.InfoS("Starting svcbridge",
				"version", build().version, "instance", checked.Instance, "controllers", checked.Enabled)
			return daemon(cmd.Context(), checked)
		},
	}
	flags.bind(cmd)
	groupUsage(cmd, controllers)
	return cmd
}
