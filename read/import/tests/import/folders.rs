//! Folders as rocprofv3 leaves them, and as people pass them on.

use std::fs;

use tempfile::TempDir;
use wavetap_capture::Capture;
use wavetap_import::{ImportError, open_input, read_listing};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

/// Each trace's dispatch, GPU and engines.
fn traces(capture: &Capture) -> Vec<(u64, u32, Vec<u32>)> {
    let traces = capture.traces.iter();
    traces
        .map(|t| (t.dispatch.unwrap(), t.gpu, t.engines.iter().map(|e| e.index).collect()))
        .collect()
}

#[test]
fn files_are_sorted_into_processes_dispatches_and_engines() {
    let root = folder(&[
        ("host/my_run_77_shader_engine_10_3.att", ""),
        ("host/my_run_77_shader_engine_2_3.att", ""),
        ("host/my_run_88_shader_engine_0_12.att", ""),
        ("host/my_run_gfx942_code_object_id_4.out", ""),
        ("host/._my_run_77_shader_engine_1_3.att", ""),
        ("host/500_77_shader_engine_0_3.att", ""),
        ("host/500_gfx90a_code_object_id_9.out", ""),
        ("host/notes.txt", ""),
        ("ui_output_agent_77_dispatch_3/filenames.json", r#"{"gfxip": 9}"#),
        ("ui_output_agent_77_dispatch_3/code.json", r#"{"code": null}"#),
    ]);
    let [numbered, named] = &open_input(root.path()).unwrap()[..] else { panic!("two processes") };
    assert_eq!((numbered.run.pid, traces(numbered)), (500, vec![(3, 77, vec![0])]));
    assert_eq!(traces(named), [(3, 77, vec![2, 10]), (12, 88, vec![0])]);
    assert!(named.code.keys().eq(&[4]));
    assert_eq!(named.gpus[&88].target, "gfx942");

    let one = open_input(&root.path().join("host/my_run_77_shader_engine_2_3.att")).unwrap();
    assert_eq!((traces(&one[0]), one[0].code.len()), (vec![(3, 77, vec![2])], 1));
}

#[test]
fn a_manifest_saved_by_an_editor_gives_names_and_load_addresses() {
    let manifest = "\u{feff}{\r\n \"code_objects\": [{\"id\": 4, \"load_delta\": 8192}],\r\n \
                    \"dispatches\": [{\"id\": 3, \"kernel\": \"add\"}]}\r\n";
    let root = folder(&[
        ("1_1_shader_engine_0_3.att", ""),
        ("1_gfx942_code_object_id_4.out", ""),
        ("capture.json", manifest),
    ]);
    let capture = &open_input(root.path()).unwrap()[0];
    assert_eq!(capture.code[&4].object.load_delta, Some(8192));
    assert_eq!(capture.dispatches[&3].kernel, "add");
}

#[test]
fn an_address_in_a_manifest_may_be_typed_in_any_exact_way() {
    let load_delta = |typed: &str| {
        let manifest = format!(r#"{{"code_objects": [{{"id": "4", "load_delta": {typed}}}]}}"#);
        let root = folder(&[
            ("1_1_shader_engine_0_3.att", ""),
            ("1_gfx942_code_object_id_4.out", ""),
            ("capture.json", &manifest),
        ]);
        open_input(root.path()).map(|captures| captures[0].code[&4].object.load_delta)
    };
    for typed in ["45056", "45056.0", r#""45056""#, r#""0xb000""#, r#"" 0XB000""#] {
        assert_eq!(load_delta(typed).unwrap(), Some(0xb000), "{typed}");
    }
    assert_eq!(load_delta("null").unwrap(), None);
    for typed in ["1.5", "1.8e19", "-1", r#""b000""#] {
        let message = load_delta(typed).unwrap_err().to_string();
        assert!(message.contains(r#""0x1000" at line 1"#), "{message}");
    }
}

#[test]
fn a_broken_file_is_named_and_an_unrelated_folder_refused() {
    let root = folder(&[("1_1_shader_engine_0_3.att", ""), ("capture.json", "{\n\"arch\": }")]);
    let message = open_input(root.path()).unwrap_err().to_string();
    assert!(message.contains("capture.json") && message.contains("line 2"), "{message}");

    let root = folder(&[("trace.att", "raw bytes")]);
    assert!(matches!(open_input(root.path()), Err(ImportError::NothingInFolder)));
    assert!(matches!(open_input(&root.path().join("trace.att")), Err(ImportError::AttName)));
}

#[test]
fn a_listing_from_a_spreadsheet_equals_a_clean_one() {
    let read = |csv: &str| read_listing(csv.as_bytes(), Vec::new()).unwrap();
    let clean = read("vaddr,size,text\n4,4,\"s_mov_b32 s0, 1\"\n8,4,s_endpgm\n");
    assert_eq!(clean.end(), 12);
    assert_eq!(
        read("\u{feff}size,vaddr,text\r\n4, 8,s_endpgm\r\n\r\n4,4,\"s_mov_b32 s0, 1\""),
        clean
    );
}
