//! Tells Cargo of the directory that the console embeds, so that a new file in it counts too.

fn main() {
    println!("cargo::rerun-if-changed=assets");
}
