package mirror

import (
	"errors"
	"testing"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

// load returns the options and the shared settings of a command line, in which any remote may be linked.
func load(flags ...string) (*options, *config.Settings, error) {
	opts, settings := newOptions(), &config.Settings{}
	loader := controller.NewLoader(settings, []controller.Definition{opts.definition()})
	if err := loader.Flags().Parse(append(flags, "--remote-kubeconfig-dir=linked")); err != nil {
		return nil, nil, err
	}
	return opts, settings, loader.Finish()
}

func TestBadSettingsAreRefused(t *testing.T) {
	for flag, value := range map[string]string{
		"mirror-cluster-domain": "a_b",
		"mirror-remote-domain":  "east=a b",
		"mirror-prefix":         "east=1st",
		"mirror-copy-labels":    "a b",
	} {
		_, _, err := load("--" + flag + "=" + value)
		if mistake, _ := errors.AsType[config.Mistake](err); mistake.Flag != flag {
			t.Errorf("--%s=%s gives %v", flag, value, err)
		}
	}
}
