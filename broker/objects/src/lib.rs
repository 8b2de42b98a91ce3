//! Object definitions, and the table that declares each attribute once.
