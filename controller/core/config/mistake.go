package config

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Place is where something stands in the file.
type Place struct {
	File string
	Line int
	// Key is a path such as remotes[1].addresses, or "" for the file as a whole.
	Key string
}

func (p Place) String() string {
	text := fmt.Sprintf("%s:%d", p.File, p.Line)
	if p.Key != "" {
		text += ": " + p.Key
	}
	return text
}

func (p Place) mistakef(format string, args ...any) error {
	return Mistake{Place: p, Err: fmt.Errorf(format, args...)}
}

// Mistake is a wrong setting. A check names the setting by its flag, and the Loader adds the place if
// the value came from the file.
type Mistake struct {
	Flag string
	// Remote is set for a setting of which each remote has its own value.
	Remote string
	// Place is the zero value for a flag or a variable.
	Place Place
	// Err has the cause and the fix.
	Err error
}

func (m Mistake) Error() string {
	if m.Place != (Place{}) {
		return fmt.Sprintf("%s: %s", m.Place, m.Err)
	}
	return fmt.Sprintf("--%s: %s", m.Flag, m.Err)
}

func (m Mistake) Unwrap() error { return m.Err }

// Mistakef returns a Mistake in the setting that has a flag.
func Mistakef(flag, format string, args ...any) error {
	return Mistake{Flag: flag, Err: fmt.Errorf(format, args...)}
}

// RemoteMistakef returns a Mistake in one remote's value of a setting.
func RemoteMistakef(flag, remote, format string, args ...any) error {
	return Mistake{Flag: flag, Remote: remote, Err: fmt.Errorf(format, args...)}
}

// split returns the single errors in the result of errors.Join.
func split(err error) []error {
	if err == nil {
		return nil
	}
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return []error{err}
	}
	var all []error
	for _, inner := range joined.Unwrap() {
		all = append(all, split(inner)...)
	}
	return all
}

// maxReported keeps a file that is wrong throughout from flooding the log and the status.
const maxReported = 10

// joinDistinct is errors.Join for a report. Two controllers that share a setting find the same
// mistake in it, which is then told once.
func joinDistinct(errs []error) error {
	var distinct []error
	told := map[string]bool{}
	for _, err := range split(errors.Join(errs...)) {
		if !told[err.Error()] {
			told[err.Error()] = true
			distinct = append(distinct, err)
		}
	}
	if more := len(distinct) - maxReported; more > 0 {
		distinct = append(distinct[:maxReported], fmt.Errorf("and %d more", more))
	}
	return errors.Join(distinct...)
}

// CheckLabel returns a Mistake if a flag's value can't be a namespace's name.
func CheckLabel(flag, value string) error {
	if len(validation.IsDNS1123Label(value)) > 0 {
		return Mistakef(flag, "%.80q is not a valid name; use at most 63 of a-z, 0-9 and inner dashes", value)
	}
	return nil
}

// CheckWritable returns a Mistake if a flag names a namespace that the daemon can't write to.
func (s Scope) CheckWritable(flag, namespace string) error {
	if s.WatchNamespace != "" && namespace != s.WatchNamespace {
		return Mistakef(flag, "%q is outside --watch-namespace; set both to %q", namespace, s.WatchNamespace)
	}
	return CheckLabel(flag, namespace)
}
