//! Runs the sweep over AMD's libraries, and over code with planted faults.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use wavetap_codeobj::CodeObject;
use wavetap_testkit::{Finished, Running, count, debian, needs, workspace_root};

/// Hand-written assembly that has the SDWA forms of the FP8 conversions.
const FP8_KERNELS: &str =
    "rocblas/5/library/TensileLibrary_Type_F8H_HPA_Contraction_l_Alik_Bljk_Cijk_Dijk_gfx942.co";

fn sweep(path: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavetap-sweep"));
    command.arg(path);
    command
}

#[needs(rocm7)]
#[test]
fn nothing_in_amds_libraries_is_beyond_us() {
    let root = debian::root();
    let libraries = root.path("/usr/lib/x86_64-linux-gnu");
    let path = count(libraries.join(FP8_KERNELS), libraries);
    let finished = Running::start(&mut sweep(&path)).wait(Duration::from_secs(1800));
    finished.expect("the sweep ends within its deadline").expect(0);
}

/// Sweeps a folder with the demo's gfx942 kernel, whose code is replaced by `words`.
fn sweep_planted(words: &[u32]) -> Finished {
    let mut elf = fs::read(workspace_root().join("backends/sim/kernels/matmul.hsaco")).unwrap();
    let text = CodeObject::parse(&elf).unwrap().text()[0];
    let (start, size) = (text.offset as usize, text.bytes.len());
    let nops = std::iter::repeat(&0xbf80_0000);
    for (place, word) in elf[start..][..size].chunks_exact_mut(4).zip(words.iter().chain(nops)) {
        place.copy_from_slice(&word.to_le_bytes());
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("planted.hsaco"), elf).unwrap();
    fs::write(folder.path().join("notes.txt"), "no code").unwrap();
    wavetap_testkit::run(&mut sweep(folder.path()))
}

#[test]
fn each_kind_of_planted_fault_is_listed_and_fails_the_sweep() {
    sweep_planted(&[]).expect(0);
    let cases: [(&[u32], &str); 4] = [
        (&[0xbfff_0000], "we do not know .long, in 1 encodings"),
        // A source with a reserved code.
        (&[0xbe80_00d1], "we cannot print s_mov_b32"),
        (&[0xbe80_2e04], "we cannot follow s_cbranch_join"),
        (&[0xbf8d_0001, 0xbf8d_0000, 0xbf8d_0001], "we cannot execute s_sethalt, in 2 encodings"),
    ];
    for (words, finding) in cases {
        let report = sweep_planted(words).expect(1).stdout;
        assert!(report.contains(finding) && report.contains("planted.hsaco"), "{report}");
    }
}

#[test]
fn a_folder_without_code_and_a_damaged_bundle_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    let message = wavetap_testkit::run(&mut sweep(folder.path())).expect(2).stderr;
    assert!(message.contains("there is no code for gfx90a"), "{message}");

    fs::write(folder.path().join("cut.co"), "__CLANG_OFFLOAD_BUNDLE__").unwrap();
    let message = wavetap_testkit::run(&mut sweep(folder.path())).expect(2).stderr;
    assert!(message.contains("cut.co") && message.contains("damaged"), "{message}");
}
