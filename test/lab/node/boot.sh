#!/usr/bin/env bash
# Runs containerd and the kubelet, with the current folder as the node's disk. The lab starts it
# in the node's network namespace, as: boot.sh CGROUP_FOLDER...
set -euo pipefail

# The cgroups come first, since the new cgroup namespace has them as its root. Everything after
# that happens in new namespaces, and the end of their process 1 ends all pods.
if (($$ != 1)); then
	for cgroup in "$@"; do
		echo $$ >"$cgroup/cgroup.procs"
	done
	exec unshare --mount --propagation private --uts --ipc --cgroup --pid --kill-child --mount-proc bash "$0"
fi

mkdir -p var/lib var/log sysctl
mount -t tmpfs tmpfs /run
mount --bind var/lib /var/lib
mount --bind var/log /var/log

# The kubelet writes these settings, which belong to the whole machine. It gets plain files.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
	kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	cat "/proc/sys/$setting" >"sysctl/${setting##*/}"
	mount --bind "sysctl/${setting##*/}" "/proc/sys/$setting"
done

# Fresh mounts show only the node's own cgroups.
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
	umount --lazy /sys/fs/cgroup
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	# In cgroup v2, only a cgroup without processes can hand controllers to its children.
	mkdir /sys/fs/cgroup/init
	read -r -a controllers </sys/fs/cgroup/cgroup.controllers
	echo $$ >/sys/fs/cgroup/init/cgroup.procs
	echo "${controllers[@]/#/+}" >/sys/fs/cgroup/cgroup.subtree_control
else
	hierarchies=$(findmnt --noheadings --raw --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
	umount --lazy /sys/fs/cgroup
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while read -r target type options; do
		if [[ $target == /sys/fs/cgroup/* ]]; then
			mkdir "$target"
			mount -t "$type" -o "${options%%,release_agent=*}" "$type" "$target"
		fi
	done <<<"$hierarchies"
fi

# Volumes need shared mounts. These are shared only within the node, as they were private before.
mount --make-rshared /

export PATH="$PWD/bin:$PATH"
containerd --config containerd.toml &
until [[ -S containerd.sock ]]; do
	kill -0 $!
	sleep 0.1
done
kubelet --config kubelet.yaml --kubeconfig "$NODE_KUBECONFIG" --hostname-override "$NODE_NAME" --node-ip "$NODE_IP" &
wait -n
