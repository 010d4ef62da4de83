//! The demo's kernel, whose code object is committed.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use wavetap_sim_wave::{Arch, Memory};
use wavetap_testkit::{components, workspace_root};

use crate::device::{Device, Shape};
use crate::hip::succeed;

fn folder() -> PathBuf {
    workspace_root().join("backends/sim/kernels")
}

#[test]
fn the_committed_code_object_is_what_clang_makes_of_its_source() {
    let llvm = components::llvm();
    let built =
        tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap().into_temp_path();
    // Nothing of this machine goes in: no folder, no hash of a path, no linker's version.
    let flags = "-x hip --offload-arch=gfx942 -nogpuinc -nogpulib --offload-device-only \
        --no-gpu-bundle-output -O2 -g -gembed-source -fdebug-compilation-dir=. -fuse-cuid=none \
        -fno-ident matmul.hip -o";
    let tool = |name| Command::new(llvm.join("bin").join(name));
    succeed(tool("clang++").args(flags.split(' ')).arg(&built).current_dir(folder()));
    succeed(tool("llvm-objcopy").arg("--remove-section=.comment").arg(&built));

    let (built, committed) = (fs::read(built).unwrap(), folder().join("matmul.hsaco"));
    if std::env::var_os("WAVETAP_UPDATE").is_some() {
        fs::write(&committed, &built).unwrap();
    }
    assert!(fs::read(committed).unwrap() == built, "run this test with WAVETAP_UPDATE=1");
}

#[test]
fn it_multiplies_matrices_that_do_not_fill_their_tiles() {
    const N: usize = 37;
    let mut device = Device::new(Arch::Gfx942, &fs::read(folder().join("matmul.hsaco")).unwrap());
    let matrix = |period| (0..N * N).map(|i| (i % period) as f32 - 3.0).collect::<Vec<_>>();
    let (a, b) = (matrix(7), matrix(11));
    let encode =
        |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let [at_a, at_b, at_c] = [&a, &b, &a].map(|values| device.memory.place(&encode(values)));

    let shape = Shape { workgroups: [3, 3, 1], workgroup_size: [16, 16, 1], dynamic_lds: 0 };
    let arguments = [at_a, at_b, at_c, N as u64].map(u64::to_le_bytes);
    let launch = device.prepare("matmul", shape, &arguments.each_ref().map(|bytes| &bytes[..]));
    device.run(&launch).unwrap();

    let element = |i: usize| (0..N).fold(0.0, |sum, k| sum + a[i / N * N + k] * b[k * N + i % N]);
    let mut c = vec![0; 4 * N * N];
    device.memory.read(at_c, &mut c).unwrap();
    assert!(c == encode(&(0..N * N).map(element).collect::<Vec<_>>()));
}
