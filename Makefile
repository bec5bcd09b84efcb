# The generators and the linter are built into bin/tools, at the versions that tools/*/go.mod pin.
TOOLS := bin/tools
BUF := $(TOOLS)/buf
LINT := $(TOOLS)/golangci-lint
GENERATORS := $(TOOLS)/protoc-gen-go
GENERATED := '*.pb.go'

.PHONY: sim mutants chaos build test verify fix bench tools check-generated vet lint race

# Always into bin/: at the root, a binary named shardctl would collide with the folder.
build:
	go build -o bin/ ./cmd/... ./examples/...

# This adds the tests that a plain `go test ./...` leaves out for their length.
test:
	SHARDD_LONG_TESTS=1 go test ./...

# All that CI runs but upgrade, browser and lab, quickest first.
verify: check-generated check-protocol vet lint test jsonv2 manifests race
	go -C bench test ./...

# A user's build may rest on the second version of encoding/json. The experiment recompiles all that a
# test links, so these packages link little.
.PHONY: jsonv2
jsonv2:
	GOEXPERIMENT=jsonv2 go test ./internal/exactjson ./internal/strictjson

fix: tools
	$(BUF) format -w
	find proto internal/pb -name $(GENERATED) -delete
	$(BUF) generate
	$(LINT) fmt
	cd bench && ../$(LINT) fmt

# For example: make bench ARGS=-quick
bench:
	go -C bench run . $(ARGS)

# Plays SEEDS seeds of the simulator, from SEED.
SEED ?= 1
SEEDS ?= 1000
sim:
	go build -o bin/ ./internal/sim/cmd/sim
	bin/sim -seed $(SEED) -seeds $(SEEDS) -traces bin

# Plants protocol bugs one at a time, and expects a test to catch each. ONLY=name,name picks some.
mutants:
	go build -o bin/ ./tests/mutants
	bin/mutants -only '$(ONLY)'

# Runs real processes under faults for DURATION, at up to RATE calls a second if that is not 0.
# The seed is a random one unless SEED is given. BANK=1 plays a bank, MIXED=1 starts on the last release, and SLIP=name
# makes only that one of the faults of people.
DURATION ?= 1m
RATE ?= 0
chaos:
	go build -o bin/ ./tests/chaos/cmd/chaos
	bin/chaos -duration $(DURATION) -rate $(RATE) $(if $(filter file,$(origin SEED)),,-seed $(SEED)) \
		$(if $(filter-out 0,$(MIXED)),-mixed) $(if $(filter-out 0,$(BANK)),-bank) $(if $(SLIP),-slip '$(SLIP)')

# Upgrades real processes from the last release, which it builds from the repository's history.
.PHONY: upgrade
upgrade:
	go test -tags upgrade -count 1 -v -timeout 20m ./tests/upgrade

# Runs large loads on nodes that cgroups cap at 1 GiB each, and reports their peaks. It needs root on Linux.
.PHONY: memory
PERCENT ?= 100
memory:
	go test -tags memory -count 1 -v -timeout 2h -run UnderAHardCap ./tests/memory -percent $(PERCENT)

# Drives the dashboard in headless Chromium, and fails if there is none.
.PHONY: browser
browser:
	go test -tags browser -count 1 -run Dashboard ./internal/ops/web

# Release archives and their checksums, in dist/release. PLATFORMS=linux/amd64 builds only that one.
.PHONY: dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
dist:
	@deploy/archive.sh dist/release '$(VERSION)' $(PLATFORMS)

.PHONY: image lab lab-dev lab-prompt lab-tools lab-context
STATIC := CGO_ENABLED=0 GOOS=linux go build

# An image with nothing in it but shardd and shardctl. SERVER=./path/to/main puts yours in shardd's place.
IMAGE ?= shardd
SERVER ?= ./cmd/shardd
image:
	mkdir -p dist/image/data
	$(STATIC) -o dist/image/bin/shardd $(SERVER)
	$(STATIC) -o dist/image/bin/ ./cmd/shardctl
	docker build -f deploy/Dockerfile -t '$(IMAGE)' dist/image

# Runs and checks the steps of docs/lab.md: on Compose, or on `shardd dev`.
lab: lab-tools lab-context
	bin/lab
lab-dev: lab-tools
	CGO_ENABLED=0 go build -o bin/ ./cmd/shardd
	bin/lab dev

# Starts the lab's Compose cluster, for following the steps by hand.
lab-prompt: lab-tools lab-context
	bin/lab prompt

lab-tools:
	CGO_ENABLED=0 go build -o bin/ ./cmd/shardctl ./examples/filed ./tests/lab
lab-context:
	mkdir -p dist/lab/data
	$(STATIC) -o dist/lab/bin/ ./cmd/shardd ./tests/lab

# Decodes deploy/kubernetes.yml strictly. Kubernetes' types are slow to compile, so their module is not linted too.
.PHONY: manifests kubernetes
manifests:
	go -C tests/kubernetes test ./...

# Plays that file in Docker containers, for a few minutes. It needs root on Linux.
kubernetes:
	mkdir -p dist/kubernetes/data
	$(STATIC) -o dist/kubernetes/bin/ ./cmd/... ./tests/tally
	go -C tests/kubernetes test -count 1 -v -timeout 20m -run Play . -play

check-generated: $(BUF) $(GENERATORS)
	$(BUF) format --diff --exit-code
	$(BUF) lint
	rm -rf bin/generated
	$(BUF) generate -o bin/generated
	@for file in $$({ find proto internal/pb -name $(GENERATED); cd bin/generated; find * -type f; } | sort -u); do \
		cmp $$file bin/generated/$$file || { echo "$$file is out of date: run make fix"; exit 1; }; \
	done
	rm -rf bin/generated

# api/README.md says what these guard. Each pair is a module of .proto files and its image.
.PHONY: api check-protocol check-breaking
PROTOCOLS := proto:api/public.binpb internal/pb:api/internal.binpb
EACH_PROTOCOL = for pair in $(PROTOCOLS); do module=$${pair%:*} image=$${pair\#*:};
BUILD_IMAGE = $(BUF) build --exclude-source-info $$module

# Records the Go API and the protocols. It refuses a protocol that breaks, unless BREAKING=1.
api: $(BUF) $(if $(BREAKING),,check-breaking)
	@$(EACH_PROTOCOL) $(BUILD_IMAGE) -o $$image || exit 1; done
	go test ./tests/arch -run '^TestAPIIsRecorded$$' -update

# An addition must be recorded too, or nothing would notice its removal later.
check-protocol: check-breaking
	@$(EACH_PROTOCOL) $(BUILD_IMAGE) -o - | cmp -s - $$image || { echo "$$image is out of date: run make api"; exit 1; }; done

check-breaking: $(BUF)
	@$(EACH_PROTOCOL) $(BUF) breaking $$module --against $$image --exclude-imports || \
		{ echo "$$module breaks what $$image records: add to it instead (see api/README.md)"; exit 1; }; done

vet:
	go vet -tags browser,memory,upgrade ./...
	go -C bench vet ./...
	go -C bench/peers/raft vet ./...
	go vet bench/daemon.go bench/orders.go bench/ledger.go

# This checks the format too.
lint: $(LINT)
	$(LINT) run --allow-serial-runners
	cd bench && ../$(LINT) run --allow-serial-runners
	cd bench/peers/raft && ../../../$(LINT) run --allow-serial-runners

# The packages that share memory between goroutines. The tag leaves out Pebble's optional C code.
RACE ?= ./client ./node ./rpc ./logdb ./internal/ops/web ./machine/lock
race:
	CGO_ENABLED=1 go test -race -short -tags pebblegozstd $(RACE)

tools: $(BUF) $(GENERATORS) $(LINT)

$(BUF): tools/buf/go.mod
$(GENERATORS): tools/proto/go.mod
$(LINT): tools/lint/go.mod
$(BUF) $(GENERATORS) $(LINT):
	GOGC=400 GOBIN='$(CURDIR)/$(TOOLS)' go -C $(dir $<) install tool
