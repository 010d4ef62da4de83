//! Code that compilers and people wrote.

use std::fs;
use std::path::{Path, PathBuf};

use wavetap_codeobj::CodeObject;
use wavetap_isa::{Arch, Encoding};
use wavetap_testkit::needs;

use crate::judge::{self, Verdict};

#[needs(corpus)]
#[test]
fn the_code_of_the_captures_has_llvms_size_and_text() {
    let corpus = wavetap_testkit::corpus();
    let mut files = files(&corpus, ".out");
    // gfx1250 has an instruction set of its own, for which we have no tables.
    files.retain(|path| !path.to_string_lossy().contains("_gfx1250_"));
    let contents: Vec<_> = files.iter().map(|path| fs::read(path).unwrap()).collect();
    let objects = contents.iter().map(|bytes| CodeObject::parse(bytes).unwrap());
    judge_all(files.iter().map(|path| arch_of(path)).zip(objects));
}

/// ROCr carries its image kernels and trap handlers, built for every target up to gfx12.
#[test]
fn the_runtimes_own_kernels_have_llvms_size_and_text() {
    let rocm = wavetap_testkit::components::rocm();
    let library = fs::read(rocm.join("lib/libhsa-runtime64.so")).unwrap();
    let starts = (1..library.len()).filter(|&at| library[at..].starts_with(b"\x7fELF"));
    let objects = starts.filter_map(|at| CodeObject::parse(&library[at..]).ok());
    judge_all(objects.filter_map(|object| Some((Arch::from_name(object.target()?)?, object))));
}

fn judge_all<'a>(objects: impl Iterator<Item = (Arch, CodeObject<'a>)>) {
    let mut verdict = Verdict::default();
    for (arch, object) in objects {
        let mut llvm = judge::llvm(arch);
        for section in object.text() {
            let offsets = arch.instructions(section.bytes, 0).map(|(offset, _)| offset as usize);
            let codes: Vec<_> = offsets.map(|at| judge::code(&section.bytes[at..])).collect();
            verdict.compare(&mut llvm, arch, &codes);
        }
    }
    verdict.assert_no_differences();
    assert!(verdict.departures.is_empty(), "{:?}", verdict.departures);
    assert!(verdict.equal > 10_000);
}

/// LLVM refuses much of the `ops` kernels, which fill unused fields, but the hardware ran them.
#[needs(corpus)]
#[test]
fn instructions_that_hardware_ran_have_the_size_that_their_authors_gave() {
    let corpus = wavetap_testkit::corpus();
    for capture in ["captures/gfx1100/ops", "captures/gfx1200/ops"].map(|name| corpus.join(name)) {
        let path = &files(&capture, ".out")[0];
        let bytes = fs::read(path).unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        let section = &object.text()[0];
        let listing = fs::read_to_string(capture.join("expected/isa.tsv")).unwrap();
        assert!(listing.lines().count() > 900);
        for line in listing.lines() {
            let columns: Vec<_> = line.split('\t').collect();
            let offset = columns[1].parse::<u64>().unwrap() - section.vaddr;
            let ours = arch_of(path).decode(&section.bytes[offset as usize..]).unwrap();
            assert_ne!(ours.encoding(), Encoding::Data, "{line}");
            assert_eq!(ours.size().to_string(), columns[3], "{line}");
        }
    }
}

/// rocprofv3 puts the target in a code object's name.
fn arch_of(path: &Path) -> Arch {
    path.file_name().unwrap().to_str().unwrap().split('_').find_map(Arch::from_name).unwrap()
}

fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let found =
        paths.flat_map(|path| if path.is_dir() { files(&path, ending) } else { vec![path] });
    found.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
}
