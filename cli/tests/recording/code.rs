//! What a capture holds of the program's code.

use std::fs;

use wavetap_capture::Capture;
use wavetap_codeobj::CodeObject;
use wavetap_testkit::{build, count, debian, needs, run};

use crate::life::SET_UP;
use crate::rig::{Rig, WAVETAP};

#[test]
fn a_counted_dispatch_has_its_kernels_id_although_no_code_is_stored() {
    let rig = Rig::hsa();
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

fn library() -> Rig {
    Rig::new(build::hip("tests/programs/scenarios/library.hip", "gfx942"))
}

/// For each stored load of the program's own code object, the functions that the capture has.
fn stored_functions(capture: &Capture) -> Vec<Vec<String>> {
    let mut loads = Vec::new();
    for code in capture.code.values().filter(|code| code.object.uri.contains("library")) {
        let elf = code.contents.read().unwrap();
        let object = CodeObject::parse(&elf).unwrap();
        let mut names: Vec<_> = object.functions().iter().map(|it| it.name.clone()).collect();
        names.sort();
        loads.push(names);
    }
    loads
}

#[test]
fn a_trace_stores_what_its_waves_ran_and_nothing_else() {
    let rig = library();
    for options in ["", "--from-start"] {
        let recorded = rig.record(options, "").ran_clean();
        assert_eq!(
            stored_functions(&recorded.capture()),
            [["by_name", "by_pointer", "direct", "indirect"]]
        );
        assert!(recorded.decoded("unresolved").iter().all(|&unresolved| unresolved == 0));
    }
    let listing = rig.report("capture.wavetap --view instructions").to_string();
    assert!(listing.contains("s_nop 7") && listing.contains("library.hip:"), "{listing}");

    let recorded = rig.record("--kernel ^direct", "").ran_clean();
    assert_eq!(stored_functions(&recorded.capture()), [["by_name", "direct"]]);
}

#[test]
fn a_trace_without_instructions_stores_no_debug_information() {
    let rig = library();
    let capture = rig.record("--kernel indirect --waves-only", "").exits(0).capture();
    assert_eq!(stored_functions(&capture), [["indirect"]]);
    let elf = capture.code.values().next().unwrap().contents.read().unwrap();
    let object = CodeObject::parse(&elf).unwrap();
    assert_eq!(object.source_lines().at(object.functions()[0].vaddr).frames, []);
}

#[test]
fn a_kernel_is_one_kernel_in_two_different_excerpts() {
    let rig = library();
    rig.record("-o both.wavetap", "").exits(0);
    rig.record("-o one.wavetap --kernel ^direct", "").exits(0);
    let report = rig.report("both.wavetap one.wavetap --kernel ^direct");
    assert_eq!(report["kernels"].as_array().unwrap().len(), 1);
    assert_eq!(report["kernels"][0]["traces"], 2);
}

#[test]
fn loads_on_several_gpus_share_one_file() {
    let rig = library();
    let code_chunks = |gpus: usize| {
        let capture = rig.record(&format!("--sim-gpus {gpus}"), "").ran_clean().capture();
        assert_eq!(
            stored_functions(&capture),
            vec![["by_name", "by_pointer", "direct", "indirect"]; gpus]
        );
        let file = fs::read(rig.path("capture.wavetap")).unwrap();
        let engines: usize = capture.traces.iter().map(|trace| trace.engines.len()).sum();
        file.windows(8).filter(|header| header == b"\xffWTcDATA").count() - engines
    };
    assert_eq!(code_chunks(3), code_chunks(1));
}

#[test]
fn the_code_of_a_kernel_that_was_seen_to_end_outlives_a_kill() {
    let rig = library().with("KILLED", 1);
    let recorded = rig.record("", "");
    assert_eq!(recorded.decoded("unresolved"), [0, 0]);
    assert!(recorded.decoded("instructions").iter().all(|&instructions| instructions > 0));
}

#[test]
fn samples_store_the_functions_that_they_were_taken_in() {
    let rig = library();
    let capture = rig.record("--samples --sample-interval 1us", "").exits(0).capture();
    let functions = stored_functions(&capture).concat();
    assert!(functions.iter().all(|name| !name.starts_with("never")), "{functions:?}");
    let profile = rig.report("capture.wavetap --view samples").to_string();
    assert!(profile.contains("by_pointer") && profile.contains("s_nop 7"), "{profile}");
}

#[test]
fn a_fault_in_a_called_function_has_its_line_and_its_caller() {
    let rig = library();
    rig.record("--kernel none", "fault");
    let site = &rig.report("capture.wavetap --view fault")["processes"][0]["sites"][0];
    assert!(site["source"].as_str().unwrap().contains("library.hip:"), "{site}");
    assert_eq!(site["callers"].as_array().unwrap().len(), 1, "{site}");
}

#[test]
fn exports_of_an_excerpt_read_back_as_the_capture() {
    let rig = library();
    let recorded = rig.record("--kernel indirect", "").ran_clean();
    for format in ["att", "viewer", "rgp"] {
        let output = format!("exported.{}", format.replace("att", "folder"));
        run(&mut rig.wavetap(&format!("export capture.wavetap --to {format} -o {output}")))
            .expect(0);
        let trace = &rig.report(&output)["traces"][0];
        assert_eq!(trace["instructions"], recorded.instructions(), "{format}");
        assert_eq!(trace["unresolved"], 0, "{format}");
    }
}

#[needs(rocm7)]
#[test]
fn fifteen_small_gemms_of_rocblas_take_under_five_megabytes() {
    let root = debian::root();
    let program = build::hipcc("tests/programs/scenarios/gemms.cpp", "gfx942", &["-lrocblas"]);
    let (rig, gemms) = (Rig::new(program), count(1, 15));
    let mut command = root.command(WAVETAP);
    command.current_dir(&rig.folder).args(["record", "--sim", "--target-cu=0", "--"]);
    let recorded = rig.finish(command.arg(&rig.program).arg(gemms.to_string())).exits(0);
    assert!(recorded.instructions() > 0 && recorded.report()["status"] == "complete");
    let bytes = fs::metadata(rig.path("capture.wavetap")).unwrap().len();
    assert!(bytes <= 5_000_000 * gemms / 15, "{bytes} bytes");
}
