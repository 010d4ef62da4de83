//! Any bytes as a code object, offload bundle or host executable. Seed it with
//! `backends/sim/kernels/matmul.hsaco`.

#![no_main]

use wavetap_codeobj::{CodeObject, Excerpt, demangle, find_code_objects};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    for found in find_code_objects(file).unwrap_or_default() {
        let object = CodeObject::parse(&found.elf).expect("it was parsed when it was found");
        let _ = (object.segments(), object.metadata(), object.embedded_sources());
        assert!(
            object.text().iter().map(|text| text.bytes.len()).sum::<usize>() <= found.elf.len()
        );
        assert!(object.functions().is_sorted_by(|a, b| a.end() <= b.vaddr));
        let lines = object.source_lines();
        for function in object.functions() {
            assert_eq!(object.function_at(function.vaddr), Some(function));
            object.kernel_id(function);
            let _ =
                (demangle(&function.name), lines.at(function.vaddr), lines.at(function.end() - 1));
        }
        excerpt_everything(&found.elf);
    }
});

/// Only a large file is cut, so this pads it first.
fn excerpt_everything(elf: &[u8]) {
    let padded = [elf, &[0; 256 << 10]].concat();
    let Ok(object) = CodeObject::parse(&padded) else { return };
    let starts: Vec<u64> = object.functions().iter().map(|function| function.vaddr).collect();
    for patch in Excerpt::default().add(&object, &starts) {
        assert!(patch.offset as usize + patch.bytes.len() <= padded.len());
    }
}
