//! The release archive.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::decoder::DROPIN_NAME;
use crate::process::{cargo, output, run, target_folder};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SONAME: &str = "libwavetap.so.0";

/// The packages whose code is in the archive.
const SHIPPED: [&str; 4] =
    ["wavetap", "wavetap-capi-full", "wavetap-sim-kfd", "rocprof_trace_decoder"];

/// Builds the archive, and gives its path. `program` is a `wavetap` that is built already.
pub fn build(program: Option<PathBuf>) -> Result<PathBuf> {
    let target = target_folder();
    let release = |arguments: &str| {
        run(cargo(arguments).args(["--release", "--locked", "--target-dir"]).arg(&target))
    };
    let program = match program {
        Some(program) => std::path::absolute(program)?,
        None => release("build --package wavetap").map(|()| target.join("release/wavetap"))?,
    };
    release("build --package rocprof_trace_decoder --package wavetap-sim-kfd")?;
    release("rustc --package wavetap-capi-full --lib --crate-type cdylib,staticlib")?;

    let name = format!("wavetap-{VERSION}-{}-linux", std::env::consts::ARCH);
    let staging = tempfile::tempdir_in(&target)?;
    let tree = Tree(staging.path().join(&name));
    tree.add_programs(&program, &target.join("release"))?;
    tree.add_for_linking()?;
    tree.add_documents()?;

    let archive = target.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "-czf"]).arg(&archive);
    run(tar.arg("-C").arg(staging.path()).arg(name))?;
    Ok(archive)
}

/// The folder that becomes the archive. It is laid out as a prefix such as `/usr/local`.
struct Tree(PathBuf);

impl Tree {
    fn add_programs(&self, program: &Path, built: &Path) -> Result<()> {
        self.copy(program, "bin/wavetap")?;
        self.copy(built.join("libwavetap_full.so"), &format!("lib/{SONAME}"))?;
        self.copy(built.join("libwavetap_full.a"), "lib/libwavetap.a")?;
        symlink(SONAME, self.0.join("lib/libwavetap.so"))?;
        self.copy(built.join("libwavetap_sim_kfd.so"), "lib/wavetap/libwavetap_sim_kfd.so")?;
        // In a folder of its own, so that it replaces AMD's only for those who ask.
        self.copy(
            built.join("librocprof_trace_decoder.so"),
            &format!("lib/wavetap/{DROPIN_NAME}"),
        )?;

        let wavetap = || Command::new(program);
        for (shell, path) in [
            ("bash", "share/bash-completion/completions/wavetap"),
            ("zsh", "share/zsh/site-functions/_wavetap"),
            ("fish", "share/fish/vendor_completions.d/wavetap.fish"),
        ] {
            self.write(path, &output(wavetap().args(["completions", shell]))?)?;
        }
        run(wavetap().arg("man").arg(self.0.join("share/man/man1")))
    }

    fn add_for_linking(&self) -> Result<()> {
        self.copy("capi/include/wavetap.h", "include/wavetap.h")?;
        for (name, folder) in [
            ("wavetap.pc", "lib/pkgconfig"),
            ("wavetap-config.cmake", "lib/cmake/wavetap"),
            ("wavetap-config-version.cmake", "lib/cmake/wavetap"),
        ] {
            let template = fs::read_to_string(in_checkout(format!("capi/package/{name}.in")))?;
            self.write(&format!("{folder}/{name}"), &template.replace("@VERSION@", VERSION))?;
        }
        self.copy_folder("examples/c", "share/wavetap/example")?;
        self.copy("backends/sim/kernels/matmul.hsaco", "share/wavetap/example/matmul.hsaco")
    }

    fn add_documents(&self) -> Result<()> {
        self.copy_folder("docs", "share/doc/wavetap/docs")?;
        for entry in fs::read_dir(in_checkout("."))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".md") || name.starts_with("LICENSE") {
                self.copy(&name, &format!("share/doc/wavetap/{name}"))?;
            }
        }
        self.write("share/doc/wavetap/THIRD-PARTY-LICENSES", &third_party_licences()?)
    }

    fn place(&self, path: &str) -> Result<PathBuf> {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().context("a file has a folder")?)?;
        Ok(path)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.place(path)?, text)?)
    }

    fn copy(&self, from: impl AsRef<Path>, to: &str) -> Result<()> {
        let from = in_checkout(from);
        let copied = fs::copy(&from, self.place(to)?);
        copied.map(drop).with_context(|| format!("cannot copy {}", from.display()))
    }

    /// Only what git tracks, so that no build product of a developer's goes out.
    fn copy_folder(&self, from: &str, to: &str) -> Result<()> {
        let folder = in_checkout(from);
        let files = output(Command::new("git").args(["ls-files", "-z"]).current_dir(&folder))?;
        let copy = |file: &str| self.copy(folder.join(file), &format!("{to}/{file}"));
        files.split_terminator('\0').try_for_each(copy)
    }
}

fn in_checkout(path: impl AsRef<Path>) -> PathBuf {
    wavetap_testkit::workspace_root().join(path)
}

/// The licence files of each crate that is linked into what we ship.
fn third_party_licences() -> Result<String> {
    let mut tree = cargo("tree --locked --edges normal,no-proc-macro --prefix none");
    let tree = output(tree.args(SHIPPED.iter().flat_map(|package| ["--package", package])))?;
    let linked: BTreeSet<Vec<_>> =
        tree.lines().map(|row| row.split(' ').take(2).collect()).collect();

    let mut metadata = cargo("metadata --locked --format-version 1 --filter-platform host-tuple");
    let metadata: Value = serde_json::from_str(&output(&mut metadata)?)?;
    let mut text = String::new();
    for package in metadata["packages"].as_array().context("cargo lists no packages")? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let (name, version) = (field("name"), format!("v{}", field("version")));
        if package["source"].is_null() || !linked.contains(&vec![name, &version]) {
            continue;
        }
        text +=
            &format!("==== {name} {version} ({}) {}\n\n", field("license"), field("repository"));
        let files = fs::read_dir(Path::new(field("manifest_path")).with_file_name(""))?;
        for file in files.flatten().map(|entry| entry.path()).collect::<BTreeSet<_>>() {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            if ["LICEN", "COPYING", "NOTICE"].iter().any(|word| name.starts_with(word))
                && file.is_file()
            {
                text += &(String::from_utf8_lossy(&fs::read(file)?) + "\n");
            }
        }
    }
    if text.is_empty() {
        bail!("found the licence of no dependency");
    }
    Ok(text)
}
