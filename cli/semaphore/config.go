package semaphore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/kube"
)

// Setting is one flag's value, as the file gives it.
type Setting struct {
	// Key is where it stands in the file, or "" if it is how that tool always behaves.
	Key  string
	Flag string
	// Remote is set for a flag that takes NAME=VALUE.
	Remote string
	Value  string
}

// Config is what a file asks for.
type Config struct {
	Settings []Setting
	// Unused holds the keys for which there is no flag.
	Unused sets.Set[string]
}

// object is one JSON object, from which keys are removed as they are read.
type object struct {
	path   string
	fields map[string]json.RawMessage
}

type parser struct {
	Config
	errs []error
}

// Load reads a file. reserved holds the names that no remote may have.
func Load(path string, reserved []string) (Config, error) {
	data, err := kube.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return Config{}, fmt.Errorf("decode %s: %w; save it as UTF-8", path, err)
	}
	var top object
	if err := json.Unmarshal(data, &top.fields); err != nil {
		where := ""
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			where = fmt.Sprint(" in line ", 1+bytes.Count(data[:syntax.Offset], []byte("\n")))
		}
		return Config{},
			fmt.Errorf("%s is not a JSON object: %w%s; give the file that semaphore-service-mirror's -config names",
				path, err, where)
	}

	p := &parser{Config: Config{Unused: sets.New[string]()}}
	global, local := object{path: "global."}, object{path: "localCluster."}
	var remotes []map[string]json.RawMessage
	take(p, top, "global", &global.fields)
	take(p, top, "localCluster", &local.fields)
	take(p, top, "remoteClusters", &remotes)
	p.readGlobal(global)
	reserved = append(slices.Clip(reserved), p.readLocal(local))
	names := sets.New[string]()
	for i, fields := range remotes {
		name := p.readRemote(object{"remoteClusters[].", fields}, i, reserved)
		if names.Has(name) && name != "" {
			p.errs = append(p.errs,
				fmt.Errorf(
					"two of remoteClusters are called %q, as letter case and punctuation don't count; rename one",
					name))
		}
		names.Insert(name)
	}
	p.finish(top)
	return p.Config, errors.Join(p.errs...)
}

// take decodes and removes a key. As in that tool, its letter case doesn't matter.
func take[T string | map[string]json.RawMessage | []map[string]json.RawMessage](
	p *parser, o object, key string, into *T,
) {
	for name, value := range o.fields {
		if !strings.EqualFold(name, key) {
			continue
		}
		delete(o.fields, name)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(value, into)); ok {
			p.errs = append(p.errs,
				fmt.Errorf("%s%s can't hold a JSON %s; write it as semaphore-service-mirror's README shows",
					o.path, key, wrong.Value))
		}
	}
}

func (p *parser) text(o object, key string) (text string) {
	take(p, o, key, &text)
	return strings.TrimSpace(text)
}

func (p *parser) add(o object, key, flag, remote, value string) {
	if value != "" {
		p.Settings = append(p.Settings, Setting{o.path + key, flag, remote, value})
	}
}

func (p *parser) finish(o object) {
	for key := range o.fields {
		p.Unused.Insert(o.path + key)
	}
}

func (p *parser) readGlobal(o object) {
	for _, pair := range [][2]string{
		{"mirrorSvcLabelSelector", "mirror-selector"},
		{"globalSvcLabelSelector", "global-selector"},
		{"globalSvcRoutingStrategyLabel", "local-first-selector"},
		{"mirrorNamespace", "mirror-namespace"},
	} {
		p.add(o, pair[0], pair[1], "", p.text(o, pair[0]))
	}
	// That tool excludes no namespace, and keeps each endpoint's Pod reference.
	p.Settings = append(p.Settings, Setting{Flag: "mirror-exclude-namespaces"}, Setting{
		Flag: "pod-names", Value: "true",
	})
	p.finish(o)
}

func (p *parser) readLocal(o object) (name string) {
	name = clusterName(p.text(o, "name"))
	p.add(o, "name", "cluster-name", "", name)
	// That tool documents this key and never reads it, so files name paths that don't exist.
	if path := p.text(o, "kubeConfigPath"); path != "" {
		if _, err := os.Stat(path); err != nil {
			p.Unused.Insert(o.path + "kubeConfigPath")
		} else {
			p.add(o, "kubeConfigPath", "kubeconfig", "", path)
		}
	}
	p.finish(o)
	return name
}

func (p *parser) readRemote(o object, index int, reserved []string) (name string) {
	// A remote's name is in no Service's name here, so one that is taken can be changed.
	name = clusterName(p.text(o, "name"))
	if name != "" && slices.Contains(reserved, name) {
		name += "-remote"
	}
	// Kubernetes refuses upper case in a Service's name, so no mirror has such a prefix yet.
	prefix, kubeconfig := strings.ToLower(p.text(o, "servicePrefix")), p.text(o, "kubeConfigPath")
	p.add(o, "servicePrefix", "mirror-prefix", name, prefix)
	p.add(o, "kubeConfigPath", "remote-kubeconfig", name, kubeconfig)
	var lacking []string
	need := func(key, value string) {
		if value == "" {
			lacking = append(lacking, key)
		}
	}
	need("name", name)
	need("servicePrefix", prefix)
	if kubeconfig == "" {
		for _, pair := range [][2]string{
			{"remoteAPIURL", "remote-server"}, {"remoteCAURL", "remote-ca-url"},
			{"remoteSATokenPath", "remote-token-file"},
		} {
			value := p.text(o, pair[0])
			need(pair[0], value)
			p.add(o, pair[0], pair[1], name, value)
		}
	}
	if len(lacking) > 0 {
		p.errs = append(p.errs, fmt.Errorf("the remote %s lacks %s; each needs name, servicePrefix, "+
			"and either kubeConfigPath or all of remoteAPIURL, remoteCAURL and remoteSATokenPath",
			cmp.Or(name, fmt.Sprint("number ", index+1)), strings.Join(lacking, ", ")))
	}
	p.finish(o)
	return name
}

var notInName = regexp.MustCompile(`[^a-z0-9-]`)

// clusterName makes a DNS label of a name, which in the file may be any text.
func clusterName(name string) string {
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
}
