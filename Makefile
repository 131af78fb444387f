.DEFAULT_GOAL := help
.PHONY: help build test test-race test-real lint generate verify fuzz release

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "  %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build ./agent99
	go build -o agent99 ./cmd/agent99

test: ## Run the tests that need only Go
	go test ./...

test-race: ## Run them under the race detector
	go test -race ./...

real_packages = $(shell grep -rl --include='*_test.go' '^func TestReal' . | xargs -n1 dirname | sort -u)

# Failed assertions are repeated at the end, below the programs' logs.
test-real: SHELL := bash
test-real: build ## Run the tests on real programs, which .ci/install provides; a skip fails
	set -o pipefail; AGENT99_BINARY=$(CURDIR)/agent99 go test -tags real -run '^TestReal' -count=1 -timeout 12m -v $(real_packages) | \
		awk '!/^ *(=== |--- PASS|PASS$$)/ {print} /--- SKIP/ {skipped = 1} \
			/^[ \t]*(Error( Trace)?:|--- FAIL)/ {failures = failures $$0 "\n"} END {printf "%s", failures; exit skipped}'

lint: ## Run golangci-lint on all code and tests
	golangci-lint run ./...

generate: ## Regenerate the console's templates
	go generate ./...

verify: generate ## Fail if generated code or go.mod is out of date
	go mod tidy
	git diff --exit-code

FUZZTIME ?= 30s
fuzz: ## Run every fuzz target for FUZZTIME
	grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | \
		while read -r dir name; do go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$dir || exit 1; done

# A .deb's version has to begin with a digit.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0+$(shell git rev-parse --short HEAD))
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

release: build ## Write archives for PLATFORMS, .deb packages and checksums to dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%-*} arch=$${platform#*-}; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -o dist/$$platform/agent99 \
			-ldflags '-s -w -X github.com/agent99/agent99/internal/app.version=$(VERSION)' ./cmd/agent99; \
		tar -czf dist/agent99_$(VERSION)_$$platform.tar.gz LICENSE README.md -C dist/$$platform agent99; \
		[ $$os != linux ] || HOST_BINARY=./agent99 deploy/deb/build dist/$$platform/agent99 $(VERSION) $$arch dist/agent99_$(VERSION)_$$arch.deb; \
		rm -r dist/$$platform; \
	done
	cd dist && sha256sum agent99_* >SHA256SUMS
