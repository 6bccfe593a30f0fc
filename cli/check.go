package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/cli/check"
	"github.com/svcbridge/svcbridge/controller"
)

func newCheckCommand(controllers []controller.Definition) *cobra.Command {
	flags := newRunFlags(controllers)
	var client clientFlags
	var test check.Check
	own := pflag.NewFlagSet("check", pflag.ContinueOnError) // These are not flags of run.
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test every connection and permission that run would need",
		Long: `Test every connection and permission that run would need with the same flags,
and print the cure for each failure. It changes nothing.

It exits with 1 if a test fails. A warning is not a failure.`,
		Example: `  # An installed daemon, from your own machine
  svcbridge check --context west --service-account svcbridge --remotes-secret svcbridge-remotes

  # The same over the daemon's own network paths
  kubectl -n svcbridge exec deploy/svcbridge -- svcbridge check --remote-kubeconfig-dir /etc/svcbridge/remotes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.Namespace == "" && (test.ServiceAccount != "" || test.RemotesSecret != "") {
				flags.Namespace = installNamespace
			}
			if test.RemotesSecret != "" {
				// With a folder of remotes set, the checks of the other flags accept any remote's
				// name.
				flags.Remotes.Dir = test.RemotesSecret + "/"
			}
			config, err := flags.config()
			if err != nil {
				return err
			}
			test.Settings, test.Controllers, test.Local = &config.Settings, config.Controllers, config.Local
			test.LeaderElect, test.Timeout = config.LeaderElect, client.timeout
			report, err := test.Run(cmd.Context())
			if flags.semaphoreConfig != "" {
				report.Flags = flags.equivalentFlags(own)
			}
			if err == nil {
				err = show(cmd, client.output, report, check.Report.Print)
			}
			if err == nil && report.Failures > 0 {
				err = fmt.Errorf("%d of %d tests failed", report.Failures, len(report.Findings))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&test.ServiceAccount, "service-account", "", "test the permissions of the ServiceAccount of this `name`, not your own; -n then defaults to "+installNamespace)
	cmd.Flags().StringVar(&test.RemotesSecret, "remotes-secret", "", "test the remotes in the Secret of this `name`, in place of --remote-kubeconfig-dir; -n then defaults to "+installNamespace)
	client.bind(cmd)
	own.AddFlagSet(cmd.Flags())
	flags.bind(cmd)
	return cmd
}
