//! Where the fields of the pinned CPython's basic objects lie.

// Fields of `PyObject`.
pub(super) const REFERENCES: u32 = 0;
pub(super) const TYPE: u32 = 4;

// Fields of `PyBytesObject`.
pub(super) const LENGTH: u32 = 8;
pub(super) const BYTES: i32 = 16;

// Fields of `PyASCIIObject`.
pub(super) const HASH: u32 = 12;
pub(super) const CHARACTERS: i32 = 20;
