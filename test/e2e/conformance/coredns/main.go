// Command coredns is CoreDNS with only the plugins that serve clusterset.local.
// Packaged builds are too old for that, and a full one takes far longer.
package main

import (
	"github.com/coredns/coredns/coremain"
	_ "github.com/coredns/coredns/plugin/errors"
	_ "github.com/coredns/coredns/plugin/kubernetes"
	_ "github.com/coredns/coredns/plugin/ready"
)

func main() { coremain.Run() }
