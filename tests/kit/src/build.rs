//! Builds test programs with clang, and the workspace's shared libraries with cargo.
//!
//! A source is a path from the root of the checkout, or an absolute one. Results are kept in the
//! target folder until the source, a header beside it or the command changes.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use crate::{LONG_DEADLINE, Running, components, debian, workspace_root};

/// A HIP program for `target`, such as `gfx942`. It can include `hipmin.h`.
pub fn hip(source: impl AsRef<Path>, target: &str) -> PathBuf {
    let mut flags = hip_flags(target);
    flags.extend(
        ["-fhip-new-launch-api", "-no-hip-rt", "-static-libgcc", "-lamdhip64"].map(String::from),
    );
    flags.extend(runtime_flags());
    clang(source.as_ref(), &flags)
}

/// The bare code object of a HIP source.
pub fn code_object(source: impl AsRef<Path>, target: &str) -> PathBuf {
    code_object_with(source, target, &[])
}

/// Like [`code_object`], with further flags such as `-gdwarf-4`.
pub fn code_object_with(source: impl AsRef<Path>, target: &str, more: &[&str]) -> PathBuf {
    let mut flags = hip_flags(target);
    flags.extend(more.iter().map(|&flag| flag.to_owned()));
    flags.extend(["--offload-device-only", "--no-gpu-bundle-output"].map(String::from));
    clang(source.as_ref(), &flags)
}

/// A C++ program that uses the HSA runtime, with further flags such as `-shared`.
pub fn hsa(source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
    let mut all = runtime_flags();
    all.extend(flags.iter().map(|&flag| flag.to_owned()));
    clang(source.as_ref(), &all)
}

/// A program that ROCm 7's `hipcc` builds for `target`, with the real headers and device libraries.
/// `flags` name its libraries, such as `-lrocblas`. It runs only inside the Debian root.
pub fn hipcc(source: impl AsRef<Path>, target: &str, flags: &[&str]) -> PathBuf {
    let mut all = vec![format!("--offload-arch={target}")];
    all.extend(flags.iter().map(|&flag| flag.to_owned()));
    compile(debian::root().command("hipcc"), source.as_ref(), &all)
}

/// A C++ program that uses the Debian root's libraries, which `flags` name. It runs only there.
pub fn debian_cpp(source: impl AsRef<Path>, flags: &[&str]) -> PathBuf {
    let flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
    compile(debian::root().command("g++"), source.as_ref(), &flags)
}

/// The simulated kernel driver.
pub fn driver() -> PathBuf {
    cargo("--package wavetap-sim-kfd", "libwavetap_sim_kfd.so")
}

/// A tool that starts a trace on every GPU before it interposes queues, then stops it. With
/// `EARLY_TOOL_ORDER=interposed` it interposes first.
pub fn early_tool() -> PathBuf {
    cargo("--package wavetap-sim-kfd --example early_tool", "examples/libearly_tool.so")
}

/// Runs `cargo build` with `arguments`, once for each process, in the profile of the running test.
/// `product` is a path within that profile's folder.
pub fn cargo(arguments: &str, product: &str) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let build = || {
        let folder = profile_folder();
        // What is linked inside the root needs its C library, and would no longer run outside.
        // `cargo xtask test-rocm7` therefore builds these products before it enters.
        if debian::is_inside() {
            return folder.join(product);
        }
        let mut command = Command::new(env!("CARGO"));
        command.current_dir(workspace_root()).args(["build", "--quiet"]).args(arguments.split(' '));
        command.args(folder.ends_with("release").then_some("--release"));
        let status = command.status().expect("cargo starts");
        assert!(status.success(), "{command:?} failed");
        folder.join(product)
    };
    built.entry(arguments.to_owned()).or_insert_with(build).clone()
}

/// `target/debug` or `target/release`.
fn profile_folder() -> PathBuf {
    let program = env::current_exe().expect("this program has a path");
    let folder = program.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    folder.expect("tests run in the target folder").to_owned()
}

fn hip_flags(target: &str) -> Vec<String> {
    let flags = ["-xhip", "-nogpuinc", "-nogpulib", &format!("--offload-arch={target}")];
    flags.map(String::from).into()
}

fn runtime_flags() -> Vec<String> {
    let prefix = components::rocm();
    let prefix = prefix.display();
    let mut flags = vec![format!("-isystem{prefix}/include/hsa")];
    if !debian::is_inside() {
        flags.push(format!("-isystem{prefix}/include"));
        flags.push(format!("-L{prefix}/lib"));
        flags.push(format!("-Wl,-rpath,{prefix}/lib"));
    }
    flags.extend(["-lhsa-runtime64", "-pthread"].map(String::from));
    flags
}

fn clang(source: &Path, flags: &[String]) -> PathBuf {
    let compiler = match debian::is_inside() {
        true => debian::clang(),
        false => components::llvm().join("bin/clang++"),
    };
    compile(Command::new(compiler), source, flags)
}

fn compile(mut compiler: Command, source: &Path, flags: &[String]) -> PathBuf {
    let (source, programs) =
        (workspace_root().join(source), workspace_root().join("tests/programs"));
    let mut hasher = DefaultHasher::new();
    (compiler.get_program(), flags, &source).hash(&mut hasher);
    let folders = source.parent().into_iter().chain([programs.as_path()]);
    for input in folders.flat_map(headers).chain([source.clone()]) {
        let text = fs::read(&input);
        text.unwrap_or_else(|error| panic!("{}: {error}", input.display())).hash(&mut hasher);
    }
    let folder = profile_folder().with_file_name(format!("programs/{:016x}", hasher.finish()));
    let product = folder.join(source.file_stem().expect("a source is a file"));
    // One at a time, so that tests that need the same program do not all build it.
    static BUILDING: Mutex<()> = Mutex::new(());
    let _building = (!product.exists()).then(|| BUILDING.lock());
    if !product.exists() {
        // Another process may be building the same, so the product appears by renaming.
        fs::create_dir_all(&folder).expect("the target folder is writable");
        let scratch = tempfile::tempdir_in(&folder).expect("the target folder is writable");
        let draft = scratch.path().join("draft");
        let (language, rest) = flags.split_at(flags.starts_with(&["-xhip".to_owned()]).into());
        compiler.args(["-std=c++17", "-O2", "-g", "-Wall", "-I"]).arg(programs);
        compiler.args(language).arg(&source).args(rest).arg("-o").arg(&draft);
        Running::start(&mut compiler).finish_within(LONG_DEADLINE).expect(0);
        fs::rename(draft, &product).expect("the target folder is writable");
    }
    product
}

fn headers(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut headers: Vec<_> = files.filter(|path| path.extension() == Some("h".as_ref())).collect();
    headers.sort();
    headers
}
