//! The data root's CA, and the keys and certificates that it issues.
