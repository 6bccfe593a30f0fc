package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/svcbridge/svcbridge/cli/command"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

// runFlags are the flags of `run`, which `check`, `verify` and `explain` take too.
type runFlags struct {
	Config
	kube   command.KubeFlags
	all    []controller.Definition
	loader *config.Loader
	flags  *pflag.FlagSet

	configPath, semaphoreConfig string
	// fileLoaded is true once one of those files has been read.
	fileLoaded bool
}

func newRunFlags(controllers []controller.Definition) *runFlags {
	f := &runFlags{all: controllers}
	f.loader = controller.NewLoader(&f.Settings, controllers)
	return f
}

func (f *runFlags) bind(cmd *cobra.Command) {
	fs := cmd.Flags()
	f.flags, fs.SortFlags = fs, false
	f.kube.Bind(fs)
	fs.Var((*config.Path)(&f.configPath), "config",
		"`path` of a YAML file with the settings that no flag gives; changes of its remotes need no restart")
	fs.AddFlagSet(f.loader.Flags())
	fs.Var((*config.Path)(&f.semaphoreConfig), "semaphore-config",
		"`path` of semaphore-service-mirror's JSON file, which sets the controllers and the flags that are not given")
	f.loader.LimitTo(config.FeatureRemotes, fs.Lookup("semaphore-config"))
}

// config checks the settings and loads the kubeconfigs. It makes no request.
func (f *runFlags) config() (*Config, error) {
	if err := f.loadFile(); err != nil {
		return nil, err
	}
	if err := f.loader.Finish(); err != nil {
		return nil, command.UsageError{Err: err}
	}
	isOff := func(c controller.Definition) bool { return !slices.Contains(f.Enabled, c.Name) }
	f.Controllers = slices.DeleteFunc(slices.Clone(f.all), isOff)
	local, namespace, err := f.kube.Load()
	f.Local, f.Namespace = local, cmp.Or(f.Namespace, namespace)
	return &f.Config, err
}

// loadFile reads the file of --config or --semaphore-config, unless that has been done.
func (f *runFlags) loadFile() error {
	if f.fileLoaded {
		return nil
	}
	f.fileLoaded = true
	var err error
	switch {
	case f.configPath != "" && f.semaphoreConfig != "":
		err = errors.New("--config and --semaphore-config exclude each other; " +
			"`svcbridge check --semaphore-config PATH` prints the settings to move into your own file")
	case f.configPath != "":
		err = f.loader.LoadFile(config.LocalFile(f.configPath))
	case f.semaphoreConfig != "":
		err = f.readSemaphoreConfig()
	}
	if err != nil {
		return command.UsageError{Err: err}
	}
	return nil
}
