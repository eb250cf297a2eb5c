//! Tests of the shared vocabulary.

mod bundles;
mod capabilities;
mod defaults;
mod json;
mod listing;
mod manifests;
mod schemas;
mod scripts;

const MINIMAL: &str = "name: sample\nversion: 1.0.0\npurpose: A sample.\ninput_schema: { type: object }\noutput_schema: {}\n";
