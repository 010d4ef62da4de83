//! Builds the shared libraries that `record` injects, for the launcher to embed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const LIBRARIES: [(&str, &str); 2] =
    [("wavetap-capi", "libwavetap"), ("wavetap-sim-kfd", "libwavetap_sim_kfd")];

fn main() {
    // For a packager who builds the libraries in a step of their own.
    println!("cargo::rerun-if-env-changed=WAVETAP_INJECTED");
    if env::var_os("WAVETAP_INJECTED").is_some() {
        return;
    }
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let (out, target, profile) =
        (PathBuf::from(variable("OUT_DIR")), variable("TARGET"), variable("PROFILE"));
    // A folder of its own avoids the outer build's lock. It lies beside the outer `build/`, so
    // that `cargo test` and `cargo clippy` share it.
    let nested = out.ancestors().nth(3).unwrap_or(&out).join("injected");

    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--target", &target, "--target-dir"]).arg(&nested);
    cargo.args(LIBRARIES.iter().flat_map(|(package, _)| ["--package", package]));
    cargo.args((profile == "release").then_some("--release"));
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_PROFILE_RELEASE_DEBUG", "false");
    for outer_only in ["RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"] {
        cargo.env_remove(outer_only);
    }
    assert!(cargo.status().expect("cargo starts").success(), "{cargo:?} failed");

    let built = nested.join(target).join(profile);
    println!("cargo::rustc-env=WAVETAP_INJECTED={}", built.display());
    println!("cargo::rerun-if-changed=../../Cargo.toml");
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    for (_, library) in LIBRARIES {
        watch_sources(&built.join(library).with_extension("d"));
    }
}

/// `list` is in Make's syntax: the product, a colon, and sources with their spaces escaped.
fn watch_sources(list: &Path) {
    let text = fs::read_to_string(list).expect("cargo lists each library's sources");
    let sources = text.split_once(": ").map_or("", |(_, sources)| sources).replace("\\ ", "\0");
    for source in sources.split_whitespace() {
        println!("cargo::rerun-if-changed={}", source.replace('\0', " "));
    }
}
