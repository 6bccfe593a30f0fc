package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

// parser matches the keys of one version of the file with the settings. It goes on after a mistake,
// so that one run shows them all.
type parser struct {
	nodeReader
	loader *Loader
	document
}

func (l *Loader) parse(data []byte) (document, error) {
	root, err := parseYAML(l.source.Name, data)
	if err != nil {
		return document{}, err
	}
	p := parser{
		loader:   l,
		document: document{data: data, settings: layer{}, perRemote: layer{}, entries: map[string]Place{}},
	}
	p.readTop(root)
	return p.document, joinDistinct(p.mistakes)
}

func (p *parser) readTop(root node) {
	fields := p.fields(root)
	if root.Kind != yaml.MappingNode {
		return
	}
	// The keys of another kind of file, such as a kubeconfig, would only bury this mistake.
	if !p.hasHeader(root, fields, keyAPIVersion, apiVersion) || !p.hasHeader(root, fields, keyKind, kind) {
		return
	}
	known := p.loader.keysUnder("")
	for _, field := range fields {
		switch flag := p.loader.byKey[field.key]; {
		case field.key == keyAPIVersion, field.key == keyKind:
		case field.key == keyDefaults:
			p.readRemote(AllRemotes, p.fields(field.node))
		case field.key == keyRemotes:
			p.readEntries(field.node)
		case !slices.Contains(known, field.key):
			p.unknown(field, append(known, keyDefaults, keyRemotes))
		case flag != nil:
			p.readSetting(flag, field.node)
		default:
			p.readSection(field)
		}
	}
}

func (p *parser) hasHeader(root node, fields []field, key, want string) bool {
	i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
	if i < 0 {
		p.refuse(root, "%s is missing; %s", key, headerFix)
		return false
	}
	if !strings.EqualFold(strings.TrimSpace(fields[i].Value), want) {
		p.refuse(fields[i].node, "%.80q is not known to this version of svcbridge; write %s", fields[i].Value, want)
		return false
	}
	return true
}

// keysUnder returns the keys of a section, or for "" the top level's settings and sections.
func (l *Loader) keysUnder(section string) []string {
	keys := sets.New[string]()
	for path := range l.byKey {
		first, rest, _ := strings.Cut(path, ".")
		if section == "" {
			keys.Insert(first)
		} else if first == section {
			keys.Insert(rest)
		}
	}
	return sets.List(keys)
}

func (p *parser) readSection(section field) {
	for _, field := range p.fields(section.node) {
		if flag := p.loader.byKey[field.place.Key]; flag != nil {
			p.readSetting(flag, field.node)
		} else {
			p.unknown(field, p.loader.keysUnder(section.key))
		}
	}
}

func (p *parser) readSetting(flag *pflag.Flag, n node) {
	if items, has := p.itemsFor(flag.Value, n); has {
		p.settings[settingID{flag: flag.Name}] = given{items, n.place}
	}
}

const entryFix = "write each remote like {name: east, kubeconfig: PATH}"

func (p *parser) readEntries(entries node) {
	for _, entry := range p.elements(entries) {
		if entry.Kind != yaml.MappingNode {
			p.refuse(entry, "this is %s; %s", describe(entry), entryFix)
			continue
		}
		fields := p.fields(entry)
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == keyName })
		if i < 0 || fields[i].isNull() {
			p.refuse(entry, "the entry has no name; %s", entryFix)
			continue
		}
		name, ok := p.text(fields[i].node)
		switch first, repeated := p.entries[name]; {
		case !ok:
		case repeated:
			p.refuse(fields[i].node, "%.80q is also in line %d; give each remote one entry", name, first.Line)
		case name == AllRemotes || name == "":
			p.refuse(fields[i].node, "%q can't name a remote; options for all belong under %s", name, keyDefaults)
		default:
			p.entries[name] = fields[i].place
			p.readRemote(name, slices.Delete(fields, i, i+1))
		}
	}
}

func (p *parser) readRemote(remote string, fields []field) {
	settings := p.loader.remoteSettingsFor(remote)
	for _, field := range fields {
		i := slices.IndexFunc(settings, func(s RemoteSetting) bool { return s.Key == field.key })
		if i < 0 {
			var known []string
			for _, setting := range settings {
				known = append(known, setting.Key)
			}
			p.unknown(field, known)
			continue
		}
		blank := settings[i].blank()
		items, has := p.itemsFor(blank, field.node)
		if !has {
			continue
		}
		if err := assign(blank, items); err != nil {
			p.refuse(field.node, "%w", err)
			continue
		}
		p.perRemote[settingID{settings[i].Flag, remote}] = given{items, field.place}
	}
}

// remoteSettingsFor returns the settings that an entry may have, or for AllRemotes the defaults.
func (l *Loader) remoteSettingsFor(remote string) []RemoteSetting {
	isForOne := func(s RemoteSetting) bool { return remote == AllRemotes && !s.ForAll }
	return slices.DeleteFunc(slices.Clone(l.perRemote), isForOne)
}

// yamlBooleans are the spellings that Kubernetes' own files accept beside true and false.
var yamlBooleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

// itemsFor reads a node in the form that a value's type asks for. A key without a value counts as
// absent, since that is what remains when all its lines are commented out.
func (p *parser) itemsFor(value pflag.Value, n node) (items []string, has bool) {
	if n.isNull() {
		return nil, false
	}
	before := len(p.mistakes)
	_, isList := value.(list)
	switch {
	case isList:
		for _, element := range p.elements(n) {
			text, _ := p.text(element)
			items = append(items, text)
		}
	case isMap(value):
		for _, field := range p.fields(n) {
			text, _ := p.text(field.node)
			items = append(items, quotePair(field.key+"="+text))
		}
	default:
		text, _ := p.text(n)
		if spelled, is := yamlBooleans[strings.ToLower(text)]; is && value.Type() == "bool" {
			text = spelled
		}
		if isPath(value) && text != "" {
			text = p.loader.source.Resolve(text)
		}
		items = []string{text}
	}
	return items, len(p.mistakes) == before
}

// quotePair keeps a pair whole. pflag reads one with several equals signs as a line of CSV.
func quotePair(pair string) string {
	if strings.Count(pair, "=") == 1 {
		return pair
	}
	return `"` + strings.ReplaceAll(pair, `"`, `""`) + `"`
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "")

func (p *parser) unknown(f field, known []string) {
	fix := fmt.Sprintf("use one of %s", strings.Join(known, ", "))
	for _, key := range known {
		if strings.EqualFold(key, withoutSeparators.Replace(f.key)) {
			fix = "write " + key
		}
	}
	p.refuse(f.node, "there is no such key here; %s", fix)
}
