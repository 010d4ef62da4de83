//! A kernel's id follows its code, and nothing else.

use std::collections::BTreeSet;
use std::fs;

use wavetap_codeobj::{CodeObject, KernelId};

use crate::variant;

/// The id of the kernel `subject`, and the bytes of its code.
fn subject(elf: &[u8]) -> (KernelId, Vec<u8>) {
    let object = CodeObject::parse(elf).unwrap();
    let kernel = object.kernels().find(|kernel| kernel.name == "subject").unwrap();
    let text = object.text()[0];
    let code = &text.bytes[(kernel.vaddr - text.vaddr) as usize..][..kernel.size as usize];
    (object.kernel_id(kernel), code.to_vec())
}

#[test]
fn an_id_is_the_same_beside_other_kernels_and_with_or_without_symbols() {
    for target in ["gfx942", "gfx1100", "gfx1201"] {
        let alone = variant(target, "");
        let (id, code) = subject(&alone);

        let (moved_id, moved_code) = subject(&variant(target, "-DNEIGHBOURS"));
        assert_ne!(moved_code, code, "the linker should have changed the distances");
        assert_eq!(moved_id, id, "{target}");

        assert_eq!(subject(&variant(target, "-g")).0, id, "{target}");
        let stripped = variant(target, "-DNEIGHBOURS -Xoffload-linker --strip-all");
        let object = CodeObject::parse(&stripped).unwrap();
        assert_eq!(object.functions().len(), 2, "only the kernels should have symbols");
        assert_eq!(subject(&stripped).0, id, "{target}");
    }
}

#[test]
fn an_id_changes_with_the_code_its_callees_its_constants_and_its_descriptor() {
    let changes = ["", "-DFACTOR=7", "-DLEAF_FACTOR=7", "-DFIRST_WEIGHT=7", "-DTILE=4096"];
    let mut ids = BTreeSet::new();
    for flags in changes {
        let elf = variant("gfx942", flags);
        assert!(ids.insert(subject(&elf).0), "{flags} changed nothing");
    }
}

#[test]
fn ids_that_captures_have_stored_stay_valid() {
    let path = wavetap_testkit::workspace_root().join("backends/sim/kernels/matmul.hsaco");
    let elf = fs::read(path).unwrap();
    let object = CodeObject::parse(&elf).unwrap();
    let id = object.kernel_id(object.kernels().next().unwrap());
    assert_eq!(id.to_string(), "644d1412894031ae");
    assert_eq!(id.to_string().parse(), Ok(id));
}
