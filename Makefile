# Each target first installs what is missing; see scripts/setup.

.PHONY: help build install dist test network power soak fuzz lint demo bench containers validate setup

# Options for the benchmark, as in: make bench BENCH="--only backlog"
BENCH ?=

# Options for docker build, as in: make containers IMAGE="$(scripts/base-images)"
IMAGE ?=

# Not /opt/mqm, where it could replace another product's files unasked.
PREFIX ?= /opt/ferrymq

# Most tests spend much of their time waiting for other processes.
TEST_THREADS ?= $(shell expr 2 \* `nproc`)

# How long to fuzz each parser.
FUZZ_SECONDS ?= 300

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ferrymq
PYTHON_TOOLS := $(CACHE)/python/bin

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

# Naming the whole workspace gives every target the same features, so they share one build.
build: setup ## Build ferry, the MQI's libraries and their headers, in target/release
	cargo build --locked --release --workspace --bin ferry --bin ferry-headers --lib
	scripts/finish-mqi target/release

install: build ## Lay out bin, lib64 and inc under PREFIX
	scripts/install target/release "$(DESTDIR)$(PREFIX)"

dist: ## Make a tarball and a .deb that need no RocksDB, in target/dist
	@scripts/setup
	scripts/dist

test: ## Run every test
	@scripts/setup browser clients disks grpcurl ldap network
	RUST_TEST_THREADS=$(TEST_THREADS) cargo test --locked --workspace --no-fail-fast

network: ## As root: time recovery from network faults, and fail if it is too slow
	@scripts/setup network
	FERRY_TEST_TIMED=1 cargo test --locked --workspace --test network_faults

power: ## As root: cut the power 100 times under load, and audit what arrived
	@scripts/setup disks
	CI=true FERRY_TEST_CUTS=50 cargo test --locked --workspace --test durability power_loss -- --nocapture

soak: setup ## Simulate 100,000 networks through faults
	cargo build --locked --release --workspace --bin ferry-simulate
	target/release/ferry-simulate --seeds 100000

fuzz: setup ## Fuzz the MQSC, ini, rules-table and frame parsers
	scripts/fuzz $(FUZZ_SECONDS)

lint: ## Check formatting, and run the linters and mypy with warnings as errors
	@scripts/setup linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON_TOOLS)/ruff format --no-cache --check
	$(PYTHON_TOOLS)/ruff check --no-cache
	PYTHON=$(PYTHON_TOOLS)/python examples/python/make-stubs target/stubs
	$(PYTHON_TOOLS)/mypy
	$(CACHE)/biome/bin/biome ci --error-on-warnings

demo: setup ## Send messages between two queue managers, kill one, and audit the result
	cargo run --locked --bin ferry -- demo

bench: ## Measure FerryMQ, alone and beside NATS and RabbitMQ (BENCH=--help for options)
	@scripts/setup network peers
	cargo build --locked --release --workspace --bin ferry --bin ferry-bench
	FERRY_BIN=$${FERRY_BIN:-$(CURDIR)/target/release/ferry} target/release/ferry-bench $(BENCH)

containers: ## With Docker: build the image, and audit both compose files through faults
	docker build --file deploy/Dockerfile --tag ferrymq $(IMAGE) .
	deploy/compose/drill

validate: ## Check the systemd unit, the manifests and the alert rules with their own tools
	deploy/validate

setup: ## Only install what a build needs
	@scripts/setup
