//! The table of scenarios in the docs cannot name a test that is gone.

use std::fs;
use std::process::Command;

use wavetap_testkit::{run, workspace_root};

#[test]
fn every_scenario_names_tests_that_exist() {
    let listed = run(Command::new("git")
        .current_dir(workspace_root())
        .args(["grep", "-h", "-A1", "-F", "#[test]"]));
    let tests = listed.expect(0).stdout;
    let table = fs::read_to_string(workspace_root().join("docs/internals/scenarios.md")).unwrap();
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("| **F")).collect();
    assert_eq!(rows.len(), 23);
    for name in rows.iter().flat_map(|row| row.rsplit('|').nth(1).unwrap().split(',')) {
        let name = name.trim_matches([' ', '`', '*']);
        assert!(tests.contains(&format!("fn {name}")), "no test is called {name}");
    }
}
