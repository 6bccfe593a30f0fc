package cli

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// maxVerbosity stays below the level at which client-go logs request bodies, which would
// reveal the tokens that `link` copies.
const maxVerbosity = 7

func bindLogFlags(flags *pflag.FlagSet) {
	flags.IntP("v", "v", 0, "log `level`: 2 adds retries, 6 every request")
	flags.String("log-format", "text", "`format` of the log: text or json")
}

func setUpLogging(flags *pflag.FlagSet) error {
	verbosity, _ := flags.GetInt("v")
	verbosity = min(verbosity, maxVerbosity)
	switch format, _ := flags.GetString("log-format"); format {
	case "text":
	case "json":
		klog.SetSlogLogger(
			slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(-verbosity)})))
	default:
		return fmt.Errorf("--log-format: %q is not a format; use text or json", format)
	}
	var klogFlags flag.FlagSet
	klog.InitFlags(&klogFlags)
	return klogFlags.Set("v", strconv.Itoa(verbosity))
}
