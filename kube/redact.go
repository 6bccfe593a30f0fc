package kube

import "regexp"

var urlSecrets = regexp.MustCompile(`(://)(?:[^/@\s"]*@)?([^?\s"]*)(?:\?[^\s"]*)?`)

// Redact returns an error's text without the credentials and the query of any
// URL in it.
func Redact(err error) string { return RedactText(err.Error()) }

// RedactText is Redact for any text.
func RedactText(text string) string { return urlSecrets.ReplaceAllString(text, "$1$2") }
