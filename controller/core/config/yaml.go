package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file walks a YAML document, and knows nothing of the settings. It keeps each node's place,
// which decoding into a struct would lose.

const headerFix = "start the file with the lines `apiVersion: " + apiVersion + "` and `kind: " + kind + "`"

// node is a value in the file, with any alias resolved.
type node struct {
	*yaml.Node
	place Place
}

func (n node) isNull() bool { return n.ShortTag() == "!!null" }

func (n node) child(value *yaml.Node, line int, key string) node {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	return node{value, Place{File: n.place.File, Line: line, Key: key}}
}

// field is a key of a mapping, and its value.
type field struct {
	key string
	node
}

// parseYAML returns the file's only document. The library takes any line ending, and UTF-8 or UTF-16
// with a byte order mark.
func parseYAML(file string, data []byte) (node, error) {
	var root node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return node{}, fmt.Errorf("%s is not valid YAML: %.200s; indent with spaces, quote a value that "+
				"starts with * or !, and save it as UTF-8", file, strings.TrimPrefix(err.Error(), "yaml: "))
		}
		next := node{document.Content[0], Place{File: file, Line: document.Content[0].Line}}
		switch {
		case next.isNull():
		case root.Node != nil:
			return node{}, next.place.mistakef("a second YAML document starts here; remove the --- before it")
		default:
			root = next
		}
	}
	if root.Node == nil {
		return node{}, fmt.Errorf("%s is empty; %s", file, headerFix)
	}
	return root, nil
}

// maxNodes bounds the work for a small file whose aliases repeat long lists.
const maxNodes = 500_000

// nodeReader takes nodes apart, and collects the mistakes in their form.
type nodeReader struct {
	mistakes []error
	visited  int
	gaveUp   bool
}

func (r *nodeReader) refuse(n node, format string, args ...any) {
	if !r.gaveUp { // Afterwards everything looks empty, which is no further mistake.
		r.mistakes = append(r.mistakes, n.place.mistakef(format, args...))
	}
}

// open returns the content of a list or a mapping. Null counts as empty.
func (r *nodeReader) open(n node, kind yaml.Kind, fix string) []*yaml.Node {
	if n.isNull() || r.gaveUp {
		return nil
	}
	if n.Kind != kind {
		r.refuse(n, "this is %s; %s", describe(n), fix)
		return nil
	}
	r.visited += len(n.Content)
	if r.visited > maxNodes {
		r.refuse(n, "the file has more than %d values; put what the remotes share under %s", maxNodes, keyDefaults)
		r.gaveUp = true
		return nil
	}
	return n.Content
}

func (r *nodeReader) fields(n node) []field {
	var fields []field
	lines := map[string]int{}
	content := r.open(n, yaml.MappingNode, "write keys with values, as in {key: value}")
	for i := 0; i < len(content); i += 2 {
		key := content[i]
		shown := fmt.Sprintf("%.80s", key.Value)
		f := field{key.Value, n.child(content[i+1], key.Line, joinKeys(n.place.Key, shown))}
		switch first, repeated := lines[f.key]; {
		case key.ShortTag() == "!!merge":
			r.refuse(f.node, "merge keys are not read; put what the remotes share under %s", keyDefaults)
		case repeated:
			r.refuse(f.node, "the key is also in line %d; give it once", first)
		default:
			lines[f.key] = key.Line
			fields = append(fields, f)
		}
	}
	return fields
}

func (r *nodeReader) elements(n node) []node {
	var elements []node
	for i, element := range r.open(n, yaml.SequenceNode, "write a list, as in [a, b]") {
		elements = append(elements, n.child(element, element.Line, fmt.Sprintf("%s[%d]", n.place.Key, i)))
	}
	return elements
}

// text returns a single value as it is written, so that a name such as 1e3 or no stays a name.
func (r *nodeReader) text(n node) (text string, ok bool) {
	switch {
	case n.Kind != yaml.ScalarNode || n.isNull():
		r.refuse(n, "this is %s; write a single value", describe(n))
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		r.refuse(n, "YAML reads %.80s as a tag, because it starts with !; put it in quotes", n.Tag)
	default:
		return strings.TrimSpace(n.Value), true
	}
	return "", false
}

// describe names a node's form. It quotes nothing, since a misplaced value may be a secret.
func describe(n node) string {
	switch {
	case n.isNull():
		return "empty"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	}
	return "a single value"
}
