package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/cli/inspect"
	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/plan"
)

func newVerifyCommand(controllers []controller.Definition) *cobra.Command {
	flags := newRunFlags(controllers)
	var client command.ClientFlags
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Read the sources afresh, and compare the cluster with what they ask for",
		Long: `Read the sources afresh, plan as run would with the same flags, and compare the
cluster with the result. It needs no daemon and writes nothing.

It exits with 0 if they agree, with 3 if they differ, and with 1 if a source
can't be read.`,
		Example: `  # Are the mirrors of "east" right?
  svcbridge verify --context west --remote-kubeconfig east=$HOME/.kube/config --remote-context east=east

  # The same over the daemon's own network paths
  kubectl -n svcbridge exec deploy/svcbridge -- svcbridge verify --remote-kubeconfig-dir /etc/svcbridge/remotes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := flags.config()
			if err != nil {
				return err
			}
			// The log is turned off, because the result says everything that it would.
			if !klog.V(1).Enabled() {
				klog.SetLogger(logr.Discard())
			}
			// --stale-after doesn't apply, because verify treats an unreachable source as an
			// error.
			config.DryRun, config.StaleAfter, config.AuditPeriod = true, 0, 0
			manager, err := controller.NewManager(config.Local, &config.Settings, config.Controllers)
			if err != nil {
				return err
			}
			defer manager.Start(cmd.Context())()
			result, err := inspect.New(manager, &config.Settings).Verify(cmd.Context(), client.Timeout)
			if err == nil {
				err = command.Show(cmd, client.Output, result, printVerification)
			}
			if err == nil && len(result.Differences) > 0 {
				err = command.NotWellError{Finding: "the cluster differs from its sources"}
			}
			return err
		},
	}
	client.Bind(cmd)
	flags.bind(cmd)
	groupUsage(cmd, controllers)
	return cmd
}

func printVerification(result inspect.Verification, out io.Writer) error {
	if len(result.Differences) == 0 {
		_, err := fmt.Fprintf(out, "The cluster agrees with its sources. Services compared: %d.\n", result.Services)
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "SERVICE\tCONTROLLER\tORIGIN\tDIFFERENCE")
	for _, d := range result.Differences {
		service := plan.Key{Namespace: d.Namespace, Name: d.Name}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", status.Printable(service.String()), d.Controller,
			status.Printable(d.Origin), status.Printable(d.Difference))
	}
	return table.Flush()
}
