//! Code that is stored as patches.

use wavetap_capture::{BlobError, Capture, CodeObject, Run, StoredElf, Unload, Writer};
use wavetap_codeobj::Patch;

fn patch(offset: u64, bytes: &[u8]) -> Patch<'_> {
    Patch { offset, bytes: bytes.into() }
}

fn read_first_code(file: &[u8]) -> Result<Vec<u8>, BlobError> {
    Ok(Capture::from_bytes(file.to_vec()).unwrap().code[&1].contents.read()?.to_vec())
}

/// A capture with one load of a file of `len` bytes, to which each patch is added in turn.
fn capture_of(len: usize, patches: &[Patch]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), &Run::default()).unwrap();
    let mut elf = StoredElf::zeros(len);
    for patch in patches.chunks(1) {
        elf = writer.extend_elf(elf, patch).unwrap();
        writer.load(&CodeObject { id: 1, ..CodeObject::default() }, elf).unwrap();
        if patch == &patches[..1] {
            writer.unload(&Unload { code_object: 1 }).unwrap();
        }
    }
    writer.finish().unwrap()
}

#[test]
fn later_patches_cover_earlier_ones_and_every_prefix_has_a_whole_file() {
    let file = capture_of(8, &[patch(1, b"abc"), patch(3, b"XY")]);
    assert_eq!(read_first_code(&file).unwrap(), b"\0abXY\0\0\0");
    assert!(Capture::from_bytes(file.clone()).unwrap().code[&1].unloaded);

    let mut seen = Vec::new();
    for length in 12..file.len() {
        let capture = Capture::from_bytes(file[..length].to_vec()).unwrap();
        seen.extend(capture.code.get(&1).map(|code| code.contents.read().unwrap().to_vec()));
    }
    seen.dedup();
    assert_eq!(seen, [b"\0abc\0\0\0\0", b"\0abXY\0\0\0"]);
}

#[test]
fn a_file_past_the_limit_and_a_patch_past_its_file_are_refused() {
    let huge = read_first_code(&capture_of(1 << 40, &[patch(0, b"a")]));
    assert!(matches!(huge, Err(BlobError::TooLarge { .. })));
    for offset in [7, u64::MAX] {
        let outside = read_first_code(&capture_of(8, &[patch(offset, b"ab")]));
        assert!(matches!(outside, Err(BlobError::Damaged { .. })));
    }
}
