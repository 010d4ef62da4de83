//! A tiny file that claims a huge part allocates nothing, and a long run needs no more than a short.

use std::fs;
use std::process::Command;

use wavetap_capture::{Counts, Dispatch, Outcome, Run, Trace, Transition, Writer};
use wavetap_testkit::{Finished, run};

use crate::Desk;

const HUGE: u64 = 1 << 40;

/// Runs `wavetap` with 16 MiB of heap. A failed allocation would abort it.
#[track_caller]
pub fn capped(desk: &Desk, line: &str) -> Finished {
    let mut shell = Command::new("sh");
    shell.current_dir(desk.path("")).args(["-c", r#"ulimit -d 16384 && exec "$@""#, "sh"]);
    let finished = run(shell
        .arg(env!("CARGO_BIN_EXE_wavetap"))
        .args(line.split(' '))
        .args(["--threads", "1"]));
    assert!([0, 2, 3].contains(&finished.status), "{finished:?}");
    finished
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> usize {
    bytes[at..at + N].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

#[test]
fn a_chunk_of_a_capture_may_claim_any_length() {
    let desk = Desk::new();
    desk.run("demo", 0);
    let head = fs::read(desk.path("demo.wavetap")).unwrap()[..12].to_vec();
    for kind in [b"RUN ", b"DATA", b"INDX"] {
        let header = [&b"\xffWTc"[..], kind, &HUGE.to_le_bytes(), &[0; 4]].concat();
        let checksum = crc32fast::hash(&[&12u64.to_le_bytes()[..], &header].concat());
        fs::write(
            desk.path("huge.wavetap"),
            [&head[..], &header, &checksum.to_le_bytes(), b"{}"].concat(),
        )
        .unwrap();
        assert!(capped(&desk, "report huge.wavetap").stderr.contains("ends early"));
    }
}

#[test]
fn a_section_of_a_code_object_may_claim_any_size_packed_or_not() {
    const COMPRESSED: u8 = 0x08;
    let desk = Desk::new();
    desk.run("demo", 0);
    desk.run("export demo.wavetap --to att -o att", 0);
    let files = fs::read_dir(desk.path("att")).unwrap().map(|file| file.unwrap().path());
    let path = files.into_iter().find(|file| file.extension() == Some("out".as_ref())).unwrap();
    let elf = fs::read(&path).unwrap();
    let mut refusals = 0;
    for section in (1..number::<2>(&elf, 60)).map(|index| number::<8>(&elf, 40) + 64 * index) {
        let (mut large, mut packed) = (elf.clone(), elf.clone());
        large[section + 32..][..8].copy_from_slice(&HUGE.to_le_bytes());
        packed[section + 9] |= COMPRESSED;
        let zlib_of_huge = [1u64, HUGE, 1].map(u64::to_le_bytes).concat();
        packed[number::<8>(&elf, section + 24)..][..24].copy_from_slice(&zlib_of_huge);
        for claim in [large, packed] {
            fs::write(&path, claim).unwrap();
            refusals += u32::from(capped(&desk, "report att").status != 0);
        }
    }
    assert!(refusals > 0);
}

#[test]
fn a_chunk_of_an_rgp_file_may_claim_any_size() {
    const FILE_HEADER: usize = 56;
    let desk = Desk::new();
    desk.run("demo", 0);
    desk.run("export demo.wavetap --to rgp -o demo.rgp", 0);
    let file = fs::read(desk.path("demo.rgp")).unwrap();
    let next = |&chunk: &usize| {
        Some(chunk + number::<4>(&file, chunk + 8)).filter(|&next| next < file.len())
    };
    let mut refusals = 0;
    // The chunk's own size, and the counts and sizes that follow its header.
    for field in std::iter::successors(Some(FILE_HEADER), next)
        .flat_map(|chunk| [8, 16, 20, 28].map(|at| chunk + at))
    {
        let mut claim = file.clone();
        claim[field..][..4].copy_from_slice(&i32::MAX.to_le_bytes());
        fs::write(desk.path("huge.rgp"), claim).unwrap();
        refusals += u32::from(capped(&desk, "report huge.rgp").status != 0);
    }
    assert!(refusals > 0);
}

#[test]
fn the_records_of_a_long_run_are_never_all_in_memory() {
    let desk = Desk::new();
    // The names alone come to more than the cap, in the dispatches as in the log.
    let (dispatches, kernel) = (wavetap_testkit::count(5_000, 50_000) as u64, "k".repeat(3_500));
    let file = std::io::BufWriter::new(fs::File::create(desk.path("long")).unwrap());
    let mut writer = Writer::new(file, &Run::default()).unwrap();
    for id in 1..=dispatches {
        writer.dispatch(&Dispatch { id, kernel: kernel.clone(), ..Dispatch::default() }).unwrap();
        writer.trace(&Trace::<&[u8]> { id, dispatch: Some(id), ..Trace::default() }).unwrap();
        let values = vec![("SQ_WAVES".into(), id)];
        writer.counts(&Counts { dispatch: Some(id), values, ..Counts::default() }).unwrap();
        let (machine, from, event) = (kernel.clone(), "Idle".into(), "Start".into());
        let outcome = Outcome::To("Starting".into());
        writer
            .transitions(&[Transition { sequence: id, machine, from, event, outcome }], 0)
            .unwrap();
    }
    writer.finish().unwrap();

    let counted = capped(&desk, "report long --view counters --format json").stdout;
    let counted: serde_json::Value = serde_json::from_str(&counted).unwrap();
    assert_eq!(counted["counters"].as_array().unwrap().len() as u64, dispatches);
    assert_eq!(counted["kernels"][0]["counters"][0]["total"], dispatches * (dispatches + 1) / 2);
    let rest = format!("and {} more", dispatches - 20);
    assert!(capped(&desk, "report long").stdout.contains(&rest));
}
