//! Every code object of the public captures.

use std::fs;
use std::path::{Path, PathBuf};

use wavetap_codeobj::CodeObject;
use wavetap_isa::{Arch, Encoding};

use crate::judge::{self, Verdict};

#[test]
fn real_code_has_llvms_size_and_text() {
    let Some(corpus) = wavetap_testkit::corpus() else { return };
    let mut verdict = Verdict::default();
    for path in files(&corpus, ".out") {
        let bytes = fs::read(&path).unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        let arch = arch_of(&path);
        let Some(mut llvm) = judge::llvm(arch) else { return };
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
#[test]
fn instructions_that_hardware_ran_have_the_size_that_their_authors_gave() {
    let Some(corpus) = wavetap_testkit::corpus() else { return };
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
