# Each target first installs what is missing; see scripts/setup.

.PHONY: help build test network lint demo bench setup

# Options for the benchmark, as in: make bench BENCH="--only backlog"
BENCH ?=

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-8s %s\n", $$1, $$2 }' Makefile

# Naming the whole workspace gives every target the same features, so they share one build.
build: setup ## Build an optimised target/release/ferry
	cargo build --locked --release --workspace --bin ferry

test: ## Run every test
	@scripts/setup grpcurl ldap network
	cargo test --locked --workspace --no-fail-fast

network: ## As root: time recovery from network faults, and fail if it is too slow
	@scripts/setup network
	FERRY_TEST_TIMED=1 cargo test --locked --workspace --test network_faults

lint: ## Check formatting, and run clippy with warnings as errors
	@scripts/setup linters
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

demo: setup ## Send messages between two queue managers, kill one, and audit the result
	cargo run --locked --bin ferry -- demo

bench: build ## Measure throughput, latency, memory, restart and matching (BENCH=--help for options)
	cargo run --locked --release --bin ferry-bench -- $(BENCH)

setup: ## Only install what a build needs
	@scripts/setup
