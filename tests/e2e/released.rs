//! Data that a release wrote opens whole.
