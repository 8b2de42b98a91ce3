//! Clusters of real queue managers on loopback.

mod balancing;
mod failing;
mod gateways;
mod membership;
mod shop;
mod trust;
