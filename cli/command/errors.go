package command

import "fmt"

// UsageError is a mistake on the command line. It is found before any request,
// and makes the exit code 2.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// NotWellError means that a command ran correctly and found something wrong. It makes the
// exit code 3.
type NotWellError struct{ Finding string }

func (e NotWellError) Error() string { return e.Finding }

// Usagef returns a UsageError with a formatted message.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }
