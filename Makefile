# Everything here needs Go and nothing else: other programs are fetched into .tools/bin.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
# golangci-lint caches findings with absolute paths, and reads the nolint comments from those paths.
# With its default cache, a checkout that was deleted or edited would decide the result for this one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/cache/golangci-lint

CONFORMANCE ?= $(or $(POOLFORM_CONFORMANCE),../shared/conformance)
SNAPSHOT ?= examples/cluster

.PHONY: demo build tools test test-quick test-race lint conformance sandbox bench dist clean

demo: ## Plan an example against a small made-up cluster
	@go build -o bin/ ./cmd/poolform
	bin/poolform -C examples/quickstart plan --snapshot examples/cluster

build: ## Build bin/poolform and bin/poolform-sandbox
	go build -o bin/ ./cmd/...

tools: ## Fetch kube-apiserver and etcd
	scripts/tools.sh servers

test: ## Run every test, those on a real API server included. It ends with the skipped tests and their reasons
	scripts/tools.sh servers pipelines engines runner
	gotestsum --format pkgname -- -count=1 -timeout 60m ./...

# Most of the time goes into linking, so this leaves out the packages whose tests mostly need a server.
test-quick: ## Run the tests that need no server, no browser and no recordings
	go test -short -vet=off $$(go list ./... | grep -Ev '/(executor|e2e|lock|journal|sandbox|poolform-sandbox)$$')

test-race: ## Run the tests of the concurrent code with the race detector, which needs a C compiler
	scripts/tools.sh servers
	go test -race -count=1 ./cluster ./internal/kubeclient ./internal/lock ./internal/journal ./executor/internal/gate ./internal/report ./internal/history ./internal/fleet
	go test -race -count=1 -short ./planner
	go test -race -count=1 ./executor -run 'Parallel|Gate(Command|Is)|Interrupting|Outage|Lock|SecondApply|WhenSafe|APauseThat'

lint: ## Run go vet and golangci-lint on all code
	scripts/tools.sh lint
	go vet ./...
	golangci-lint run ./...

conformance: build ## Run the cases recorded from the real operators
	$(CONFORMANCE)/run bin/poolform first operator tuning incidents import edges policies sriov boot newer compound upgrades

sandbox: build tools ## Serve a made-up cluster to apply to, until Ctrl-C
	bin/poolform-sandbox --snapshot $(SNAPSHOT) --kubeconfig bin/sandbox.kubeconfig

bench: build ## Measure against jq, oc and tofu
	scripts/tools.sh servers bench
	go run ./internal/bench

dist: ## Build release archives and checksums in dist/
	scripts/dist.sh

clean:
	rm -rf bin dist .tools
