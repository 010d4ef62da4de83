//! Code objects that clang builds, judged by LLVM's own tools.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use wavetap_codeobj::{CodeObject, Error, find_code_objects};
use wavetap_testkit::{build, components, run};

const SOURCE: &str = "tests/programs/reduce.hip";

pub fn llvm(tool: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let tool = components::llvm().join("bin").join(tool);
    run(Command::new(tool).args(arguments)).expect(0).stdout
}

fn name(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[test]
fn targets_kernels_and_wave_sizes_are_those_that_were_built() {
    let targets = "gfx900 gfx908 gfx90a gfx942 gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102 \
        gfx1103 gfx1150 gfx1151 gfx1201";
    for target in targets.split(' ') {
        let path = build::code_object(SOURCE, target);
        let elf = fs::read(&path).unwrap();
        let object = CodeObject::parse(&elf).unwrap();
        assert_eq!(object.target(), Some(target));

        let symbols = llvm("llvm-readelf", ["--syms", "--wide", name(&path)]);
        let notes = llvm("llvm-readelf", ["--notes", name(&path)]);
        let metadata = object.metadata();
        assert_eq!(object.kernels().count(), notes.matches(".symbol:").count());
        for kernel in object.kernels() {
            let line = format!("{:016x} {:>5} FUNC", kernel.vaddr, kernel.size);
            assert!(
                symbols.lines().any(|l| l.contains(&line) && l.ends_with(&kernel.name)),
                "{line}"
            );
            assert_eq!(object.function_at(kernel.end() - 1), Some(kernel));

            let described = metadata.iter().find(|entry| entry.name == kernel.name).unwrap();
            let is_rdna = target.len() == 7;
            assert_eq!(described.wavefront_size, Some(if is_rdna { 32 } else { 64 }));
            assert_eq!(kernel.descriptor.unwrap().is_wave32(), is_rdna);
            let lds = kernel.descriptor.unwrap().group_segment_fixed_size;
            assert!(notes.contains(&format!(".group_segment_fixed_size: {lds}\n")));
            assert_eq!(described.args[0].value_kind, "global_buffer");
        }
    }
}

#[test]
fn source_lines_and_inlined_frames_equal_the_symbolizers() {
    let path = build::code_object("tests/programs/integer.hip", "gfx942");
    let elf = fs::read(&path).unwrap();
    let object = CodeObject::parse(&elf).unwrap();
    let addresses: Vec<u64> =
        object.kernels().flat_map(|k| (k.vaddr..k.end()).step_by(28)).collect();
    let options = ["--output-style=GNU", "--functions=none", "--addresses", "--obj", name(&path)];
    let answers = llvm(
        "llvm-symbolizer",
        options.map(String::from).into_iter().chain(addresses.iter().map(u64::to_string)),
    );
    let answers: Vec<_> = answers.strip_prefix("0x").unwrap().split("\n0x").collect();
    assert_eq!(answers.len(), addresses.len());

    let (lines, mut inlined) = (object.source_lines(), 0);
    for (&vaddr, answer) in addresses.iter().zip(answers) {
        let frames: Vec<_> =
            answer.lines().skip(1).map(|l| l.split(" (").next().unwrap()).collect();
        assert_eq!(lines.at(vaddr).to_string(), frames.join(" -> "), "at {vaddr:#x}");
        inlined += u32::from(frames.len() > 1);
    }
    assert!(inlined > 10, "the program should inline functions");
}

#[test]
fn a_host_executable_and_its_bundle_hold_the_code_object() {
    let program = build::hip(SOURCE, "gfx90a");
    let program = fs::read(program).unwrap();
    let [found] = find_code_objects(&program).unwrap().try_into().unwrap();
    assert_eq!(found.target, Some("gfx90a"));
    assert!(CodeObject::parse(&found.elf).unwrap().kernels().count() > 0);
    assert_eq!(find_code_objects(&found.elf).unwrap(), std::slice::from_ref(&found));

    let start = program.windows(24).position(|bytes| bytes == b"__CLANG_OFFLOAD_BUNDLE__").unwrap();
    let end = found.elf.as_ptr_range().end.addr() - program.as_ptr().addr();
    let two = [&program[start..end], &[0; 100], &program[start..end]].concat();
    assert_eq!(find_code_objects(&two).unwrap(), [found.clone(), found]);
    assert!(matches!(find_code_objects(&two[..two.len() - 1]), Err(Error::Bundle { .. })));
}

/// A code object, and the compressed bundle that clang's bundler makes of it.
fn compressed() -> (Vec<u8>, Vec<u8>) {
    let (elf, bundle) =
        (build::code_object(SOURCE, "gfx90a"), tempfile::NamedTempFile::new().unwrap());
    let targets = "--targets=host-x86_64-unknown-linux,hipv4-amdgcn-amd-amdhsa--gfx90a";
    let files = ["--input=/dev/null", "--input", name(&elf), "--output", name(bundle.path())];
    llvm("clang-offload-bundler", ["--type=o", "--compress", targets].iter().chain(&files));
    (fs::read(elf).unwrap(), fs::read(bundle.path()).unwrap())
}

#[test]
fn a_compressed_bundle_of_any_version_holds_the_code_object() {
    let (elf, second) = compressed();
    assert_eq!(second[..6], *b"CCOB\x02\0");
    let (method, length, size, rest) =
        (&second[6..8], second.len(), &second[12..16], &second[16..]);
    let first = [b"CCOB\x01\0", method, size, rest].concat();
    let third = [b"CCOB\x03\0", method, &(length + 8).to_le_bytes(), size, &[0; 4], rest].concat();
    let all = [&first[..], &second, &[0; 100], &third, &first].concat();
    let found = find_code_objects(&all).unwrap();
    assert_eq!(found.len(), 4);
    assert!(found.iter().all(|found| found.elf == elf && found.target == Some("gfx90a")));
}

/// This clang packs with zstd, and one that was built without it with zlib.
#[test]
fn a_bundle_may_be_packed_with_zlib() {
    let program = build::hip(SOURCE, "gfx90a");
    let program = fs::read(program).unwrap();
    let start = program.windows(24).position(|bytes| bytes == b"__CLANG_OFFLOAD_BUNDLE__").unwrap();
    let size = ((program.len() - start) as u32).to_le_bytes();
    let mut packed = [&b"CCOB\x01\0\0\0"[..], &size, &[0; 8]].concat();
    let mut encoder = flate2::read::ZlibEncoder::new(&program[start..], Default::default());
    std::io::copy(&mut encoder, &mut packed).unwrap();
    assert_eq!(find_code_objects(&packed).unwrap(), find_code_objects(&program).unwrap());
}

#[test]
fn a_compressed_bundle_that_is_cut_or_claims_too_much_is_refused() {
    let (_, bundle) = compressed();
    for length in [5, 20, 30, bundle.len() - 1] {
        assert!(matches!(find_code_objects(&bundle[..length]), Err(Error::Bundle { offset: 0 })));
    }
    let claiming = |size: u64| {
        let length = (bundle.len() + 8).to_le_bytes();
        [b"CCOB\x03\0", &bundle[6..8], &length, &size.to_le_bytes(), &bundle[16..]].concat()
    };
    assert!(matches!(find_code_objects(&claiming(1 << 40)), Err(Error::TooLarge)));
    for size in [100, 1 << 31] {
        assert!(matches!(find_code_objects(&claiming(size)), Err(Error::Bundle { .. })));
    }
}

#[test]
fn embedded_source_goes_by_the_path_in_the_source_lines() {
    let folder = wavetap_testkit::workspace_root().join("backends/sim/kernels");
    let [elf, text] =
        ["matmul.hsaco", "matmul.hip"].map(|name| fs::read(folder.join(name)).unwrap());
    let object = CodeObject::parse(&elf).unwrap();
    let source = object.source_lines().at(object.functions()[0].vaddr);
    assert_eq!(object.embedded_sources()[&source.frames[0].path], text);
}

#[test]
fn a_program_without_gpu_code_is_refused() {
    let this_test = fs::read(std::env::current_exe().unwrap()).unwrap();
    assert!(matches!(CodeObject::parse(&this_test), Err(Error::NotAmdGpu { .. })));
    assert!(matches!(find_code_objects(&this_test), Err(Error::NoCode)));
}

#[test]
fn damage_to_any_byte_leaves_functions_inside_the_code() {
    let whole =
        fs::read(wavetap_testkit::workspace_root().join("backends/sim/kernels/matmul.hsaco"))
            .unwrap();
    let mut parsed = 0;
    for position in (0..whole.len()).step_by(wavetap_testkit::count(7, 1)) {
        let mut elf = whole.clone();
        elf[position] ^= 0x80;
        let Ok(object) = CodeObject::parse(&elf) else { continue };
        parsed += 1;
        object.metadata();
        for function in object.functions() {
            let holds = |text: &wavetap_codeobj::Text| {
                text.vaddr <= function.vaddr && function.end() <= text.end()
            };
            assert!(object.text().iter().any(holds), "damage at {position}");
            object.source_lines().at(function.vaddr);
        }
    }
    assert!(parsed > 100);
}
