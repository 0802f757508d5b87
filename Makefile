# Everything here needs Go and nothing else: other programs are fetched into .tools/bin.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

CONFORMANCE ?= ../shared/conformance
SNAPSHOT ?= examples/cluster

.PHONY: demo build tools test lint conformance sandbox bench dist clean

demo: ## Plan an example against a small made-up cluster
	@go build -o bin/ ./cmd/poolform
	bin/poolform -C examples/quickstart plan --snapshot examples/cluster

build: ## Build bin/poolform and bin/poolform-sandbox
	go build -o bin/ ./cmd/...

tools: ## Fetch kube-apiserver and etcd
	scripts/tools.sh servers

test: ## Run every test, those on a real API server included
	scripts/tools.sh servers pipelines
	go test -count=1 -timeout 40m ./...

lint: ## Run go vet and golangci-lint on all code
	scripts/tools.sh lint
	go vet ./...
	golangci-lint run ./...

conformance: build ## Run the cases recorded from the real operators
	$(CONFORMANCE)/run bin/poolform first operator tuning incidents import

sandbox: build tools ## Serve a made-up cluster to apply to, until Ctrl-C
	bin/poolform-sandbox --snapshot $(SNAPSHOT) --kubeconfig bin/sandbox.kubeconfig

bench: build ## Measure against jq, oc and tofu
	scripts/tools.sh servers bench
	go run ./internal/bench

dist: ## Build release archives and checksums in dist/
	scripts/dist.sh

clean:
	rm -rf bin dist .tools
