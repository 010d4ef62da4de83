//! What the summary says limits a kernel, on real traces whose answers are known.

use serde_json::Value;
use wavetap_testkit::needs;

use crate::Desk;

fn kernel_of(input: &str) -> Value {
    Desk::new().json(&format!("report {input}"), 0)["kernels"][0].take()
}

fn percent(share: &Value) -> f64 {
    (share.as_f64().unwrap() * 100.0).round()
}

#[needs(corpus)]
#[test]
fn lds_that_the_launch_added_holds_a_gemm_to_one_wave() {
    let kernel = kernel_of("captures/gfx950/fp4-gemm");
    assert_eq!([&kernel["limiter"], &kernel["occupancy_cause"]], ["occupancy", "lds"]);
    assert_eq!(kernel["measured_waves_per_simd"], 1);
    let allowed = &kernel["occupancy"];
    assert_eq!([&allowed["waves_per_simd"], &allowed["by_registers"]], [1.0, 4.0]);
    // Each engine has 13 workgroups for 8 compute units, so 3 stand empty for half of the time.
    assert_eq!(percent(&kernel["tail"]["empty_share"]), 19.0);
}

#[needs(corpus)]
#[test]
fn a_fill_waits_for_its_stores_at_the_end() {
    let kernel = kernel_of("captures/gfx942/fill");
    assert_eq!([&kernel["limiter"], &kernel["costs"][0]["kind"]], ["s_endpgm"; 2]);
    assert_eq!(percent(&kernel["costs"][0]["share"]), 74.0);
}

#[needs(corpus)]
#[test]
fn attention_mostly_issues_vector_instructions_and_its_nops_are_named() {
    let input = "samples/ui_output_agent_32235_dispatch_44";
    let kernel = kernel_of(input);
    assert_eq!([&kernel["limiter"], &kernel["costs"][0]["kind"]], ["vector_issue"; 2]);
    assert_eq!(kernel["duration_cycles"], 80_960.0);
    // Each of 4 waves makes 5 passes of 64 instructions that take 32 cycles.
    let matrix_use = (4 * 5 * 64 * 32) as f64 / kernel["wave_time"].as_f64().unwrap();
    assert!((kernel["units"]["matrix"].as_f64().unwrap() - matrix_use).abs() < 1e-9);
    assert!(Desk::new().run(&format!("report {input}"), 0).stdout.contains("s_nop"));
}

#[needs(corpus)]
#[test]
fn a_decoder_spends_its_time_on_scratch_in_two_kinds_of_wave() {
    let kernel = kernel_of("captures/gfx942/mla-decode");
    assert_eq!([&kernel["limiter"], &kernel["costs"][0]["kind"]], ["scratch"; 2]);
    let kinds = kernel["wave_kinds"].as_array().unwrap().iter().map(|kind| {
        (kind["samples"].as_u64().unwrap(), kind["median"].as_f64().unwrap() as u64 / 1000)
    });
    assert_eq!(kinds.collect::<Vec<_>>(), [(4, 197), (4, 721)]);
    assert!(!kernel["sentences"].to_string().contains("median wave"));
}

#[needs(corpus)]
#[test]
fn overlapping_instructions_do_not_shrink_the_prologue() {
    let loops = Desk::new().json("report captures/gfx1200/wmma --view loops", 0);
    assert_eq!(loops["kernels"][0]["prologue"]["share"], 699.0 / 3922.0);
    assert_eq!(kernel_of("captures/gfx1200/wmma")["limiter"], "matrix");
}
