"""Go: `go test`."""

from git_lot.runners.ecosystems import Ecosystem

ECOSYSTEM = Ecosystem(
    runners={"go": "go|gotestsum"},
    programs="go gofmt golangci-lint staticcheck",
    noticed_programs="go",
    manifests="go.mod",
    dependency_files="go.mod go.sum go.work",
    suffixes=".go",
    variables="GOROOT GOPATH GOCACHE GOMODCACHE GOTOOLCHAIN CGO_ENABLED",
    download_variables="GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE",
    steering_variables="GOFLAGS GOENV GOWORK",
)
