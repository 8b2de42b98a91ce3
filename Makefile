# Each target first installs what is missing; see scripts/setup.

.PHONY: help build install test network power soak fuzz lint demo bench setup

# Options for the benchmark, as in: make bench BENCH="--only backlog"
BENCH ?=

# Not /opt/mqm, where it could replace another product's files unasked.
PREFIX ?= /opt/ferrymq

# Most tests spend much of their time waiting for other processes.
TEST_THREADS ?= $(shell expr 2 \* `nproc`)

# How long to fuzz each parser.
FUZZ_SECONDS ?= 300

PYTHON_TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ferrymq/python/bin

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-8s %s\n", $$1, $$2 }' Makefile

# Naming the whole workspace gives every target the same features, so they share one build.
build: setup ## Build ferry, the MQI's libraries and their headers, in target/release
	cargo build --locked --release --workspace --bin ferry --bin ferry-headers --lib
	scripts/finish-mqi target/release

install: build ## Lay out bin, lib64 and inc under PREFIX
	scripts/install target/release "$(DESTDIR)$(PREFIX)"

test: ## Run every test
	@scripts/setup clients disks grpcurl ldap network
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

lint: ## Check formatting, and run clippy and ruff with warnings as errors
	@scripts/setup linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(PYTHON_TOOLS)/ruff format --no-cache --check
	$(PYTHON_TOOLS)/ruff check --no-cache

demo: setup ## Send messages between two queue managers, kill one, and audit the result
	cargo run --locked --bin ferry -- demo

bench: build ## Measure throughput, latency, memory, restart and matching (BENCH=--help for options)
	cargo run --locked --release --bin ferry-bench -- $(BENCH)

setup: ## Only install what a build needs
	@scripts/setup
