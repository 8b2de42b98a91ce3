//! The queue manager's state and rules, with no I/O, clock or randomness of its own.
