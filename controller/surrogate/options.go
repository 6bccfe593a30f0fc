package surrogate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/svcbridge/svcbridge/controller"
	"github.com/svcbridge/svcbridge/controller/core/config"
)

type options struct {
	label        string
	suffixes     string
	tag          string
	minReady     int
	recoverAfter time.Duration
}

func (o *options) flags() *pflag.FlagSet {
	fs := config.NewFlags()
	fs.StringVar(&o.label, "surrogate-label", "", "the Pod label `key` whose values each get a Service")
	fs.Var(config.CommaList{Text: (*config.Text)(&o.suffixes)}, "surrogate-suffixes",
		"`VALUE[=SUFFIX],...`: the label's values, and the suffixes of their Services' names")
	fs.StringVar(&o.tag, "surrogate-tag", "",
		"take only Services that have this `key` as a label or an annotation (default: all outside kube-*)")
	fs.IntVar(&o.minReady, "surrogate-min-ready", 1,
		"ready endpoints that a subset needs, or else its twin falls back to all Pods")
	fs.DurationVar(&o.recoverAfter, "surrogate-recover-after", 5*time.Second,
		"how long a subset must stay ready before its twin returns to it")
	return fs
}

func (o *options) validate(*config.Settings) error {
	_, err := o.planner()
	return err
}

func (o *options) optInKeys() controller.OptInKeys {
	optIn := controller.OptInKeys{AsLabels: true, Options: []string{annotationSuffixes, annotationMinReady}}
	if o.tag != "" {
		optIn.Requests = []string{o.tag}
	}
	return optIn
}

func (o *options) planner() (planner, error) {
	suffixes, err := parseSuffixes(o.suffixes)
	switch {
	case o.label == "":
		err = errors.New(
			"--surrogate-label is missing; name the Pod label that tells the subsets apart, " +
				"as in --surrogate-label=track")
	case len(validation.IsQualifiedName(o.label)) > 0:
		err = config.Mistakef("surrogate-label",
			"%q is not a label key; give the key alone, such as track or topology.kubernetes.io/zone", o.label)
	case err != nil:
		err = config.Mistakef("surrogate-suffixes", "%w", err)
	case o.tag != "" && len(validation.IsQualifiedName(o.tag)) > 0:
		err = config.Mistakef("surrogate-tag",
			"%q is not a label or annotation key; give the key alone, such as split", o.tag)
	case o.minReady < 1:
		err = config.Mistakef("surrogate-min-ready", "with %d a twin would never fall back; use 1 or more", o.minReady)
	case o.recoverAfter < 0:
		err = config.Mistakef("surrogate-recover-after", "%s is negative; use 0 to return at once", o.recoverAfter)
	}
	return planner{
		label: o.label, suffixes: suffixes, tag: o.tag, minReady: o.minReady, recoverAfter: o.recoverAfter,
	}, err
}

// suffix is what the name of one label value's Service ends with.
type suffix struct{ value, text string }

// parseSuffixes reads a list such as "canary=c,stable".
func parseSuffixes(list string) ([]suffix, error) {
	if list == "" {
		return nil, errors.New("no value is given; list the label's values, as in canary=c,stable")
	}
	var suffixes []suffix
	for entry := range strings.SplitSeq(list, ",") {
		value, text, mapped := strings.Cut(entry, "=")
		if !mapped {
			text = value
		}
		next := suffix{strings.TrimSpace(value), strings.TrimSpace(text)}
		if err := next.check(suffixes); err != nil {
			return nil, fmt.Errorf("%.80q %w", entry, err)
		}
		suffixes = append(suffixes, next)
	}
	return suffixes, nil
}

func (s suffix) check(earlier []suffix) error {
	switch {
	case s.value == "" || s.text == "":
		return errors.New("has an empty value or suffix; write VALUE or VALUE=SUFFIX, as in canary=c,stable")
	case len(validation.IsValidLabelValue(s.value)) > 0:
		return errors.New(
			"has a value that no label can have; use at most 63 letters, digits and inner dashes, dots or underscores")
	case len(validation.IsDNS1123Label(s.text)) > 0:
		return errors.New("can't end a Service's name; write VALUE=SUFFIX with a suffix of a-z, 0-9 and inner dashes")
	case strings.HasSuffix("-"+s.text, twinSuffix):
		return errors.New(
			"would clash with the names of the twins, which end in " + twinSuffix + "; choose another suffix")
	case slices.ContainsFunc(earlier, func(e suffix) bool { return e.value == s.value }):
		return errors.New("repeats a value; give each once")
	case slices.ContainsFunc(earlier, func(e suffix) bool { return e.text == s.text }):
		return errors.New("repeats a suffix; give each value its own")
	}
	return nil
}
