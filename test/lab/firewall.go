package lab

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// SetFirewall replaces the nftables rules in front of the servers, such as "ip daddr 10.200.1.11 drop".
// They apply to requests and path checks alike. Without rules, all packets pass.
func (n *Network) SetFirewall(ctx context.Context, rules ...string) error {
	script := fmt.Sprintf("table ip firewall\ndelete table ip firewall\ntable ip firewall {\nchain in {\ntype "+
		"filter hook input priority filter\n%s\n}\n}\n", strings.Join(rules, "\n"))
	_, err := Command{Path: "nft", Args: []string{"-f", "-"}, Stdin: script, Netns: n.Servers}.Output(ctx)
	return err
}

// DropForASecond returns a rule that drops packets for one to two seconds from now. The kernel
// ends it, so a busy machine can't make the loss any longer.
func DropForASecond() string { return fmt.Sprintf("meta time < %d drop", time.Now().Unix()+2) }
