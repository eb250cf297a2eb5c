//! Requests through every door.
