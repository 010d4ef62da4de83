//! llama.cpp's `test-backend-ops`, which compares each operator on the GPU with its CPU backend.

use std::collections::BTreeSet;

use wavetap_testkit::needs;

use crate::workload::Workload;

const TEST_BACKEND_OPS: &str = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops";

/// Runs the cases of each operator whose parameters match its pattern.
fn operators_pass(operators: &'static [(&str, &str)], kernels: &[&str]) {
    // Debian builds llama.cpp for gfx90a, and for neither gfx942 nor gfx950.
    let workload = Workload::new("gfx90a", TEST_BACKEND_OPS);
    let (names, patterns): (Vec<_>, Vec<_>) = operators.iter().copied().unzip();
    workload
        .arguments(["test", "-b", "ROCm0", "-o", &names.join(","), "-p", &patterns.join("|")])
        // The program fails if a case is wrong, but not if it ran no case of an operator.
        .output_check(move |output| {
            let passed = operators_with_a_passed_case(output);
            assert_eq!(passed, BTreeSet::from_iter(names.iter().copied()), "{output}");
        })
        .passes_and_traces(kernels);
}

/// A case that passed is printed as `  NAME(parameters): OK`, with the last word in green.
fn operators_with_a_passed_case(output: &str) -> BTreeSet<&str> {
    let passed = output.lines().filter(|line| line.contains("): \x1b[1;32mOK"));
    passed.filter_map(|line| Some(line.trim_start().split_once('(')?.0)).collect()
}

#[needs(rocm7)]
#[test]
fn quantised_matrix_products() {
    const CASES: &str = r"type_a=q4_K,type_b=f32,m=16,n=(1|9),k=256,bs=\[1,1\],nr=\[1,1\]";
    operators_pass(&[("MUL_MAT", CASES)], &["mul_mat_vec_q<", "mul_mat_q<"]);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn matrix_products_of_every_type() {
    const CASES: &str = r"type_b=f32,m=16,n=(1|9),k=256,bs=\[1,1\],nr=\[1,1\]";
    operators_pass(&[("MUL_MAT", CASES)], &["mul_mat_vec_f<", "mul_mat_vec_q<", "mul_mat_q<"]);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn the_other_operators_of_a_transformer() {
    const OPERATORS: &[(&str, &str)] = &[
        ("RMS_NORM", r"ne=\[64,5,4,3\],v=0,eps=0.000001"),
        ("ROPE", r"ne_a=\[128,32,2,1\],n_dims=128,mode=0,n_ctx=512,fs=1.0+,ef=0.0+,af=1.0+,ff=0"),
        ("SOFT_MAX", r"ne=\[16,16,1,1\]"),
        ("SILU", r"ne_a=\[5,7,11,13\]"),
        ("ARGSORT", r"ne=\[16,10,10,10\]"),
        (
            "FLASH_ATTN_EXT",
            r"hsk=64,hsv=64,nh=4,nr23=\[1,1\],kv=512,nb=(1|32),mask=1,sinks=0,max_bias=0.0+,logit_softcap=0.0+,prec=f32,type_K.?=f16",
        ),
    ];
    operators_pass(OPERATORS, &["rms_norm", "rope", "soft_max", "silu", "argsort", "flash_attn"]);
}

#[needs(rocm7)]
#[test]
fn the_three_hottest_kernels_are_traced_in_the_run_that_finds_them() {
    const CASES: &str =
        r"type_a=(q4_0|q8_0|f16),type_b=f32,m=16,n=(1|9),k=256,bs=\[(1|3),1\],nr=\[1,1\]";
    let arguments = ["test", "-b", "ROCm0", "-o", "MUL_MAT", "-p", CASES];
    Workload::new("gfx90a", TEST_BACKEND_OPS)
        .arguments(arguments)
        .has_its_hottest_kernels_traced(3);
}
