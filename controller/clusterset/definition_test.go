package clusterset

import (
	"errors"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

func TestValidate(t *testing.T) {
	for args, wrongFlag := range map[string]string{
		"--cluster-name=west": "",
		"--cluster-name=":     "cluster-name",
		"--cluster-name=east --remote-kubeconfig=east=file": "remote-kubeconfig",
		"--cluster-name=west --failback-after=-1s":          "failback-after",
		"--cluster-name=west --failover-after=-1s":          "failover-after",
	} {
		loader := controller.NewLoader(&config.Settings{}, []controller.Definition{New()})
		if err := loader.Flags().Parse(strings.Fields("--controllers=clusterset " + args)); err != nil {
			t.Fatal(err)
		}
		err := loader.Finish()
		mistake, _ := errors.AsType[config.Mistake](err)
		if mistake.Flag != wrongFlag || wrongFlag == "" && err != nil {
			t.Errorf("%s gives %v, want a mistake in %q", args, err, wrongFlag)
		}
	}
}
