//! The program that the self-test records.
//!
//! It runs HIP's own fill kernel, which the runtime compiles for whatever GPU is there.

use std::ffi::{c_int, c_void};
use std::io::{self, Write};
use std::time::{Duration, Instant};
use std::{fs, ptr};

use super::{checks, library};

const FILLS: u8 = 3;
const FILL_BYTES: usize = 4 << 20;
const DEVICE_TO_HOST: c_int = 2;
/// These properties tell one machine from another, and say nothing about a failure.
const SERIAL_NUMBERS: [&str; 2] = ["unique_id", "hive_id"];

/// Why the workload failed.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    /// HIP is not installed where a program would find it.
    #[error("HIP cannot be loaded; install it, or set ROCM_PATH")]
    NoHip,
    /// HIP lacks one of its calls.
    #[error(transparent)]
    NoSymbol(#[from] libloading::Error),
    /// The named call of HIP returned this error.
    #[error("{0} gave error {1}")]
    Call(&'static str, c_int),
    /// The kernel ran, with a wrong result.
    #[error("the GPU filled the buffer wrongly")]
    WrongResult,
}

/// Fills a buffer on the GPU a few times, and for `least` time, and checks it on the CPU.
pub fn run_workload(least: Duration) -> Result<(), WorkloadError> {
    let names = ["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"];
    let (hip, _) = library::open(&names).ok_or(WorkloadError::NoHip)?;
    let hip = Box::leak(Box::new(hip));
    let check = |name, status: c_int| match status {
        0 => Ok(()),
        _ => Err(WorkloadError::Call(name, status)),
    };
    let (mut device, mut host) = (ptr::null_mut(), vec![0u8; FILL_BYTES]);
    // SAFETY: the signatures are HIP's, and both buffers have `FILL_BYTES`.
    unsafe {
        let allocate =
            hip.get::<unsafe extern "C" fn(*mut *mut c_void, usize) -> c_int>("hipMalloc")?;
        let fill =
            hip.get::<unsafe extern "C" fn(*mut c_void, c_int, usize) -> c_int>("hipMemset")?;
        let copy = hip.get::<unsafe extern "C" fn(*mut u8, *const c_void, usize, c_int) -> c_int>(
            "hipMemcpy",
        )?;
        let wait = hip.get::<unsafe extern "C" fn() -> c_int>("hipDeviceSynchronize")?;
        check("hipMalloc", allocate(&mut device, FILL_BYTES))?;
        let began = Instant::now();
        while began.elapsed() < least {
            check("hipMemset", fill(device, 0, FILL_BYTES))?;
            check("hipDeviceSynchronize", wait())?;
        }
        for value in 1..=FILLS {
            check("hipMemset", fill(device, value.into(), FILL_BYTES))?;
        }
        check("hipMemcpy", copy(host.as_mut_ptr(), device, FILL_BYTES, DEVICE_TO_HOST))?;
    }
    if host.iter().any(|&byte| byte != FILLS) {
        return Err(WorkloadError::WrongResult);
    }
    Ok(())
}

/// Writes the driver, the libraries and the GPU as this process finds them, simulated or not.
pub fn describe_machine(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "driver: {}", checks::driver_versions()?)?;

    // The whole name of a library's file holds its version.
    let maps = fs::read_to_string("/proc/self/maps")?;
    for library in ["libhsa-runtime64.so", "libamdhip64.so"] {
        let mut files = maps.lines().filter_map(|line| line.rsplit('/').next());
        if let Some(file) = files.find(|file| file.starts_with(library)) {
            writeln!(out, "library: {file}")?;
        }
    }

    let gpus = checks::visible_gpus().map(|gpus| gpus.into_iter().map(|(_, node)| node).collect());
    for node in gpus.unwrap_or_else(wavetap_hsa::kfd::gpus) {
        let mut properties = Vec::new();
        for (name, value) in node.properties() {
            if !SERIAL_NUMBERS.contains(&name.as_str()) {
                properties.push(format!("{name}={value}"));
            }
        }
        for line in properties.chunks(4) {
            writeln!(out, "{}: {}", node.target(), line.join(" "))?;
        }
        match node.cu_bitmap() {
            Ok(bitmap) => writeln!(out, "{}: cu_bitmap={bitmap:x?}", node.target())?,
            Err(error) => writeln!(out, "{}: no cu_bitmap: {error}", node.target())?,
        }
    }
    Ok(())
}
