package register

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/registry"
)

// registryFlags choose a registry.
type registryFlags struct {
	command.KubeFlags
	namespace string
}

func (r *registryFlags) bind(flags *pflag.FlagSet) {
	r.Bind(flags)
	flags.StringVar(&r.namespace, "registry-namespace", registry.DefaultNamespace,
		"the `namespace` of the registry's Leases")
}

func (r *registryFlags) client() (*registry.Client, error) {
	config, _, err := r.Load()
	if err != nil {
		return nil, err
	}
	client, err := registry.New(config, r.namespace)
	if err != nil {
		return nil, command.UsageError{Err: err}
	}
	return client, nil
}

// explain adds advice to the errors that mean that the registry is not set up.
func (r *registryFlags) explain(err error, role string) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; bind the Role %s in %s to this user", err, role, r.namespace)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w; create the namespace, or correct --registry-namespace", err)
	}
	return err
}

func oneServiceName(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("got %d arguments; give one, the service's name", len(args))
	}
	return nil
}

// registrant is `svcbridge register`.
type registrant struct {
	registryFlags
	instance  registry.Instance
	ttl       time.Duration
	exclusive bool
	check     healthCheck
}

// NewCommand returns `svcbridge register`.
func NewCommand() *cobra.Command {
	r := &registrant{}
	cmd := &cobra.Command{
		Use:   "register NAME --address ADDRESS --port PORT",
		Short: "Keep an instance in the Lease registry until a signal comes",
		Example: `  # Be found as "billing" while the port is open
  svcbridge register billing --address 10.0.0.7 --port 8443 --tag zone=a --check-tcp`,
		Args: oneServiceName,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.instance.Name = args[0]
			return r.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	r.bind(flags)
	flags.StringVar(&r.instance.Address, "address", "", "the instance's IP `address` or host name")
	flags.IntVar(&r.instance.Port, "port", 0, "the instance's `port`")
	flags.StringVar(&r.instance.ID, "id", "", "the instance's `ID`; default: ADDRESS-PORT")
	flags.StringArrayVar(&r.instance.Tags, "tag", nil, "a `tag`, as key=value or key; give the flag once for each")
	flags.DurationVar(&r.ttl, "ttl", registry.DefaultTTL,
		"how long the instance stays live after its last renewal, in whole seconds")
	flags.BoolVar(&r.exclusive, "exclusive", false, "be the service's only instance, and wait while another is")
	r.check.bind(flags)
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("address"), cmd.MarkFlagRequired("port")))
	return cmd
}

func (r *registrant) options() []registry.Option {
	opts := []registry.Option{registry.TTL(r.ttl)}
	if r.exclusive {
		opts = append(opts, registry.Exclusive())
	}
	return opts
}

func (r *registrant) run(ctx context.Context) error {
	if err := errors.Join(registry.Validate(r.instance, r.options()...), r.check.validate()); err != nil {
		return command.UsageError{Err: err}
	}
	client, err := r.client()
	if err != nil {
		return err
	}
	for everRegistered := false; r.check.await(ctx, r.instance, true); {
		passing, stop := context.WithCancel(ctx)
		go func() {
			defer stop()
			r.check.await(passing, r.instance, false)
		}()
		registered, err := r.hold(passing, client)
		stop()
		// A failure before the first registration is likely a mistake in the set-up, so it
		// ends the command. A later one is likely an outage, so it is retried.
		everRegistered = everRegistered || registered
		if err != nil && (!everRegistered || ctx.Err() != nil) {
			return r.explain(err, "svcbridge-registrant")
		}
		if err != nil {
			klog.ErrorS(nil, "Failed, trying again", "reason", kube.Redact(err))
			_ = kube.Pause(ctx, r.check.interval) // The loop's condition checks ctx.
		}
	}
	return nil
}

// hold keeps the instance registered until ctx ends, and then releases it.
func (r *registrant) hold(ctx context.Context, client *registry.Client) (registered bool, _ error) {
	if r.exclusive {
		klog.InfoS("Waiting for the Lease", "name", r.instance.Name)
	}
	registration, err := client.Register(ctx, r.instance, r.options()...)
	if err != nil {
		if ctx.Err() != nil {
			err = nil
		}
		return false, err
	}
	logger := klog.Background().WithValues("name", r.instance.Name, "id", registration.Instance().ID)
	for held := true; held; held = registration.WaitHeld(ctx) == nil {
		logger.Info("Registered")
		<-registration.Lost()
		if ctx.Err() != nil {
			break
		}
		if err := registration.Err(); err != nil {
			logger.Error(nil, "Lost the registration, trying to get it back", "reason", kube.Redact(err))
		}
	}
	if err := registration.DeRegister(); err != nil {
		return true, fmt.Errorf("%w; the registration expires by itself", err)
	}
	logger.Info("Released")
	return true, nil
}
