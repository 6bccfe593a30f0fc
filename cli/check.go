package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/cli/check"
	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/controller"
)

type checkFlags struct {
	*runFlags
	client     command.ClientFlags
	test       check.Check
	deployment string
	// own are the flags that run doesn't have.
	own *pflag.FlagSet
}

const defaultDeployment = "svcbridge"

func newCheckCommand(controllers []controller.Definition) *cobra.Command {
	f := &checkFlags{runFlags: newRunFlags(controllers), own: pflag.NewFlagSet("check", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test every connection and permission that run would need",
		Long: `Test every connection and permission that run would need with the same flags,
and print the fix for each failure. It changes nothing.

It exits with 1 if a test fails. A warning is not a failure.`,
		Example: `  # An installed daemon, from your own machine
  svcbridge check --context west --deployment

  # The same over the daemon's own network paths
  kubectl -n svcbridge exec deploy/svcbridge -- svcbridge check --remote-kubeconfig-dir /etc/svcbridge/remotes`,
		Args: func(cmd *cobra.Command, args []string) error {
			// A flag whose value is optional takes none after a space, but people write that.
			if len(args) == 1 && f.deployment == defaultDeployment {
				f.deployment, args = args[0], nil
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.deployment != "" {
				return f.runForDeployment(cmd)
			}
			return f.run(cmd)
		},
	}
	fs := cmd.Flags()
	fs.StringVar(&f.deployment, "deployment", "",
		"take the flags, the account and the remotes from the installed Deployment, whose `name` may follow; "+
			"-n then defaults to "+command.InstallNamespace)
	fs.Lookup("deployment").NoOptDefVal = defaultDeployment
	fs.StringVar(&f.test.ServiceAccount, "service-account", "",
		"test the permissions of the ServiceAccount of this `name`, not your own; "+
			"-n then defaults to "+command.InstallNamespace)
	fs.StringVar(&f.test.RemotesSecret, "remotes-secret", "",
		"test the remotes in the Secret of this `name`, in place of --remote-kubeconfig-dir; "+
			"-n then defaults to "+command.InstallNamespace)
	f.client.Bind(cmd)
	f.own.AddFlagSet(fs)
	f.bind(cmd)
	groupUsage(cmd, controllers)
	for _, flag := range []string{
		"service-account", "remotes-secret", "config", "semaphore-config",
		"hub-kubeconfig",
		"remote-kubeconfig", "remote-kubeconfig-dir", "remote-token-file", "remote-token-dir", "remote-ca-file",
	} {
		cmd.MarkFlagsMutuallyExclusive("deployment", flag)
	}
	return cmd
}

func (f *checkFlags) runForDeployment(cmd *cobra.Command) error {
	root, err := os.MkdirTemp("", "svcbridge-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	pod, err := f.readDeployment(cmd.Context(), f.deployment, root, f.own, f.client.Timeout)
	if err != nil {
		return err
	}
	f.test.Pod, f.test.ServiceAccount = pod, pod.ServiceAccount
	err = f.run(cmd)
	if _, refused := errors.AsType[command.UsageError](err); refused {
		return fmt.Errorf("the flags of the Deployment %s: %s", pod.Deployment, pod.Describe(err.Error()))
	}
	return err
}

func (f *checkFlags) run(cmd *cobra.Command) error {
	if err := f.loadFile(); err != nil {
		return err
	}
	test := f.test
	if f.Namespace == "" && (test.ServiceAccount != "" || test.RemotesSecret != "") {
		f.Namespace = command.InstallNamespace
	}
	if test.RemotesSecret != "" {
		// With a folder of remotes set, the checks of the other flags accept any remote's
		// name.
		f.Remotes.Dir = test.RemotesSecret + "/"
	}
	config, err := f.config()
	if err != nil {
		return err
	}
	test.Settings, test.Controllers, test.Local = &config.Settings, config.Controllers, config.Local
	test.Timeout, test.KubeArgs = f.client.Timeout, f.kube.Args()
	report, err := test.Run(cmd.Context())
	if f.semaphoreConfig != "" {
		report.Flags = f.equivalentFlags(f.own)
	}
	if err == nil {
		err = command.Show(cmd, f.client.Output, report, check.Report.Print)
	}
	if err == nil && report.Failures > 0 {
		err = fmt.Errorf("%d of %d tests failed", report.Failures, len(report.Findings))
	}
	return err
}
