package lab

import (
	"context"
	"fmt"
	"strings"
)

// SetFirewall replaces the nftables rules in front of the servers, such as "ip daddr 10.200.1.11 drop".
// They apply to requests and path checks alike. Without rules, all packets pass.
func (n *Network) SetFirewall(ctx context.Context, rules ...string) error {
	script := fmt.Sprintf("table ip firewall\ndelete table ip firewall\ntable ip firewall {\nchain in {\ntype filter hook input priority filter\n%s\n}\n}\n", strings.Join(rules, "\n"))
	_, err := Command{Path: "nft", Args: []string{"-f", "-"}, Stdin: script, Netns: n.Servers}.Output(ctx)
	return err
}
