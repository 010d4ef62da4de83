//! DESIGN.md draws the machines that the code has.

use std::fmt::Debug;
use std::fs;

use wavetap_core::machines::{context, intent, registration, unit, window};

fn diagram<State: Debug>(
    name: &str,
    initial: State,
    table: &[(State, impl Debug, State)],
) -> String {
    let arrows: String = table
        .iter()
        .map(|(from, event, to)| format!("    {from:?} --> {to:?}: {event:?}\n"))
        .collect();
    format!("stateDiagram-v2\n    %% {name}\n    [*] --> {initial:?}\n{arrows}")
}

#[test]
fn the_design_s_diagrams_equal_the_tables() {
    let design = fs::read_to_string(wavetap_testkit::workspace_root().join("DESIGN.md")).unwrap();
    let blocks = design.split("```").filter_map(|block| block.strip_prefix("mermaid\n"));
    let drawn: Vec<_> = blocks.filter(|block| block.starts_with("stateDiagram")).collect();
    let expected = [
        diagram("registration", registration::INITIAL, registration::TABLE),
        diagram("intent", intent::INITIAL, intent::TABLE),
        diagram("context", context::INITIAL, context::TABLE),
        diagram("unit", unit::INITIAL, unit::TABLE),
        diagram("window", window::INITIAL, window::TABLE),
    ];
    assert!(drawn == expected, "DESIGN.md should hold:\n\n{}", expected.join("\n"));
}

fn assert_follows<State: Copy + PartialEq + Debug, Event: Copy + PartialEq + Debug>(
    table: &[(State, Event, State)],
    next: fn(State, Event) -> Option<State>,
) {
    for state in table.iter().flat_map(|&(from, _, to)| [from, to]) {
        for &(_, event, _) in table {
            let row = table.iter().find(|row| (row.0, row.1) == (state, event));
            assert_eq!(next(state, event), row.map(|row| row.2), "{state:?} + {event:?}");
        }
    }
}

#[test]
fn each_machine_takes_the_rows_of_its_table_and_no_others() {
    assert_follows(registration::TABLE, registration::next);
    assert_follows(intent::TABLE, intent::next);
    assert_follows(context::TABLE, context::next);
    assert_follows(unit::TABLE, unit::next);
    assert_follows(window::TABLE, window::next);
}
