package config

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

// remoteFlag is the flag of a RemoteSetting. It may be repeated, or be given several remotes with
// commas between them.
type remoteFlag struct {
	setting RemoteSetting
	values  layer
}

func newRemoteFlag(setting RemoteSetting, values layer) *pflag.Flag {
	usage := fmt.Sprintf("`%s`: %s", setting.Syntax, setting.Usage)
	if setting.ForAll {
		usage += "; * names all remotes"
	}
	return &pflag.Flag{Name: setting.Flag, Usage: usage + "; repeatable", Value: &remoteFlag{setting, values}}
}

// IsPerRemote reports whether a flag takes NAME=VALUE pairs.
func IsPerRemote(flag *pflag.Flag) bool {
	_, is := flag.Value.(*remoteFlag)
	return is
}

func (f *remoteFlag) Set(text string) error {
	if _, isList := f.setting.blank().(list); isList {
		return f.setLists(text)
	}
	pairs, err := ParsePairs(text, func(remote string) bool { return f.values.has(f.setting.Flag, remote) })
	if err != nil {
		return err
	}
	for remote, item := range pairs {
		if err := f.add(remote, item); err != nil {
			return err
		}
	}
	return nil
}

// ParsePairs reads NAME=VALUE,NAME=VALUE. isGiven reports whether an earlier flag has had a name.
func ParsePairs(text string, isGiven func(remote string) bool) (map[string]string, error) {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		remote, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if remote == "" || value == "" {
			return nil, fmt.Errorf("%q is not a pair; write the remote's name, = and a value, as in east=VALUE", pair)
		}
		if pairs[remote] != "" || isGiven(remote) {
			return nil, fmt.Errorf("the remote %q is given twice; give each name once", remote)
		}
		pairs[remote] = value
	}
	return pairs, nil
}

// setLists reads NAME=ITEM,ITEM,NAME=ITEM, in which an item belongs to the last name before it.
func (f *remoteFlag) setLists(text string) error {
	remote := ""
	if f.setting.NameOptional {
		remote = AllRemotes
	}
	for item := range strings.SplitSeq(strings.TrimRight(text, ", \r\n"), ",") {
		if name, rest, named := strings.Cut(item, "="); named {
			remote, item = strings.TrimSpace(name), rest
		}
		if remote == "" {
			return fmt.Errorf("start with the remote's name, as in %s", f.setting.Syntax)
		}
		if err := f.add(remote, item); err != nil {
			return err
		}
	}
	return nil
}

func (f *remoteFlag) add(remote, item string) error {
	if err := assign(f.setting.blank(), []string{item}); err != nil {
		return err
	}
	id := settingID{f.setting.Flag, remote}
	f.values[id] = given{items: append(f.values[id].items, item)}
	return nil
}

func (f *remoteFlag) String() string {
	var pairs []string
	for _, id := range f.values.ids() {
		if id.flag != f.setting.Flag {
			continue
		}
		for _, item := range f.values[id].items {
			pairs = append(pairs, id.remote+"="+item)
		}
	}
	return strings.Join(pairs, ",")
}

func (*remoteFlag) Type() string { return "pairs" }
