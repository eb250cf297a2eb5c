//! Files through WASI.
