package lab

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// By default the daemon dials its remotes' addresses, and those of fixtures may belong to
// anybody. This file is the one place that keeps it from doing so. Every program of the lab
// starts as a [Command], and a [Netns] has no route out.

// noPathCheck is a variable, and not a flag, so that it also reaches a daemon that a shell
// script starts, and so that an earlier release ignores it.
const noPathCheck = "SVCBRIDGE_PATH_CHECK=false"

var pathCheckSetting = regexp.MustCompile(`(?:--path-check|SVCBRIDGE_PATH_CHECK)\b(=false\b)?`)

// isolation returns the variables that keep a daemon from dialling on the host's network. It
// refuses a command that would override them.
func (c Command) isolation() ([]string, error) {
	if c.Netns != nil {
		return nil, nil
	}
	text := strings.Join(slices.Concat(c.Args, c.Env, []string{c.Stdin}), "\n")
	for _, setting := range pathCheckSetting.FindAllStringSubmatch(text, -1) {
		if setting[1] == "" {
			return nil, errors.New(
				"path checks would dial fixtures' addresses on the host's network; give the command a Netns")
		}
	}
	return []string{noPathCheck}, nil
}
