package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/cli/status"
	"github.com/svcbridge/svcbridge/controller/core/report"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

type flags struct {
	kube    command.KubeFlags
	client  command.ClientFlags
	undo    bool
	readers []string
	wait    time.Duration
}

// drainResult is what `svcbridge drain` prints.
type drainResult struct {
	// Drains are all that are in force in the cluster now.
	Drains  []report.Drain `json:"drains"`
	Readers []Reader       `json:"readers"`
}

// NewCommand returns `svcbridge drain`.
func NewCommand() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "drain [NAMESPACE | NAMESPACE/NAME]...",
		Short: "Take a cluster out of the merged and in-place Services of all that read it",
		Long: `Take a cluster, or some of its namespaces or Services, out of every merged and
in-place Service. The drain is stored in that cluster, and lasts until --undo.

A drain never takes a Service's last ready endpoints. The command waits for the
daemons in --readers, and lists such Services. It exits with 3 if the drain is
stored and one of them doesn't show it in time.`,
		Example: `  # Before and after the maintenance of east
  svcbridge drain --context east --readers west,north
  svcbridge drain --context east --undo

  # Only one namespace, and one Service of another
  svcbridge drain --context east shop billing/api`,
		RunE: f.run,
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.BoolVar(&f.undo, "undo", false, "end the drain that the same arguments began")
	fs.StringSliceVar(&f.readers, "readers", nil, "`contexts` of the clusters to wait for; default: the drained cluster itself")
	fs.DurationVar(&f.wait, "wait", 15*time.Second, "how long to wait for the readers")
	f.kube.Bind(fs)
	f.client.Bind(cmd)
	return cmd
}

func (f *flags) run(cmd *cobra.Command, args []string) error {
	changed, err := parse(args)
	if err != nil {
		return command.UsageError{Err: err}
	}
	config, _, err := f.kube.Load()
	if err != nil {
		return err
	}
	readers, err := f.loadReaders(config)
	if err != nil {
		return err
	}
	change, err := f.apply(cmd.Context(), config, changed)
	if err != nil {
		return err
	}
	result := drainResult{change.Drains, make([]Reader, len(readers))}
	var waiting sync.WaitGroup
	for i, reader := range readers {
		waiting.Go(func() {
			result.Readers[i] = f.await(cmd.Context(), reader, change)
			result.Readers[i].Context = f.readers[i]
		})
	}
	waiting.Wait()
	if err := command.Show(cmd, f.client.Output, result, printDrain); err != nil {
		return err
	}
	if slices.ContainsFunc(result.Readers, func(r Reader) bool { return len(r.Pending) > 0 || r.Error != "" }) {
		return command.NotWellError{Finding: "the change is stored, but not every reader shows it; run `svcbridge status` there"}
	}
	return nil
}

func (f *flags) loadReaders(drained *rest.Config) (readers []*rest.Config, _ error) {
	if len(f.readers) == 0 {
		f.readers = []string{f.kube.Context}
		return []*rest.Config{drained}, nil
	}
	for _, name := range f.readers {
		config, _, err := remotes.LoadLocal(f.kube.Kubeconfig, strings.TrimSpace(name))
		if err != nil {
			return nil, command.Usagef("--readers: %w", err)
		}
		readers = append(readers, config)
	}
	return readers, nil
}

func (f *flags) apply(ctx context.Context, config *rest.Config, changed []report.Drain) (Change, error) {
	change := Change{Changed: changed}
	client, err := kube.Connect(kube.LocalName, config, f.client.Timeout)
	if err != nil {
		return change, err
	}
	defer client.Close()
	verb, write := "drain", store
	if f.undo {
		verb, write = "undo the drain of", remove
	}
	var errs []error
	for _, d := range changed {
		if err := write(ctx, client, d); apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("can't %s %s: %w; check the name and --context", verb, d, err))
		} else if err != nil {
			errs = append(errs, fmt.Errorf("can't %s %s: %w; %s", verb, d, err, kube.Cure(err, "log in as a user who may write the Service "+d.Service().String())))
		}
	}
	if len(errs) > 0 && len(errs) < len(changed) {
		errs = append(errs, errors.New("the change is stored for the other arguments"))
	}
	if len(errs) > 0 {
		return change, errors.Join(errs...)
	}
	// A team that may write only its own namespace sees only that namespace's drains.
	if change.Drains, err = list(ctx, client, ""); apierrors.IsForbidden(err) {
		change.Drains, err = list(ctx, client, changed[0].Service().Namespace)
	}
	if err == nil {
		change.ClusterID, err = remotes.ReadClusterID(ctx, client)
	}
	if err != nil {
		return change, fmt.Errorf("the change is stored, but can't be read back: %w", err)
	}
	return change, nil
}

func (f *flags) await(ctx context.Context, config *rest.Config, change Change) Reader {
	client, err := kube.Connect(kube.LocalName, config, f.client.Timeout)
	if err != nil {
		return Reader{Error: kube.Redact(err)}
	}
	defer client.Close()
	return change.await(ctx, client, f.wait)
}

func printDrain(result drainResult, out io.Writer) error {
	var text strings.Builder
	if len(result.Drains) == 0 {
		text.WriteString("Nothing is drained.\n")
	}
	for _, d := range result.Drains {
		fmt.Fprintf(&text, "Drained: %s.\n", d)
	}
	for _, r := range result.Readers {
		name := cmp.Or(r.Context, "this cluster")
		switch {
		case r.Error != "":
			fmt.Fprintf(&text, "Can't tell what %s has done: %s\n", name, status.Printable(r.Error))
		case r.Services == 0:
			fmt.Fprintf(&text, "No Service in %s has the endpoints concerned. To see which Services keep them, name the other clusters with --readers.\n", name)
		default:
			fmt.Fprintf(&text, "Services in %s that show the change: %d of %d.\n", name, r.Services-len(r.Pending), r.Services)
		}
		for _, service := range r.Kept {
			fmt.Fprintf(&text, "  %s keeps the drained endpoints, as they are its last ready ones\n", service)
		}
		for _, service := range r.Pending {
			fmt.Fprintf(&text, "  %s doesn't show it yet\n", service)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}
