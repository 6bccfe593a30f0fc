package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/svcbridge/svcbridge/kube"
	"github.com/svcbridge/svcbridge/kube/meta"
	"github.com/svcbridge/svcbridge/kube/remotes"
)

// Status says how far the configuration is in effect.
type Status struct {
	// Refused says why the file's present version is not in use, or is nil. It is a RestartError if
	// that version may be right.
	Refused error
	// Problems has one for each flag and each entry of the file that names a remote which doesn't exist.
	Problems []meta.Problem
}

// Warnings returns one line for each thing that the operator should know.
func (s Status) Warnings() []string {
	var warnings []string
	for _, err := range split(s.Refused) {
		warnings = append(warnings, "the last good version of --config is in use: "+kube.Redact(err))
	}
	for _, problem := range s.Problems {
		warnings = append(warnings, problem.Message())
	}
	return warnings
}

// RestartError says that an edit changes settings which are read only at the start.
type RestartError struct {
	File string
	Keys []string
}

func (e RestartError) Error() string {
	return fmt.Sprintf("%s: a change of %s needs a restart; test the file with `svcbridge check` and restart "+
		"the daemon, or undo that change", e.File, strings.Join(e.Keys, ", "))
}

// provider has the remotes of the flags, the folder and the file, and follows the edits of the last two.
type provider struct {
	config *Loader
	loader remotes.Loader

	// inUse is the last good version of the file, and specs are its remotes under the flags.
	inUse document
	specs remotes.Specs
	// lastRead is the result of the last read, and lastJudged the last one that was applied or refused.
	lastRead, lastJudged reading
	refused              error

	published atomic.Pointer[Status]
}

// reading is the result of reading the file once.
type reading struct {
	data []byte
	err  error
}

func (r reading) equal(other reading) bool {
	return bytes.Equal(r.data, other.data) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

func newProvider(l *Loader) *provider {
	first := reading{data: l.file.data}
	p := &provider{config: l, inUse: l.file, specs: l.settings.Remotes, lastRead: first, lastJudged: first}
	p.published.Store(&Status{})
	return p
}

// Remotes implements remotes.Provider.
func (p *provider) Remotes() ([]remotes.Remote, error) {
	if p.config.source != nil {
		p.followFile()
	}
	loaded, err := p.loader.Load(p.specs)
	status := Status{Refused: p.refused}
	if err == nil {
		status.Problems = p.unknownRemotes(loaded)
	}
	earlier := p.published.Swap(&status)
	for _, problem := range status.Problems {
		if !slices.Contains(earlier.Problems, problem) {
			klog.InfoS("A setting names an unknown remote", "reason", problem.Reason, "problem", problem.Message())
		}
	}
	return loaded, err
}

// followFile applies an edit once two reads in a row agree on it. The first half of a file that is
// being written in place can be valid, and would drop remotes or their allowed ranges.
func (p *provider) followFile() {
	var now reading
	now.data, now.err = p.config.source.Read()
	settled := now.equal(p.lastRead)
	p.lastRead = now
	if !settled || now.equal(p.lastJudged) {
		return
	}
	p.lastJudged = now
	p.refused = now.err
	if now.err == nil {
		p.refused = p.apply(now.data)
	}
	if p.refused != nil {
		klog.ErrorS(nil, "Can't apply the edit of --config, so the last good version stays in use",
			"reason", kube.Redact(p.refused))
		return
	}
	klog.InfoS("Applied the edit of --config", "path", p.config.source.Name)
	p.config.logReplaced(p.inUse)
}

// apply takes a version whole or not at all. It has the checks of the start, so that a restart never
// fails on a version that was in use.
func (p *provider) apply(data []byte) error {
	l := p.config
	file, err := l.parse(data)
	if err != nil {
		return err
	}
	if keys := l.changedSettings(file); len(keys) > 0 {
		return RestartError{File: l.source.Name, Keys: keys}
	}
	settings := l.withRemotes(file)
	if err := cmp.Or(l.checkUsed(file), l.checkRemotes(settings, file), l.checkConditions(settings)); err != nil {
		return l.locateIn(file, err)
	}
	p.inUse, p.specs = file, settings.Remotes
	return nil
}

// changedSettings returns the keys that differ from the start, except those that a flag replaces.
func (l *Loader) changedSettings(file document) []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(l.byKey)) {
		flag := l.byKey[key]
		if flag.Changed && !l.fromFile.Has(flag.Name) {
			continue
		}
		before, was := l.file.settings[settingID{flag: flag.Name}]
		after, is := file.settings[settingID{flag: flag.Name}]
		if was != is || !slices.Equal(before.items, after.items) {
			keys = append(keys, key)
		}
	}
	return keys
}

// ReasonUnknownRemote is the problem of a setting for a remote that is not linked. It doesn't stop the
// daemon, since that remote may still come.
const ReasonUnknownRemote = "UnknownRemote"

// unknownRemotes returns a problem for each flag and each entry of the file whose remote is not among loaded.
func (p *provider) unknownRemotes(loaded []remotes.Remote) (problems []meta.Problem) {
	known := sets.New(AllRemotes, p.specs.Self)
	for _, remote := range loaded {
		if remote.Hub != nil {
			return nil // Any name may be a member's. The hub's status tells of those that are not.
		}
		known.Insert(remote.Name)
	}
	check := func(setting, name string) {
		if !known.Has(name) {
			problems = append(problems,
				meta.Problemf(ReasonUnknownRemote, "%s: no remote %q is linked, so this has no effect", setting, name).
					WithFix("correct the name, give it a server, or run `svcbridge link`"))
		}
	}
	for _, id := range p.config.remoteFlags.ids() {
		check("--"+id.flag, id.remote)
	}
	for _, name := range slices.Sorted(maps.Keys(p.inUse.entries)) {
		check(p.inUse.entries[name].String(), name)
	}
	return problems
}
