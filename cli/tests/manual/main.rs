//! Runs the manual's `console` examples as a reader would, and checks what they print.
//!
//! A page's examples run in order, in one folder that holds the tutorial's source, with ROCm 7 and
//! `wavetap` on the path. With `WAVETAP_REGENERATE=1`, the page gets the output that was printed.

mod example;
mod likeness;

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use wavetap_api::View;
use wavetap_testkit::{corpus, debian, needs, run, workspace_root};

use crate::example::Example;

/// The later pages use the captures that the tutorial leaves.
const PAGES: [&str; 6] = [
    "docs/tutorial.md",
    "README.md",
    "docs/reports.md",
    "docs/accesses.md",
    "docs/sampling-and-counters.md",
    "docs/faults.md",
];

#[needs(rocm7)]
#[test]
fn each_example_prints_what_the_manual_shows() {
    let folder = TempDir::new().unwrap();
    for entry in fs::read_dir(workspace_root().join("examples/tutorial")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    for page in PAGES {
        check_page(page, folder.path(), || debian::root().command("sh"));
    }
}

#[needs(corpus)]
#[test]
fn each_example_of_a_real_trace_prints_what_the_manual_shows() {
    let folder = TempDir::new().unwrap();
    symlink(corpus().join("captures/gfx950/fp4-gemm"), folder.path().join("fp4-gemm")).unwrap();
    for edit in ["staged", "staged-no-drain"] {
        let archive = corpus().join(format!("hardware/edits/{edit}.tar.xz"));
        run(Command::new("tar").arg("xf").arg(archive).current_dir(&folder)).expect(0);
    }
    for page in ["docs/summary.md", "docs/advice.md", "docs/diff.md"] {
        check_page(page, folder.path(), || Command::new("sh"));
    }
}

#[test]
fn each_view_has_an_example() {
    let mut commands = Vec::new();
    for page in PAGES {
        let text = fs::read_to_string(workspace_root().join(page)).unwrap();
        commands.extend(Example::all_in(&text).into_iter().map(|example| example.command));
    }
    for view in View::all().filter(|&view| view != View::default()) {
        let option = format!("--view {}", view.name());
        assert!(commands.iter().any(|command| command.contains(&option)), "{option}");
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):# ]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for folder in ["", "docs", "docs/internals"].map(|name| workspace_root().join(name)) {
        for page in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
            if page.extension().is_none_or(|ending| ending != "md") {
                continue;
            }
            for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
                let target =
                    if found[1].is_empty() { page.clone() } else { folder.join(&found[1]) };
                let has_heading =
                    |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().to_owned());
                if !target.exists() || !found.get(2).is_none_or(has_heading) {
                    broken.push(format!("{}: {}", page.display(), &found[0]));
                }
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

/// The anchor of each heading, as GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    headings.map(anchor).collect()
}

fn check_page(page: &str, folder: &Path, shell: fn() -> Command) {
    let page = &workspace_root().join(page);
    let mut text = fs::read_to_string(page).unwrap();
    let examples = Example::all_in(&text);
    assert!(!examples.is_empty(), "{} has no example", page.display());
    let outputs: Vec<_> =
        examples.iter().map(|example| output_of(&example.command, folder, shell())).collect();

    if env::var_os("WAVETAP_REGENERATE").is_some() {
        for (example, printed) in examples.iter().zip(outputs).rev() {
            text.replace_range(example.output.clone(), &printed);
        }
        return fs::write(page, text).unwrap();
    }
    for (example, printed) in examples.iter().zip(outputs) {
        let shown = &text[example.output.clone()];
        assert!(
            likeness::reads_the_same(shown, &printed),
            "{} shows, for `{}`:\n{shown}\nbut it printed:\n{printed}",
            page.display(),
            example.command
        );
    }
}

/// Both of the command's streams, as a terminal would show them.
fn output_of(command: &str, folder: &Path, mut shell: Command) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_wavetap")).parent().unwrap();
    shell.arg("-c").arg(format!("exec 2>&1; {command}")).current_dir(folder);
    let printed = run(shell.env("PATH", format!("{}:/usr/bin", programs.display()))).stdout;
    let printed = printed.replace(&format!("{}/", folder.display()), "");
    // Debian's build of ROCr prints this at the end of any HIP program, also without wavetap.
    let lines = printed.lines().filter(|line| !line.starts_with("Warning: Resource leak"));
    lines.map(|line| format!("{}\n", line.trim_end())).collect()
}
