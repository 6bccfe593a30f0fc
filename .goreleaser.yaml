# `make release` runs this. The image is built from the Dockerfile, by the workflow.
version: 2
project_name: svcbridge
dist: bin/goreleaser

before:
  hooks:
    - make release-files VERSION=v{{ .Version }}

builds:
  - env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/svcbridge/svcbridge/cli.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - name_template: "svcbridge_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: bin/release/*

snapshot:
  # Helm wants a semantic version, in which a part of digits alone can't start with 0.
  version_template: "{{ incpatch .Version }}-dev.g{{ .ShortCommit }}"

release:
  github: {owner: svcbridge, name: svcbridge}
  prerelease: auto
  extra_files:
    - glob: bin/release/*
