//! The storage traits on PostgreSQL, for several machines that act as one host.
