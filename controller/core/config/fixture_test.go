package config

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/svcbridge/svcbridge/kube/remotes"
)

const header = "apiVersion: svcbridge.io/v1\nkind: Config\n"

// daemon is a Loader with a file in memory, and two controllers: mirror reads remotes, and shop has a
// section of its own.
type daemon struct {
	Settings
	loader *Loader
	// text is the file's present content, unless readErr is set.
	text    string
	readErr error

	shopRanges Ranges
	shopMeta   map[string]string
	shopToken  Path
}

func load(t *testing.T, text string, flags ...string) (*daemon, error) {
	t.Helper()
	d := &daemon{text: text}
	own := NewFlags()
	own.Var(&d.shopRanges, "shop-allowed-cidrs", "")
	own.Var(&d.shopToken, "shop-token-file", "")
	own.StringToStringVar(&d.shopMeta, "shop-meta", nil, "")
	d.loader = NewLoader(&d.Settings, []Controller{
		{Name: "mirror", Uses: RemoteReaderUses()},
		{Name: "shop", Sections: []Section{{Key: "shop", FlagPrefix: "shop-", Flags: own}}},
	})
	if err := d.loader.Flags().Parse(flags); err != nil {
		return nil, err
	}
	// No kubeconfig has to exist, so the folder is one that doesn't.
	file := LocalFile("/absent/config.yaml")
	file.Read = func() ([]byte, error) { return []byte(d.text), d.readErr }
	if err := d.loader.LoadFile(file); err != nil {
		return nil, err
	}
	return d, d.loader.Finish()
}

func mustLoad(t *testing.T, text string, flags ...string) *daemon {
	t.Helper()
	d, err := load(t, text, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// placesOf lists the mistakes in err as "line key", or as "--flag" if they are not in the file.
func placesOf(err error) string {
	var places []string
	for _, err := range split(err) {
		switch mistake, is := errors.AsType[Mistake](err); {
		case !is:
			places = append(places, "file")
		case mistake.Place == Place{}:
			places = append(places, "--"+mistake.Flag)
		default:
			places = append(places, strings.TrimSpace(fmt.Sprint(mistake.Place.Line, " ", mistake.Place.Key)))
		}
	}
	return strings.Join(places, ", ")
}

func describeSpec(s remotes.Spec) string {
	o := s.Options
	return fmt.Sprintf("%s%s %s %v %v", path.Clean(s.Kubeconfig), s.Direct.Server,
		o.Addresses, o.AllowedCIDRs, o.ImportNamespaces)
}
