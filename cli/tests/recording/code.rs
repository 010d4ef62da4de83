//! What a capture holds of the program's code.

use std::fs;

use wavetap_codeobj::CodeObject;

use crate::life::SET_UP;
use crate::rig::{Rig, need};

#[test]
fn a_counted_dispatch_has_its_kernels_id_although_no_code_is_stored() {
    let rig = need!(Rig::hsa());
    let capture = rig
        .record(
            "--counters SQ_WAVES",
            &format!("{SET_UP} launch sync load kernels.co beta launch sync"),
        )
        .exits(0)
        .capture();
    assert!(capture.code.is_empty());

    let elf = fs::read(rig.path("kernels.co")).unwrap();
    let object = CodeObject::parse(&elf).unwrap();
    assert_eq!(capture.dispatches.len(), 2);
    for dispatch in capture.dispatches.values() {
        let kernel = object.kernels().find(|kernel| kernel.name == dispatch.kernel).unwrap();
        assert_eq!(dispatch.kernel_id, Some(object.kernel_id(kernel)));
    }
}
