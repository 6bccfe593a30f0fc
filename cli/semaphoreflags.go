package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/cli/semaphore"
	"github.com/svcbridge/svcbridge/controller/core/config"
	"github.com/svcbridge/svcbridge/kube"
)

// readSemaphoreConfig sets the flags that --semaphore-config implies, unless they
// were given.
func (f *runFlags) readSemaphoreConfig() error {
	file, err := semaphore.Load(f.semaphoreConfig, append([]string{kube.LocalName}, f.Remotes.Reserved...))
	if err == nil {
		err = f.applySemaphoreConfig(file)
	}
	if err != nil {
		return fmt.Errorf("--semaphore-config: %w", err)
	}
	return nil
}

func (f *runFlags) applySemaphoreConfig(file semaphore.Config) error {
	inForce := func(flag string) bool {
		return f.flags.Changed(flag) ||
			slices.ContainsFunc(file.Settings, func(s semaphore.Setting) bool { return s.Flag == flag })
	}
	if !f.flags.Changed("controllers") {
		var implied []string
		for _, selector := range []string{"mirror-selector", "global-selector"} {
			if inForce(selector) {
				implied = append(implied, config.UsersOf(f.flags.Lookup(selector))...)
			}
		}
		if len(implied) == 0 {
			return errors.New("the file has neither global.mirrorSvcLabelSelector nor global.globalSvcLabelSelector; " +
				"if the old tool got them as flags, pass --mirror-selector and --global-selector")
		}
		controllers := semaphore.Setting{Flag: "controllers", Value: strings.Join(implied, ",")}
		file.Settings = slices.Insert(file.Settings, 0, controllers)
	}
	if !inForce("mirror-namespace") {
		return errors.New("the file has no global.mirrorNamespace, on which the Services' names depend; " +
			"if the old tool got it as a flag, pass --mirror-namespace")
	}

	for _, s := range file.Settings {
		if f.replaces(s) || !f.IsUsed(f.flags.Lookup(s.Flag)) {
			file.Unused.Insert(s.Key)
			continue
		}
		value := s.Value
		if s.Remote != "" {
			value = s.Remote + "=" + value
		}
		if err := f.flags.Set(s.Flag, value); err != nil {
			return fmt.Errorf("%s: %s", cmp.Or(s.Key, s.Flag), kube.Redact(err))
		}
	}
	if unused := sets.List(file.Unused.Delete("")); len(unused) > 0 {
		klog.InfoS("These keys of --semaphore-config have no effect here, or a flag replaces them", "keys", unused)
	}
	return nil
}

// replaces reports whether a flag wins over a setting of semaphore's file.
func (f *runFlags) replaces(s semaphore.Setting) bool {
	if s.Remote == "" {
		return f.flags.Changed(s.Flag)
	}
	return f.loader.FlagWins(s.Flag, s.Remote)
}

// equivalentFlags returns the flags of `run` that are in force, as a shell takes
// them. A URL loses its credentials and its query.
func (f *runFlags) equivalentFlags(except *pflag.FlagSet) (args []string) {
	f.flags.Visit(func(flag *pflag.Flag) {
		if flag.Name == "semaphore-config" || except.Lookup(flag.Name) != nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values[0] = strings.Join(list.GetSlice(), ",")
		} else if config.IsPerRemote(flag) {
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			value = kube.RedactText(value)
			if value != "" {
				value = kube.ShellWord(value)
			}
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}
