package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
)

type statusFlags struct {
	kube                     kubeFlags
	client                   clientFlags
	namespace, instance, url string
	exitCode                 bool
}

func newStatusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [TEXT]",
		Short: "Show the health of each source and the state of each Service",
		Long: `Show the health of each source and the state of each Service, with those that
could not be made and the reason. TEXT keeps the Services whose name or origin
contains it.

It asks the leader through the API server, and exits with 1 if that fails.`,
		Example: `  # Why is shop/web not here?
  svcbridge status --context west shop/web

  # Ask one replica directly
  svcbridge status --url localhost:8080 -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := f.fetch(cmd.Context())
			if err != nil {
				return err
			}
			for _, text := range args {
				report = status.Filter(report, text)
			}
			err = show(cmd, f.client.output, report, status.Print)
			if err == nil && f.exitCode && !status.AllWell(report) {
				err = notWellError{"a source is not healthy, or a Service is not synced"}
			}
			return err
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	f.kube.bind(fs)
	fs.StringVarP(&f.namespace, "namespace", "n", "", "the daemon's `namespace`; default: the context's, and then "+installNamespace)
	fs.StringVar(&f.instance, "instance", "default", "`name` of the installation")
	fs.StringVar(&f.url, "url", "", "`address` of a replica to ask, in place of finding the leader")
	fs.BoolVar(&f.exitCode, "exit-code", false, "exit with 3 if a source is not healthy or a Service is not synced")
	f.client.bind(cmd)
	return cmd
}

func (f *statusFlags) fetch(ctx context.Context) (report.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, f.client.timeout)
	defer cancel()
	if f.url != "" {
		u, err := status.ParseURL(f.url)
		if err != nil {
			return report.Status{}, usagef("--url: %w", err)
		}
		return status.FromURL(ctx, u)
	}
	config, own, err := f.kube.load()
	if err != nil {
		return report.Status{}, err
	}
	client, err := kube.Connect(kube.LocalName, config, f.client.timeout)
	if err != nil {
		return report.Status{}, err
	}
	defer client.Close()
	namespaces := slices.Compact([]string{own, installNamespace})
	if f.namespace != "" {
		namespaces = []string{f.namespace}
	}
	return status.FromLeader(ctx, client, f.instance, namespaces)
}
