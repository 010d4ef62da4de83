//! Our facts about the hardware, against LLVM's.

use std::fs;
use std::process::Command;

use wavetap_analysis::{Analyzer, Kernel, Location, Occupancy, Options};
use wavetap_capture::Bytes;
use wavetap_decode::Generation;
use wavetap_testkit::{components, run};

/// Compiles `source` to assembly and to a code object, and gives the first with the second's kernels.
fn compile(source: &str, target: &str, flags: &[&str]) -> (String, Vec<Kernel>) {
    let (clang, folder) = (components::llvm().join("bin/clang++"), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("kernels.hip"), source).unwrap();
    let build = |more: &[&str]| {
        let mut command = Command::new(&clang);
        command.current_dir(&folder).args([
            "-O2",
            "-nogpuinc",
            "-nogpulib",
            "--offload-device-only",
        ]);
        command.args([
            "--no-gpu-bundle-output",
            "kernels.hip",
            &format!("--offload-arch={target}"),
        ]);
        run(command.args(flags).args(more)).expect(0).stdout
    };
    let assembly = build(&["-S", "-o", "-"]);
    build(&["-o", "kernels.hsaco"]);

    let elf = Bytes::from(fs::read(folder.path().join("kernels.hsaco")).unwrap());
    let images = Analyzer::new(Options::default()).add_code(&elf).unwrap();
    let named = images[0].functions().iter().filter(|function| function.descriptor.is_some());
    let kernels = named.map(|function| {
        Kernel::holding(&Location { image: images[0].clone(), vaddr: function.vaddr }, None)
    });
    (assembly, kernels.collect())
}

#[test]
fn occupancy_is_what_the_compiler_reports() {
    let needs =
        [(3, 4), (40, 4), (70, 4), (100, 4), (130, 4), (200, 4), (255, 4), (3, 16384), (3, 32768)];
    let kernel = |(index, (last_vgpr, lds_bytes)): (usize, &(u32, u32))| {
        format!(
            r#"extern "C" __attribute__((global, amdgpu_flat_work_group_size(256, 256))) void k{index}() {{
                __attribute__((shared)) char lds[{lds_bytes}];
                asm volatile("; %0" :: "v"(lds) : "v{last_vgpr}");
            }}"#
        )
    };
    let source: String = needs.iter().enumerate().map(kernel).collect();
    let wave64 = &["-mwavefrontsize64"][..];
    let targets = [
        ("gfx900", &[][..]),
        ("gfx942", &[]),
        ("gfx1030", &[]),
        ("gfx1100", &[]),
        ("gfx1100", wave64),
        ("gfx1201", &[]),
    ];
    for (target, flags) in targets {
        let (assembly, kernels) = compile(&source, target, flags);
        let theirs =
            assembly.lines().filter_map(|line| line.strip_prefix("; Occupancy: ")?.parse().ok());
        let ours = kernels.iter().map(|kernel| Occupancy::of(kernel, None).unwrap().waves_per_simd);
        assert_eq!(ours.collect::<Vec<_>>(), theirs.collect::<Vec<f64>>(), "{target} {flags:?}");
        assert_eq!(kernels.len(), needs.len());
    }
}

#[test]
fn matrix_instructions_take_as_long_as_the_scheduler_expects() {
    let gfx90a = [
        "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[0:15]",
        "v_mfma_f32_16x16x16bf16_1k a[0:3], v[0:1], v[2:3], a[0:3]",
        "v_mfma_f32_4x4x4f16 a[0:3], v[0:1], v[2:3], a[0:3]",
        "v_mfma_f32_32x32x2f32 a[0:15], v0, v1, a[0:15]",
        "v_mfma_i32_16x16x16i8 a[0:3], v0, v1, a[0:3]",
        "v_mfma_f64_16x16x4f64 a[0:7], v[0:1], v[2:3], a[0:7]",
        "v_mfma_f64_4x4x4f64 a[0:1], v[0:1], v[2:3], a[0:1]",
    ];
    let gfx942 = [
        "v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[2:3], a[0:15]",
        "v_mfma_f32_16x16x16_bf16 a[0:3], v[0:1], v[2:3], a[0:3]",
        "v_mfma_f32_32x32x4_2b_f16 a[0:31], v[0:1], v[2:3], a[0:31]",
        "v_mfma_f32_16x16x4_f32 a[0:3], v0, v1, a[0:3]",
        "v_mfma_f32_16x16x1_4b_f32 a[0:15], v0, v1, a[0:15]",
        "v_mfma_f32_16x16x8_xf32 a[0:3], v[0:1], v[2:3], a[0:3]",
        "v_mfma_f32_32x32x16_fp8_bf8 a[0:15], v[0:1], v[2:3], a[0:15]",
        "v_mfma_i32_16x16x32_i8 a[0:3], v[0:1], v[2:3], a[0:3]",
        "v_mfma_f64_16x16x4_f64 a[0:7], v[0:1], v[2:3], a[0:7]",
        "v_mfma_f64_4x4x4_4b_f64 a[0:1], v[0:1], v[2:3], a[0:1]",
    ];
    for (target, code) in [("gfx90a", &gfx90a[..]), ("gfx942", &gfx942)] {
        let source =
            format!("__attribute__((global)) void k() {{ asm volatile({:?}); }}", code.join("\n"));
        let (_, kernels) = compile(&source, target, &[]);
        let Location { image, vaddr } = kernels[0].start.as_ref().unwrap();
        let ops = image.ops(*vaddr..image.end());
        let ours: Vec<_> = ops.filter_map(|op| op.matrix_cycles(image, Generation::Gfx9)).collect();

        let listing = tempfile::NamedTempFile::new().unwrap();
        fs::write(&listing, code.join("\n")).unwrap();
        let mut mca = Command::new(components::llvm().join("bin/llvm-mca"));
        mca.args(["-mtriple=amdgcn", "-resource-pressure=false", &format!("-mcpu={target}")]);
        let table = run(mca.arg(listing.path())).expect(0).stdout;
        // Its third column is the issue interval, in passes of four cycles.
        let rows = table.lines().filter(|line| line.contains("v_mfma"));
        let passes =
            rows.map(|row| row.split_whitespace().nth(2).unwrap().parse::<f32>().unwrap() as u32);
        assert_eq!(ours, passes.map(|passes| passes * 4).collect::<Vec<_>>(), "{target}");
        assert_eq!(ours.len(), code.len());
    }
}

#[test]
fn scratch_is_told_from_other_buffers_on_every_generation() {
    let source = include_str!("planted.hip");
    for target in ["gfx90a", "gfx942", "gfx1030", "gfx1100"] {
        let (_, kernels) = compile(source, target, &["-std=c++17"]);
        for (name, has_scratch) in [("indexed_array", true), ("slow_load", false)] {
            let kernel = kernels.iter().find(|kernel| kernel.symbol == name).unwrap();
            let Location { image, vaddr } = kernel.start.as_ref().unwrap();
            let ops = image.ops(*vaddr..kernel.function().unwrap().end());
            let mut locations = ops.map(|op| Location { image: image.clone(), vaddr: op.vaddr });
            assert_eq!(locations.any(|it| it.is_scratch()), has_scratch, "{name} on {target}");
        }
    }
}
