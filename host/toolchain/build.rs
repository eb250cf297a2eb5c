//! Tells Cargo of the directories that the crate embeds, so that a new file in one counts too.

fn main() {
    for dir in [
        "../../wit",
        "../../guest-sdk/javascript",
        "../../guest-sdk/python",
        "../../guest-sdk/rust/src",
        "templates",
    ] {
        println!("cargo::rerun-if-changed={dir}");
    }
}
