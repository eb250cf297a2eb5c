//! The HTTP API, through a real client. Every reply is also held against the OpenAPI document.

mod approvals;
mod calls;
mod exec;
mod guards;
mod limits;
mod neurons;
mod openapi;
mod otlp;
pub mod process;
pub mod rig;
mod tools;
