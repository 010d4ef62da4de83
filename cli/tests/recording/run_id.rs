//! All captures of one run have the same run id, and those of another run have another.

use std::collections::BTreeSet;

use wavetap_capture::Capture;
use wavetap_testkit::{needs, run};

use crate::life::SET_UP;
use crate::rig::{Rig, WAVETAP};

/// Runs a shell line that records two ranks as `run.wavetap`, and gives the one id that they have.
#[track_caller]
fn id_of_two_ranks(rig: &Rig, line: &str) -> String {
    let record = format!("{WAVETAP} record --sim -o run.wavetap --");
    run(rig.command("sh").env("RECORD", record).args(["-c", line])).expect(0);
    let id = |rank| Capture::open(rig.path(&format!("run.{rank}.wavetap"))).unwrap().run.run_id;
    assert_eq!(id(0), id(1), "{line}");
    assert!(!id(0).is_empty());
    id(0)
}

#[test]
fn f22_ranks_under_one_launcher_share_a_run_id() {
    let rig = Rig::hsa();
    let ranks =
        format!("for r in 0 1; do RANK=$r WORLD_SIZE=2 $PROGRAM {SET_UP} launch sync; done");
    let line = format!("$RECORD sh -c '{ranks}'");
    assert_ne!(id_of_two_ranks(&rig, &line), id_of_two_ranks(&rig, &line));
}

#[test]
fn f22_ranks_with_a_launcher_each_share_the_id_of_their_job() {
    let rig = Rig::new("true".into());
    let torchrun = "RANK=$r WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none";
    let jobs = [
        "RANK=$r WORLD_SIZE=4",
        "RANK=$r WORLD_SIZE=2",
        // These two differ only in the process that starts the ranks.
        torchrun,
        torchrun,
        "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=0",
        "SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=1",
    ];
    let mut ids = BTreeSet::new();
    for variables in jobs {
        // Each rank has a wrapper script of its own.
        let line = format!("for r in 0 1; do {variables} sh -c '$RECORD true; exit 0'; done");
        ids.insert(id_of_two_ranks(&rig, &line));
    }
    assert_eq!(ids.len(), jobs.len());
}

#[needs(mpirun)]
#[test]
fn f22_each_mpirun_has_a_run_id_of_its_own() {
    let rig = Rig::new("true".into());
    let line = "mpirun --allow-run-as-root --oversubscribe -n 2 $RECORD true";
    assert_ne!(id_of_two_ranks(&rig, line), id_of_two_ranks(&rig, line));
}
