//! An export holds only what its sender knows of.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use wavetap_capture::Capture;
use wavetap_testkit::{build, run};

use crate::rig::Rig;

const KERNEL: &str = r#"#include "hipmin.h"
#include "taken.h"
#include "untaken.h"
// the text that ran
extern "C" __global__ void alpha(unsigned *count, unsigned) {
  taken(count);
  if (count[1] == 12345) untaken(count);
}
"#;
const FORMATS: [&str; 7] = ["html", "viewer", "csv", "perfetto", "att", "rgp", "sqtt-dump"];

/// Builds a kernel in the folder `secret-project` with these flags, and records it.
fn record(flags: &[&str]) -> Rig {
    let rig = Rig::hsa().with("API_KEY", "secret-variable");
    let project = rig.path("secret-project");
    fs::create_dir(&project).unwrap();
    fs::write(project.join("kernel.hip"), KERNEL).unwrap();
    for name in ["taken", "untaken"] {
        let body = "{ for (int i = 0; i < 3; ++i) *(volatile unsigned *)p = i; }";
        let text =
            format!("// text of {name}\n__device__ inline void {name}(unsigned *p) {body}\n");
        fs::write(project.join(format!("{name}.h")), text).unwrap();
    }
    let code = build::code_object_with(project.join("kernel.hip"), "gfx942", flags);
    fs::copy(code, rig.path("own.co")).unwrap();
    let script = "unsetenv secret-argument init prepare load own.co alpha queue launch sync";
    rig.record("", script).exits(0);
    rig
}

/// Gives what the command said, and the name and every byte of each file that it wrote.
fn export(rig: &Rig, format: &str, options: &str) -> (String, String) {
    fn read_all(path: &Path) -> String {
        if !path.is_dir() {
            return String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        }
        let entries = fs::read_dir(path).unwrap().map(Result::unwrap);
        entries.map(|it| format!("{:?}{}", it.file_name(), read_all(&it.path()))).collect()
    }
    let folder = tempfile::tempdir().unwrap();
    let mut command = rig.wavetap(&format!("export capture.wavetap --to {format} {options} -o"));
    let said = run(command.arg(folder.path().join("out"))).expect(0).stderr;
    (said, read_all(folder.path()))
}

#[test]
fn no_format_holds_the_command_the_environment_the_host_or_a_folder() {
    for flags in [&[][..], &["-gdwarf-4"]] {
        let rig = record(flags);
        let host = Capture::open(rig.path("capture.wavetap")).unwrap().run.host;
        let folder = rig.folder.path().file_name().unwrap().to_str().unwrap();
        for format in FORMATS {
            let (_, bytes) = export(&rig, format, "");
            assert!(!bytes.contains("secret") && !bytes.contains(folder), "{format}");
            // A very short name may appear by chance.
            assert!(host.len() < 6 || !bytes.contains(&host), "{format}");
            assert_eq!(bytes.contains("kernel.hip"), format != "sqtt-dump", "{format}");

            let (_, bytes) = export(&rig, format, "--with-paths --with-command");
            assert_eq!(bytes.contains("secret-project"), format != "sqtt-dump", "{format}");
            assert_eq!(bytes.contains("secret-argument"), format == "html", "{format}");
        }
        run(&mut rig.wavetap("export capture.wavetap --to att -o raw")).expect(0);
        let listing = run(&mut rig.wavetap("report raw --view instructions")).expect(0).stdout;
        assert!(listing.contains("taken.h:2"), "{listing}");
    }
}

#[test]
fn only_the_source_of_instructions_that_ran_is_copied_and_it_is_listed() {
    let rig = record(&[]);
    for format in ["html", "viewer"] {
        let (said, bytes) = export(&rig, format, "");
        assert!(bytes.contains("the text that ran") && bytes.contains("text of taken"));
        assert!(bytes.contains("untaken.h") && !bytes.contains("text of untaken"));
        let project = rig.path("secret-project").display().to_string();
        let listed =
            format!("wavetap: copied {project}/kernel.hip\nwavetap: copied {project}/taken.h\n");
        assert_eq!(said, listed);
    }
}

#[test]
fn source_that_has_changed_is_left_out() {
    // Only DWARF 5 has checksums.
    for (flags, since) in [(&[][..], "the build"), (&["-gdwarf-4"], "the recording")] {
        let rig = record(flags);
        let source = rig.path("secret-project/kernel.hip");
        fs::write(&source, format!("// a new line\n{KERNEL}")).unwrap();
        // A checksum must notice the change even if the file looks old.
        let age = Duration::from_secs(if flags.is_empty() { 3600 } else { 0 });
        File::open(&source).unwrap().set_modified(SystemTime::now() - age).unwrap();

        let remark = format!("the file has changed since {since}");
        for format in ["html", "viewer"] {
            let (said, bytes) = export(&rig, format, "");
            assert!(said.contains(&format!("left out {}: {remark}", source.display())), "{said}");
            assert!(!bytes.contains("a new line") && bytes.contains("text of taken"));
            assert_eq!(bytes.contains(&remark), format == "html");
        }
    }
}

#[test]
fn source_that_has_moved_is_found_by_a_map_and_still_checked() {
    let rig = record(&[]);
    let [old, new] = ["secret-project", "moved"].map(|name| rig.path(name));
    fs::rename(&old, &new).unwrap();
    let map = format!("--source-map {}={}", old.display(), new.display());
    let lines = |options: &str| {
        let line = format!("report capture.wavetap --view lines {options}");
        run(&mut rig.wavetap(line.trim_end())).expect(0).stdout
    };
    let condition = "if (count[1] == 12345)";
    assert!(lines("").contains("kernel.hip:7") && !lines("").contains(condition));
    assert!(lines(&map).contains(condition));
    assert!(!export(&rig, "viewer", "").1.contains("the text that ran"));
    assert!(export(&rig, "viewer", &map).1.contains("the text that ran"));

    fs::write(new.join("kernel.hip"), format!("// a new line\n{KERNEL}")).unwrap();
    assert!(lines(&map).contains("moved/kernel.hip is left out: the file has changed"));
}
