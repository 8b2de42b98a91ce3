//! A running queue manager: the engine joined to its store, channels and services.
