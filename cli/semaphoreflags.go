package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/cli/semaphore"
	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube"
)

// readSemaphoreConfig sets the flags that --semaphore-config implies, unless they
// were given.
func (f *runFlags) readSemaphoreConfig() error {
	if f.semaphoreConfig == "" {
		return nil
	}
	config, err := semaphore.Load(f.semaphoreConfig, append([]string{kube.LocalName}, f.Remotes.Reserved...))
	if err == nil {
		err = f.applySemaphoreConfig(config)
	}
	if err != nil {
		return fmt.Errorf("--semaphore-config: %w", err)
	}
	return nil
}

func (f *runFlags) applySemaphoreConfig(config semaphore.Config) error {
	inForce := func(flag string) bool {
		return f.flags.Changed(flag) || slices.ContainsFunc(config.Settings, func(s semaphore.Setting) bool { return s.Flag == flag })
	}
	if !f.flags.Changed("controllers") {
		var implied []string
		for _, selector := range slices.DeleteFunc([]string{"mirror-selector", "global-selector"}, func(flag string) bool { return !inForce(flag) }) {
			implied = append(implied, users(selector, f.all)...)
		}
		if len(implied) == 0 {
			return errors.New("the file has neither global.mirrorSvcLabelSelector nor global.globalSvcLabelSelector; if the old tool got them as flags, pass --mirror-selector and --global-selector")
		}
		config.Settings = slices.Insert(config.Settings, 0, semaphore.Setting{Flag: "controllers", Value: strings.Join(implied, ",")})
	}
	if !inForce("mirror-namespace") {
		return errors.New("the file has no global.mirrorNamespace, on which the Services' names depend; if the old tool got it as a flag, pass --mirror-namespace")
	}

	// A remote that has credentials on the command line takes none from the file.
	hasKubeconfig, hasServer := sets.KeySet(f.Remotes.Paths), sets.KeySet(f.Remotes.Servers)
	for _, s := range config.Settings {
		flag, value := f.flags.Lookup(s.Flag), s.Value
		given := flag.Changed
		if byRemote, ok := flag.Value.(controller.ByRemote); ok {
			value = s.Remote + "=" + value
			given = byRemote[s.Remote] != "" || strings.HasPrefix(s.Flag, "remote-") && hasKubeconfig.Has(s.Remote) || s.Flag == "remote-kubeconfig" && hasServer.Has(s.Remote)
		}
		if given || !f.isUsed(s.Flag) {
			config.Unused.Insert(s.Key)
		} else if err := f.flags.Set(s.Flag, value); err != nil {
			return fmt.Errorf("%s: %s", cmp.Or(s.Key, s.Flag), kube.Redact(err))
		}
	}
	if unused := sets.List(config.Unused.Delete("")); len(unused) > 0 {
		klog.InfoS("These keys of --semaphore-config have no effect here, or a flag replaces them", "keys", unused)
	}
	return nil
}

// isUsed reports whether a flag matters to the controllers that are to run.
func (f *runFlags) isUsed(flag string) bool {
	names := users(flag, f.all)
	return len(names) == 0 || slices.ContainsFunc(f.enabled, func(name string) bool { return slices.Contains(names, strings.TrimSpace(name)) })
}

var safeInShell = regexp.MustCompile(`^[-\w./:=,@]*$`)

// equivalentFlags returns the flags of `run` that are in force, as a shell takes
// them. A URL loses its credentials and its query.
func (f *runFlags) equivalentFlags(except *pflag.FlagSet) (args []string) {
	f.flags.Visit(func(flag *pflag.Flag) {
		if flag.Name == "semaphore-config" || except.Lookup(flag.Name) != nil {
			return
		}
		values := []string{flag.Value.String()}
		switch value := flag.Value.(type) {
		case pflag.SliceValue:
			values[0] = strings.Join(value.GetSlice(), ",")
		case controller.ByRemote:
			values = strings.Split(values[0], ",")
		}
		for _, value := range values {
			if value = kube.RedactText(value); !safeInShell.MatchString(value) {
				value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
			}
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}
