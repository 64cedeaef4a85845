fn main() {
    // The program embeds these folders, and Cargo would not notice a file added to one.
    println!("cargo::rerun-if-changed=features");
    println!("cargo::rerun-if-changed=fixtures");
    println!("cargo::rerun-if-changed=kind-configs");
}
