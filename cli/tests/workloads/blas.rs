//! rocBLAS and hipBLASLt through their own benchmarks, which compare with a BLAS on the CPU.

use wavetap_testkit::needs;

use crate::workload::{Profile, Workload};

const ROCBLAS_BENCH: &str = "/usr/libexec/rocm/librocblas5-bench/rocblas-bench";
const HIPBLASLT_BENCH: &str = "/usr/libexec/rocm/libhipblaslt1-bench/hipblaslt-bench";

/// The name of every GEMM kernel that Tensile generates starts with this.
const TENSILE: &str = "Cijk_";

/// Deep enough that the main loop makes several passes.
const SHAPE: &str = "-m 64 -n 64 -k 1024";

// The relative errors that rounding explains, by the type of the result.
const F64_ERROR: f64 = 1e-13;
const F32_ERROR: f64 = 1e-5;
const F16_ERROR: f64 = 1e-3;
const BF16_ERROR: f64 = 8e-3;

/// Both benchmarks print a table whose `norm_error` columns compare the GPU's result with the
/// CPU's, and exit with status 0 however large the error is.
fn check_errors(output: &str, tolerance: f64) {
    let mut lines = output.lines().skip_while(|line| !line.contains("norm_error"));
    let (Some(header), Some(row)) = (lines.next(), lines.next()) else {
        panic!("no error was printed:\n{output}");
    };
    let cells: Vec<_> = row.split(',').collect();
    for (index, column) in header.split(',').enumerate() {
        if column.contains("norm_error") {
            let error: f64 = cells[index].trim().parse().unwrap();
            assert!(error.abs() <= tolerance, "the error {error} is too large:\n{output}");
        }
    }
}

#[test]
#[should_panic(expected = "is too large")]
fn a_large_error_in_any_column_fails() {
    check_errors("N,us,norm_error_1,norm_error_2\n64, 12.5,0,0.98\n", F16_ERROR);
}

#[test]
#[should_panic(expected = "is too large")]
fn an_error_that_is_not_a_number_fails() {
    check_errors("N,us,norm_error_1\n64, 12.5,-nan\n", F16_ERROR);
}

fn benchmark(target: &str, program: &str, arguments: &str, tolerance: f64) -> Workload {
    let one_iteration = ["-i", "1", "-j", "0"];
    let workload = Workload::new(target, program).arguments(arguments.split_whitespace());
    workload.arguments(one_iteration).output_check(move |out| check_errors(out, tolerance))
}

fn rocblas(target: &str, arguments: &str, tolerance: f64, kernel: &str) -> Profile {
    let workload = benchmark(target, ROCBLAS_BENCH, &format!("{arguments} -v 1"), tolerance);
    workload.passes_and_traces(&[kernel])
}

/// The arguments that select a GEMM of the usual shape with these types.
fn gemm_ex(input: &str, output: &str, sum: &str) -> String {
    format!(
        "-f gemm_ex --a_type {input} --b_type {input} --c_type {output} --d_type {output} \
         --compute_type {sum} {SHAPE}"
    )
}

fn gemm_shows_its_main_loop(target: &str, arguments: &str, tolerance: f64) {
    rocblas(target, arguments, tolerance, TENSILE).shows_matrix_loop_of(TENSILE);
}

#[needs(rocm7)]
#[test]
fn rocblas_gemm_f16() {
    gemm_shows_its_main_loop("gfx942", &gemm_ex("f16_r", "f16_r", "f32_r"), F16_ERROR);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_gemm_f16_on_gfx90a() {
    gemm_shows_its_main_loop("gfx90a", &gemm_ex("f16_r", "f16_r", "f32_r"), F16_ERROR);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_gemm_bf16() {
    gemm_shows_its_main_loop("gfx942", &gemm_ex("bf16_r", "bf16_r", "f32_r"), BF16_ERROR);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_gemm_i8() {
    gemm_shows_its_main_loop("gfx942", &gemm_ex("i8_r", "i32_r", "i32_r"), 0.0);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_gemm_f32() {
    gemm_shows_its_main_loop("gfx942", &format!("-f gemm -r f32_r {SHAPE}"), F32_ERROR);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_gemm_f64() {
    // This kernel shares the depth out among workgroups, so the usual shape gives only one pass.
    gemm_shows_its_main_loop("gfx942", "-f gemm -r f64_r -m 64 -n 64 -k 4096", F64_ERROR);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_gemm_that_is_batched_transposed_and_ragged() {
    let arguments = "-f gemm_strided_batched -r f32_c --transposeA C --transposeB T \
                     -m 67 -n 35 -k 131 --beta 2 --batch_count 3";
    rocblas("gfx942", arguments, F32_ERROR, TENSILE);
}

#[needs(rocm7)]
#[test]
#[ignore = "runs in the soak"]
fn rocblas_vector_routines() {
    rocblas("gfx942", "-f dot -r f64_r -n 5000", F64_ERROR, "rocblas_dot");
    rocblas("gfx942", "-f gemv -r f32_r --transposeA T -m 100 -n 77 --lda 100", F32_ERROR, "gemv");
}

#[needs(rocm7)]
#[test]
fn hipblaslt_gemm_f16() {
    // Debian builds hipBLASLt for gfx90a alone.
    let arguments = format!("{SHAPE} -v");
    let workload = benchmark("gfx90a", HIPBLASLT_BENCH, &arguments, F16_ERROR);
    workload.passes_and_traces(&[TENSILE]).shows_matrix_loop_of(TENSILE);
}
