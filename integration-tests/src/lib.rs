//! Tests and the benchmark, on real processes.
