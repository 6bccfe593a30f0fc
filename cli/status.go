package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
)

type statusFlags struct {
	kube                     command.KubeFlags
	client                   command.ClientFlags
	namespace, instance, url string
	exitCode                 bool
	filter                   status.Filter
}

func newStatusCommand(controllers []controller.Definition) *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [NAMESPACE/NAME | TEXT]...",
		Short: "Show the health of each source and the state of each Service",
		Long: `Show the health of each source and the state of each Service, with those that
could not be made and the reason. Problems come first.

NAMESPACE/NAME keeps the Services of that name, here or at their source. Other
TEXT keeps those whose name or origin contains it.

It asks the leader through the API server, and exits with 1 if that fails.`,
		Example: `  # Why is shop/web not here?
  svcbridge status --context west shop/web

  # What is wrong with the Services from east?
  svcbridge status --source east --state problem

  # Ask one replica directly
  svcbridge status --url localhost:8080 -o json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.filter.Names = args
			if err := f.checkFilter(namesOf(controllers)); err != nil {
				return err
			}
			report, err := f.fetch(cmd.Context())
			if err != nil {
				return err
			}
			f.warnOfIgnoredFlags(cmd, report)
			if f.url == "" {
				addressDrainCommands(&report, f.kube)
			}
			// Filtering here also works with a daemon whose /status has no filters.
			report = f.filter.Apply(report)
			err = command.Show(cmd, f.client.Output, report, status.Print)
			if fault := status.Fault(report); err == nil && f.exitCode && fault != "" {
				err = command.NotWellError{Finding: fault}
			}
			return err
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	f.kube.Bind(fs)
	fs.StringVarP(&f.namespace, "namespace", "n", "",
		"the daemon's `namespace`; default: the context's, and then "+command.InstallNamespace)
	fs.StringVar(&f.instance, "instance", "default", "`name` of the installation")
	fs.StringVar(&f.url, "url", "", "`address` of a replica to ask, in place of finding the leader")
	fs.StringSliceVar(&f.filter.Sources, "source", nil,
		"only the sources of these `names` and their Services, merged ones included")
	fs.StringSliceVar(&f.filter.Controllers, "controller", nil, "only the Services of the controllers of these `names`")
	fs.StringSliceVar(&f.filter.States, "state", nil,
		"only the Services in these `states`; problem stands for all that need attention")
	fs.BoolVar(&f.exitCode, "exit-code", false, "exit with 3 if a source is not healthy or its path is lost, "+
		"a Service or a setting has a problem, or a name matches nothing")
	f.client.Bind(cmd)
	return cmd
}

func (f *statusFlags) checkFilter(controllers []string) error {
	if err := f.filter.Clean(); err != nil {
		return command.Usagef("--state: %w", err)
	}
	for _, name := range f.filter.Controllers {
		if !slices.Contains(controllers, name) {
			return command.Usagef("--controller: there is no controller %q; pick from %s",
				name, strings.Join(controllers, ", "))
		}
	}
	return nil
}

// warnOfIgnoredFlags only warns, because these command lines and their exit codes are released.
func (f *statusFlags) warnOfIgnoredFlags(cmd *cobra.Command, answer report.Status) {
	for _, name := range []string{"kubeconfig", "context", "namespace", "instance"} {
		if f.url != "" && isSetByUser(cmd.Flags().Lookup(name)) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Warning: --%s has no effect with --url; remove one of them\n", name)
		}
	}
	if f.exitCode && !answer.Leader {
		fmt.Fprintln(cmd.ErrOrStderr(),
			"Warning: this replica is a standby, so --exit-code judges the sources and no Service; ask the leader")
	}
}

func (f *statusFlags) fetch(ctx context.Context) (report.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, f.client.Timeout)
	defer cancel()
	if f.url != "" {
		u, err := status.ParseURL(f.url)
		if err != nil {
			return report.Status{}, command.Usagef("--url: %w", err)
		}
		return status.FromURL(ctx, u)
	}
	config, own, err := f.kube.Load()
	if err != nil {
		return report.Status{}, err
	}
	client, err := kube.Connect(kube.LocalName, config, f.client.Timeout)
	if err != nil {
		return report.Status{}, err
	}
	defer client.Close()
	namespaces := slices.Compact([]string{own, command.InstallNamespace})
	if f.namespace != "" {
		namespaces = []string{f.namespace}
	}
	return status.FromLeader(ctx, client, f.instance, namespaces)
}
