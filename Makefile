export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LISTEN ?= 127.0.0.1:8080
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

LINT_TOOLS := golangci-lint regal actionlint
E2E_TOOLS := opa curl helm flux source-controller kustomize-controller kustomize kubectl kube-apiserver kube-controller-manager etcd gitea postgres initdb psql pg_dump pg_restore conftest chromium
DEMO_TOOLS := gitea etcd kube-apiserver kube-controller-manager kubectl flux source-controller kustomize-controller
# Only packages with tagged tests, so that the others do not run a second time.
E2E_PACKAGES ?= $(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build e2e' .)))

# The packages that start goroutines, or whose values are shared between them.
RACE_PACKAGES ?= ./bundles ./bundles/internal/engine ./internal/agent/... ./internal/check/... ./internal/decide/... ./internal/inventory/... ./internal/kube/... ./internal/manifests/... ./internal/render/... ./server/...

.PHONY: build run demo bench fuzz test race lint e2e pin tools dist clean help

build: ## Build bin/remit
	@echo "building bin/remit (the first build takes a few minutes)"
	@go build -ldflags '-X main.releaseVersion=$(VERSION)' -o bin/remit ./cmd/remit

run: build ## Serve rego/ on loopback with a development key
	@test -f .dev/signing.key || bin/remit keygen --out .dev
	@echo
	@echo "Serving rego/ on http://$(LISTEN). In another terminal, try:"
	@echo
	@echo "  export REMIT_SERVER=http://$(LISTEN) REMIT_TRUST=.dev/signing.pub"
	@echo "  bin/remit check test/gitops/plain"
	@echo "  bin/remit rules"
	@echo
	@echo "Then edit a rule under rego/ and check again. Ctrl-C stops the server."
	@echo
	@exec bin/remit serve --policy rego --key .dev/signing.key --data .dev/data --listen $(LISTEN) --anonymous-read

demo: ## Play a refusal after merge, from pull request to fix, on a real Gitea, API server and Flux
	@echo "building the demo (the first build takes a few minutes)"
	@go test -tags e2e -c -o bin/demo ./test/demo
	@cd test/demo && ../../scripts/with-tools $(DEMO_TOOLS) -- ../../bin/demo

test: ## Run the tests that need only Go and git
	go test -timeout 30m $(TESTFLAGS) ./...

# The detector's own memory does not fit under the limit that the skipped test sets. "make test" runs that test.
race: ## Run the concurrent packages' tests under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -skip TestTheChildIsStoppedAtItsMemoryLimit -timeout 60m $(TESTFLAGS) $(RACE_PACKAGES)

# The linter's cache holds absolute paths, so one that another checkout filled would report that checkout's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/golangci-lint
lint: ## Lint the Go, the Rego and the workflow templates
	scripts/with-tools golangci-lint -- golangci-lint run
	scripts/with-tools regal -- regal lint rego
	scripts/with-tools actionlint -- actionlint deploy/ci/github-*.yaml deploy/ci/gitea-*.yaml

e2e: ## Run the tests against real programs, installing those that are missing
	scripts/with-tools $(E2E_TOOLS) -- go test -tags e2e -count 1 -p 1 -timeout 60m $(TESTFLAGS) $(E2E_PACKAGES)

pin: export PIN_RELEASE = $(CURDIR)/test/compat/testdata/$(VERSION)
pin: ## Record this commit's API, commands, routes and stored files, for later code to be held to
	@test -z "$$(git status --porcelain)" || { echo "make pin records a commit: commit or remove your changes first" >&2; exit 2; }
	mkdir "$$PIN_RELEASE"
	scripts/with-tools $(E2E_TOOLS) -- go test -tags e2e,pin -count 1 -p 1 -timeout 30m ./test/compat ./cmd/remit ./server \
		-run '^Test(Pin|TheReleasedGoAPIRemains|ReleasedCommandsAndFlagsRemain|ReleasedRoutesRemainOpenToTheSameCallers)$$'
	git rev-parse HEAD >"$$PIN_RELEASE/commit.txt"

FUZZTIME ?= 3m
fuzz: ## Fuzz each reader of untrusted input for FUZZTIME
	set -e; for package in $(sort $(dir $(shell grep -rl --include='*_test.go' '^func Fuzz' .))); do \
		go test -run '^$$' -fuzz . -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $$package; done

bench: build ## Measure Remit beside its peers; ONLY=REGEXP picks rows, LIBRARY=DIR takes a gatekeeper-library checkout
	@scripts/with-tools conftest opa -- go run ./test/bench -only '$(ONLY)' -shrink $(or $(SHRINK),1) -library '$(LIBRARY)' -baseline '$(BASELINE)' $(BENCHFLAGS)
	@if sed -n 's/^func \(Benchmark[A-Za-z0-9]*\).*/\1/p' test/bench/*_test.go | grep -qiE '$(or $(ONLY),.)'; then \
		LIBRARY='$(abspath $(LIBRARY))' scripts/with-tools $(DEMO_TOOLS) -- go test -tags e2e -run '^$$' -bench '(?i:$(or $(ONLY),.))' -benchtime 1x -timeout 60m ./test/bench -shrink $(or $(SHRINK),1); \
	fi
	@if echo BenchmarkScale | grep -qiE '$(or $(ONLY),.)'; then \
		scripts/with-tools postgres initdb psql -- go test -tags e2e -run '^$$' -bench Scale -benchtime 1x -timeout 30m ./server \
			-clusters $$((1000 / $(or $(SHRINK),1))) -denials $$((50000 / $(or $(SHRINK),1))); \
	fi

tools: ## Install what lint and e2e need
	scripts/with-tools $(LINT_TOOLS) $(E2E_TOOLS)

dist: ## Build checksummed binaries for Linux and macOS into dist/
	scripts/dist '$(VERSION)' dist $(PLATFORMS)

clean: ## Remove what was built, and the development key and data
	rm -rf bin dist .cache .dev

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  make %-6s %s\n", $$1, $$2 }' Makefile
