package programs

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	kubernetesVersion = "1.34.3"
	consulVersion     = "1.7.3"
	corednsVersion    = "1.8.4"
	prometheusVersion = "2.34.0"
	linterVersion     = "2.12.2"
	helmVersion       = "4.2.0"
	goreleaserVersion = "2.11.2"
	actionlintVersion = "1.7.7"
	traefikVersion    = "3.7.1"
)

// A program says where one executable comes from.
type program struct {
	// A copy on PATH is used if versionArgs make it report oldest or later.
	versionArgs []string
	oldest      version
	conda       string // package=version; empty if conda-forge lacks it
	release     release
}

// A release is a file from a program's makers. It is empty if they publish none.
type release struct {
	url, checksumsURL string
}

// catalog describes every program. serverVersion, if set, replaces the default
// version of Kubernetes' servers.
func catalog(goos, arch, serverVersion string) map[string]program {
	serverVersion = cmp.Or(serverVersion, kubernetesVersion)
	server := func(name string) program {
		p := program{
			versionArgs: []string{"--version"}, oldest: version{1, 31}, conda: "kubernetes-server=" + serverVersion,
		}
		if goos == "linux" {
			p.release = kubernetesRelease(name, serverVersion, goos, arch)
		}
		return p
	}
	prometheus := githubRelease("prometheus/prometheus", prometheusVersion,
		fmt.Sprintf("prometheus-%s.%s-%s.tar.gz", prometheusVersion, goos, arch), "sha256sums.txt")
	coredns := fmt.Sprintf("coredns_%s_%s_%s.tgz", corednsVersion, goos, arch)
	linter := "golangci-lint-" + linterVersion
	helm := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s-%s.tar.gz", helmVersion, goos, arch)
	goreleaser := strings.NewReplacer("linux", "Linux", "darwin", "Darwin", "amd64", "x86_64").
		Replace("goreleaser_" + goos + "_" + arch + ".tar.gz")
	traefik := "traefik_v" + traefikVersion
	actionlint := "actionlint_" + actionlintVersion

	return map[string]program{
		"kube-apiserver":          server("kube-apiserver"),
		"kube-controller-manager": server("kube-controller-manager"),
		"kube-proxy":              server("kube-proxy"),
		"kube-scheduler":          server("kube-scheduler"),
		"kubelet":                 server("kubelet"),
		"kubectl": {
			[]string{"version", "--client"}, version{1, 31}, "kubernetes-client=" + kubernetesVersion,
			kubernetesRelease("kubectl", kubernetesVersion, goos, arch),
		},
		"etcd":       {[]string{"--version"}, version{3, 4}, "etcd=3.4.16", etcdRelease(goos, arch)},
		"consul":     {[]string{"version"}, version{1, 7}, "consul=" + consulVersion, consulRelease(goos, arch)},
		"prometheus": {[]string{"--version"}, version{2, 34}, "prometheus=" + prometheusVersion, prometheus},
		"promtool":   {[]string{"--version"}, version{2, 34}, "", prometheus},
		"coredns": {
			[]string{"-version"}, version{1, 8}, "coredns=" + corednsVersion,
			githubRelease("coredns/coredns", corednsVersion, coredns, coredns+".sha256"),
		},
		"golangci-lint": {
			[]string{"--version"}, version{2, 12}, "golangci-lint=" + linterVersion,
			githubRelease("golangci/golangci-lint", linterVersion, fmt.Sprintf("%s-%s-%s.tar.gz", linter, goos, arch),
				linter+"-checksums.txt"),
		},
		"helm": {
			[]string{"version"}, version{4, 0}, "kubernetes-helm=" + helmVersion, release{helm, helm + ".sha256sum"},
		},
		"goreleaser": {
			[]string{"--version"}, version{2, 11}, "goreleaser=" + goreleaserVersion,
			githubRelease("goreleaser/goreleaser", goreleaserVersion, goreleaser, "checksums.txt"),
		},
		"actionlint": {
			[]string{"-version"}, version{1, 7}, "actionlint=" + actionlintVersion,
			githubRelease("rhysd/actionlint", actionlintVersion, fmt.Sprintf("%s_%s_%s.tar.gz", actionlint, goos, arch),
				actionlint+"_checksums.txt"),
		},
		"traefik": {
			[]string{"version"}, version{3, 7}, "traefik=" + traefikVersion,
			githubRelease("traefik/traefik", traefikVersion, fmt.Sprintf("%s_%s_%s.tar.gz", traefik, goos, arch),
				traefik+"_checksums.txt"),
		},
		// These come from debianPackages.
		"containerd":              {versionArgs: []string{"--version"}, oldest: version{1, 6}},
		"containerd-shim-runc-v2": {versionArgs: []string{"-v"}, oldest: version{1, 6}},
		"ctr":                     {versionArgs: []string{"--version"}, oldest: version{1, 6}},
		"runc":                    {versionArgs: []string{"--version"}, oldest: version{1, 1}},
		"ptp":                     {oldest: version{1, 0}},
		"host-local":              {oldest: version{1, 0}},
		"loopback":                {oldest: version{1, 0}},
		"busybox":                 {oldest: version{1, 30}},
		// The browser comes from the system's packages alone.
		"chromium": {versionArgs: []string{"--version"}, oldest: version{123, 0}},
	}
}

// debianPackages names the package of each program that is taken from Debian.
var debianPackages = map[string]string{
	"containerd":              "containerd",
	"containerd-shim-runc-v2": "containerd",
	"ctr":                     "containerd",
	"runc":                    "runc",
	"ptp":                     "containernetworking-plugins",
	"host-local":              "containernetworking-plugins",
	"loopback":                "containernetworking-plugins",
	"busybox":                 "busybox-static",
	"promtool":                "prometheus",
}

func githubRelease(repo, version, file, checksums string) release {
	base := fmt.Sprintf("https://github.com/%s/releases/download/v%s/", repo, version)
	return release{base + file, base + checksums}
}

func kubernetesRelease(name, version, goos, arch string) release {
	url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s/%s", version, goos, arch, name)
	return release{url, url + ".sha256"}
}

func etcdRelease(goos, arch string) release {
	const version = "3.5.21" // 3.4 has no build for Apple silicon
	format := "zip"
	if goos == "linux" {
		format = "tar.gz"
	}
	return githubRelease("etcd-io/etcd", version, fmt.Sprintf("etcd-v%s-%s-%s.%s", version, goos, arch, format),
		"SHA256SUMS")
}

func consulRelease(goos, arch string) release {
	if goos == "darwin" {
		arch = "amd64" // this version is older than Apple silicon
	}
	base := fmt.Sprintf("https://releases.hashicorp.com/consul/%[1]s/consul_%[1]s_", consulVersion)
	return release{base + goos + "_" + arch + ".zip", base + "SHA256SUMS"}
}
