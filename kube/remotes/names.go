package remotes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/kube"
)

// NameError says why a remote can't have a name.
type NameError struct {
	Name string
	// Taken is true if the name is valid, and another source has it.
	Taken bool
}

func (e NameError) Error() string {
	if e.Taken {
		return fmt.Sprintf("%q is the name of this cluster or of a built-in source; call the remote something else",
			e.Name)
	}
	return fmt.Sprintf("%.80q can't name a remote; use at most 63 of a-z, 0-9 and inner dashes", e.Name)
}

// CheckName returns a NameError if a remote can't have a name. reserved has the names of other sources.
func CheckName(name string, reserved []string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return NameError{Name: name}
	}
	if name == kube.LocalName || slices.Contains(reserved, name) {
		return NameError{Name: name, Taken: true}
	}
	return nil
}

var kubeconfigExtensions = []string{".yaml", ".yml", ".json", ".conf", ".config", ".kubeconfig"}

// NameOf returns the name of the remote that a file in the folder of kubeconfigs defines.
func NameOf(file string) string {
	if ext := filepath.Ext(file); slices.Contains(kubeconfigExtensions, ext) {
		return strings.TrimSuffix(file, ext)
	}
	return file
}
