package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/svcbridge/svcbridge/cli/prune"
	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube"
)

type pruneFlags struct {
	prune.Scope
	kube   kubeFlags
	client clientFlags
	yes    bool
}

func newPruneCommand() *cobra.Command {
	var f pruneFlags
	cmd := &cobra.Command{
		Use:   "prune (--held | --source NAME | --all)",
		Short: "Delete held Services, those of one source, or all that svcbridge made",
		Long: `List generated Services with their EndpointSlices, and delete them with --yes.
It needs no daemon. A daemon that runs makes again whatever it still wants, with
a new ClusterIP, so first remove the source or, for --all, stop the daemon.

It exits with 1 if something could not be deleted.`,
		Example: `  # See which removals are held, and let them through
  svcbridge prune --held
  svcbridge prune --held --yes

  # Clean up after a remote that has left the configuration
  svcbridge prune --source east --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.BoolVar(&f.Held, "held", false, "the Services whose removal is held")
	fs.StringVar(&f.Source, "source", "", "all that came from the source of this `name`")
	fs.BoolVar(&f.All, "all", false, "all Services, EndpointSlices and ServiceImports of the installation, for uninstalling")
	fs.StringVar(&f.Controller, "controller", "", "of those, only what the controller of this `name` made")
	fs.BoolVarP(&f.yes, "yes", "y", false, "delete, and don't only list")
	f.kube.bind(fs)
	fs.StringVarP(&f.Namespace, "namespace", "n", "", "the only `namespace` to look for Services in; default: all")
	fs.StringVar(&f.Instance, "instance", "default", "`name` of the installation")
	f.client.bind(cmd)
	return cmd
}

func (f *pruneFlags) validate() error {
	if picked := slices.DeleteFunc([]bool{f.Held, f.Source != "", f.All}, func(set bool) bool { return !set }); len(picked) != 1 {
		return errors.New("say what to prune, with exactly one of --held, --source NAME and --all")
	}
	return controller.CheckLabel("instance", f.Instance)
}

func (f *pruneFlags) run(cmd *cobra.Command) error {
	if err := f.validate(); err != nil {
		return usageError{err}
	}
	config, _, err := f.kube.load()
	if err != nil {
		return err
	}
	client, err := kube.Connect(kube.LocalName, config, f.client.timeout)
	if err != nil {
		return err
	}
	defer client.Close()
	pruner, err := prune.New(client)
	if err != nil {
		return err
	}
	leftovers, err := pruner.Find(cmd.Context(), f.Scope)
	if err != nil {
		return fmt.Errorf("%w; %s", err, kube.Cure(err, "log in as another user, or look in one namespace with -n"))
	}
	if f.yes {
		pruner.Delete(cmd.Context(), leftovers)
	}
	if err := show(cmd, f.client.output, leftovers, f.print); err != nil {
		return err
	}
	if slices.ContainsFunc(leftovers, func(l *prune.Leftover) bool { return l.Error != "" }) {
		return errors.New("not all could be deleted; look at the list, and run the command again")
	}
	return nil
}

func (f *pruneFlags) print(leftovers []*prune.Leftover, out io.Writer) error {
	if len(leftovers) == 0 {
		_, err := fmt.Fprintf(out, "Nothing to prune for the instance %s in %s.\n", f.Instance, cmp.Or(f.Namespace, "any namespace"))
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "KIND\tNAME\tORIGIN\tSLICES\tRESULT")
	for _, l := range leftovers {
		result := "would be deleted"
		if f.yes {
			result = cmp.Or(l.Error, "deleted")
		}
		fmt.Fprintf(table, "%s\t%s/%s\t%s\t%d\t%s\n", l.Kind, l.Namespace, l.Name, status.Printable(l.Origin), len(l.Slices), status.Printable(result))
	}
	if !f.yes {
		fmt.Fprintln(table, "\nAdd --yes to delete these.")
	}
	return table.Flush()
}
