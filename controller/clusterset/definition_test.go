package clusterset

import (
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

func TestValidate(t *testing.T) {
	for want, args := range map[string][]string{
		"needs it":                  {""},
		"also the name of a remote": {"east"},
		"--failback-after":          {"west", "--failback-after=-1s"},
		"--failover-after":          {"west", "--failover-after=-1s"},
	} {
		definition := New()
		if err := definition.Flags.Parse(args[1:]); err != nil {
			t.Fatal(err)
		}
		err := definition.Validate(&controller.Settings{ClusterName: args[0], Remotes: remotes.Files{Paths: map[string]string{"east": "file"}}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want %q", args, err, want)
		}
	}
}
