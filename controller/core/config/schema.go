package config

import (
	"encoding/json"
	"strings"

	"github.com/spf13/pflag"
)

// schema is the part of JSON Schema that describes the file.
type schema struct {
	Dialect     string   `json:"$schema,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Required    []string `json:"required,omitempty"`
	Items       *schema  `json:"items,omitempty"`
	// AdditionalProperties is false, or the schema of a map's values.
	AdditionalProperties json.RawMessage    `json:"additionalProperties,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
}

const durationPattern = `0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+`

// Schema returns the JSON schema of the file, for editors.
func (l *Loader) Schema() ([]byte, error) {
	root := objectSchema("The file of svcbridge's --config.")
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Type = []string{"object"}
	root.Required = []string{keyAPIVersion, keyKind}
	root.Properties[keyAPIVersion] = &schema{Enum: []string{apiVersion}}
	root.Properties[keyKind] = &schema{Enum: []string{kind}}

	for path, flag := range l.byKey {
		parent, key := root, path
		if section, inner, isNested := strings.Cut(path, "."); isNested {
			if root.Properties[section] == nil {
				root.Properties[section] = objectSchema("")
			}
			parent, key = root.Properties[section], inner
		}
		_, usage := pflag.UnquoteUsage(flag)
		usage = strings.ReplaceAll(usage, "; repeatable", "")
		parent.Properties[key] = valueSchema(flag.Value, usage, flag.Name, flag.Annotations[choicesAnnotation])
	}

	defaults, entry := objectSchema("The options of each remote that has none of its own."), objectSchema("")
	entry.Required = []string{keyName}
	entry.Properties[keyName] = &schema{Description: "the remote's name", Type: []string{"string"}}
	for _, setting := range l.perRemote {
		var choices []string
		if value, isChoice := setting.blank().(interface{ words() []string }); isChoice {
			choices = value.words()
		}
		entry.Properties[setting.Key] = valueSchema(setting.blank(), setting.Usage, setting.Flag, choices)
		if setting.ForAll {
			defaults.Properties[setting.Key] = entry.Properties[setting.Key]
		}
	}
	root.Properties[keyDefaults] = defaults
	root.Properties[keyRemotes] = &schema{
		Description: "The remotes. An entry without a connection gives options to the linked remote of its name.",
		Type:        []string{"array", "null"},
		Items:       entry,
	}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func objectSchema(description string) *schema {
	return &schema{
		Description:          description,
		Type:                 []string{"object", "null"},
		AdditionalProperties: json.RawMessage("false"),
		Properties:           map[string]*schema{},
	}
}

func valueSchema(value pflag.Value, usage, flag string, choices []string) *schema {
	s := &schema{Description: usage + " (--" + flag + ")"}
	_, isList := value.(list)
	switch {
	case isList:
		s.Type, s.Items = []string{"array", "null"}, &schema{Type: []string{"string"}, Enum: choices}
	case isMap(value):
		s.Type, s.AdditionalProperties = []string{"object", "null"}, json.RawMessage(`{"type": "string"}`)
	case value.Type() == "bool":
		s.Type = []string{"boolean"}
	case value.Type() == "int":
		s.Type = []string{"integer"}
	case value.Type() == "float32":
		s.Type = []string{"number"}
	case value.Type() == "duration": // YAML reads a bare 0 as a number.
		s.Type, s.Pattern = []string{"string", "integer"}, "^("+durationPattern+")$"
	case value.Type() == new(durationOrNever).Type():
		s.Type, s.Pattern = []string{"string", "integer"}, "^(never|"+durationPattern+")$"
	default:
		s.Type, s.Enum = []string{"string"}, choices
	}
	return s
}
