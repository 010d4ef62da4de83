//! Has a C++ compiler compare our declarations with the headers, in `static_assert`s.

use std::fs;

use wavetap_testkit::{Finished, components, debian, needs, run};

use crate::{Request, drm, kfd, packaged};

pub struct Structure {
    pub c_type: &'static str,
    pub bytes: usize,
    pub fields: &'static [Field],
}

pub struct Field {
    pub c_path: &'static str,
    pub offset: usize,
    pub bytes: usize,
}

const LINUX_HEADERS: [&str; 3] = ["linux/kfd_ioctl.h", "linux/kfd_sysfs.h", "drm/amdgpu_drm.h"];
/// We declare only the start of this structure.
const LONGER_IN_C: &str = "struct drm_amdgpu_info_device";

/// C expressions that are true if the structure is laid out as the header has it.
fn layout_claims(structure: &Structure) -> Vec<String> {
    let Structure { c_type, bytes, fields } = structure;
    let relation = if *c_type == LONGER_IN_C { ">=" } else { "==" };
    let mut claims = vec![format!("sizeof({c_type}) {relation} {bytes}")];
    for Field { c_path, offset, bytes } in *fields {
        if !c_path.starts_with('_') {
            claims.push(format!("offsetof({c_type}, {c_path}) == {offset}"));
            claims.push(format!("sizeof((({c_type} *)0)->{c_path}) == {bytes}"));
        }
    }
    claims
}

fn packaged_layout_claims(c_type: &str) -> Vec<String> {
    layout_claims(packaged::STRUCTURES.iter().find(|it| it.c_type == c_type).unwrap())
}

fn compile(headers: &[&str], claims: &[String]) -> Finished {
    let mut source = String::from("#include <cstddef>\n");
    for header in headers {
        source += &format!("#include <{header}>\n");
    }
    for claim in claims {
        source += &format!("static_assert({claim});\n");
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("claims.cpp");
    fs::write(&file, source).unwrap();
    run(debian::root().command("g++").arg("-fsyntax-only").arg(file))
}

#[needs(rocm7)]
#[test]
fn kfd_abi_is_what_linuxs_headers_declare() {
    let mut claims = packaged_layout_claims("struct kfd_ioctl_pmc_settings");
    for structure in kfd::STRUCTURES.iter().chain(drm::STRUCTURES) {
        claims.extend(layout_claims(structure));
    }
    for (name, Request(code)) in kfd::REQUESTS.iter().chain(drm::REQUESTS) {
        claims.push(format!("{name} == {code}u"));
    }
    for (name, value) in kfd::CONSTANTS.iter().chain(drm::CONSTANTS) {
        // The headers write the top bit of a `__u32` as a negative `int`.
        claims.push(format!("(__u32)({name}) == {value}u"));
    }
    claims.push(format!("KFD_EC_MASK(EC_QUEUE_NEW) == {}", kfd::exception_mask(kfd::EC_QUEUE_NEW)));
    let compiled = compile(&LINUX_HEADERS, &claims);
    compiled.expect(0);
}

#[needs(rocm7)]
#[test]
fn kfd_abi_has_the_sample_description_of_libhsakmt() {
    let rocm = components::rocm();
    let header = rocm.join("include/hsakmt/hsakmttypes.h").display().to_string();
    let claims = packaged_layout_claims("HsaPcSamplingInfo");
    let compiled = compile(&[&header], &claims);
    compiled.expect(0);
}

#[needs(rocm7)]
#[test]
fn kfd_abi_with_a_misplaced_field_is_refused() {
    let swapped = Structure {
        c_type: "struct kfd_ioctl_get_version_args",
        bytes: 8,
        fields: &[Field { c_path: "minor_version", offset: 0, bytes: 4 }],
    };
    let compiled = compile(&LINUX_HEADERS, &layout_claims(&swapped));
    assert!(compiled.expect(1).stderr.contains("static assertion failed"));
}
