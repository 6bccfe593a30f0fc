name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The release notes list the commits since the last tag.
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
          cache: false
      - name: Run the tests that need no server
        run: RAPID_SEED=1 go test -short ./...

      # The image comes first, so that nothing published names one that can't be pulled.
      - name: Publish the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GITHUB_TOKEN"
          docker buildx create --use
          docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION="$GITHUB_REF_NAME" \
            --tag "ghcr.io/svcbridge/svcbridge:$GITHUB_REF_NAME" --push .
      - name: Publish the archives and the install YAML
        run: make release PUBLISH=1
      - name: Publish the chart
        run: |
          helm=$(go run ./test/lab/programs/fetch helm)
          "$helm" registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GITHUB_TOKEN"
          "$helm" push "bin/release/svcbridge-${GITHUB_REF_NAME#v}.tgz" oci://ghcr.io/svcbridge/charts
