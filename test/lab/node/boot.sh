#!/usr/bin/env bash
# Runs containerd and the kubelet, with the current folder as the node's disk. The lab starts it in
# the node's network namespace, as `boot.sh join_cgroups FOLDER...`. Each stage starts the next in
# more namespaces, and the end of the last one ends all pods.
set -euo pipefail

# The cgroups that a process is in become the root of its new cgroup namespace.
join_cgroups() {
	for cgroup in "$@"; do
		echo $$ >"$cgroup/cgroup.procs"
	done
	exec unshare --mount --propagation private --uts --ipc --cgroup bash "$0" mount_cgroups
}

# Fresh mounts show only the node's own cgroups.
mount_cgroups() {
	if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
		mount_cgroup_v2
	else
		mount_cgroup_v1
	fi
	exec unshare --pid --kill-child --mount-proc bash "$0" run_node
}

mount_cgroup_v1() {
	hierarchies=$(findmnt --noheadings --raw --types cgroup,cgroup2 --output TARGET,FSTYPE,FS-OPTIONS)
	umount --lazy /sys/fs/cgroup
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while read -r target type options; do
		if [[ $target == /sys/fs/cgroup/* ]]; then
			mkdir "$target"
			mount -t "$type" -o "${options%%,release_agent=*}" "$type" "$target"
		fi
	done <<<"$hierarchies"
}

# Only a cgroup without processes can hand controllers to its children, so this shell moves into a
# child while it is still the node's only process.
mount_cgroup_v2() {
	umount --lazy /sys/fs/cgroup
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	mkdir /sys/fs/cgroup/init
	echo $$ >/sys/fs/cgroup/init/cgroup.procs
	read -r -a controllers </sys/fs/cgroup/cgroup.controllers
	echo "${controllers[@]/#/+}" >/sys/fs/cgroup/cgroup.subtree_control
}

run_node() {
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
}

"$@"
