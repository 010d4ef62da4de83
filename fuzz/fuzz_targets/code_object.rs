//! Any bytes as a code object, offload bundle or host executable. Seed it with
//! `backends/sim/kernels/matmul.hsaco`.

#![no_main]

use wavetap_codeobj::{CodeObject, demangle, find_code_objects};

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
    }
});
