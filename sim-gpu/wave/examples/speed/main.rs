//! Times the interpreter beside the same loops compiled for the host: `cargo xtask bench-wave`.

#[allow(dead_code)]
#[path = "../../tests/wave/device.rs"]
mod device;

use std::fs;
use std::hint::black_box;

use device::{Device, Shape};
use wavetap_sim_wave::{Arch, Memory};

const BLOCK: usize = 256;
const ROUNDS: usize = 5;

fn main() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/speed/kernels.hip");
    let code = wavetap_testkit::build::code_object(source, "gfx942").expect("clang is installed");
    let elf = fs::read(code).expect("clang's output is readable");

    println!("kernel        elements  ns/element  ns/instruction  times the host");
    for count in [1 << 24, 1 << 16] {
        compare(&elf, "add", count, floats(|a, b| a + b));
        compare(&elf, "saxpy", count, floats(|a, b| 2.5 * a + b));
        compare(
            &elf,
            "leaky_relu",
            count,
            floats(|a, b| if a > b { a - b } else { (a - b) * 0.125 }),
        );
        compare(&elf, "hash", count, |a, b| {
            (a ^ a >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(b << 3)
        });
        compare(&elf, "divide", count, floats(|a, b| a / b));
    }
}

fn floats(function: impl Fn(f32, f32) -> f32) -> impl Fn(u32, u32) -> u32 {
    move |a, b| function(f32::from_bits(a), f32::from_bits(b)).to_bits()
}

fn compare(elf: &[u8], kernel: &str, count: usize, function: impl Fn(u32, u32) -> u32) {
    // Small whole numbers, so that fusing a product with a sum changes nothing.
    let input =
        |period| (0..count).map(|i| ((i % period + 1) as f32).to_bits()).collect::<Vec<_>>();
    let (a, b, mut expected) = (input(1000), input(777), vec![1; count]);
    let host = least_seconds(|| {
        for ((out, &a), &b) in black_box(&mut expected).iter_mut().zip(black_box(&a)).zip(&b) {
            *out = function(a, b);
        }
    });

    let bytes =
        |values: &[u32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let mut device = Device::new(Arch::Gfx942, elf);
    let [at_a, at_b, at_out] = [&a, &b, &a].map(|values| device.memory.place(&bytes(values)));
    let arguments = [at_a, at_b, at_out, count as u64].map(u64::to_le_bytes);
    let shape = Shape {
        workgroups: [(count / BLOCK) as u32, 1, 1],
        workgroup_size: [BLOCK as u32, 1, 1],
        dynamic_lds: 0,
    };
    let launch = device.prepare(kernel, shape, &arguments.each_ref().map(|bytes| &bytes[..]));
    let mut instructions = 0;
    let simulated = least_seconds(|| instructions = device.run(&launch).expect("the kernel runs"));

    let mut got = vec![0; 4 * count];
    device.memory.read(at_out, &mut got).expect("the output is mapped");
    assert!(got == bytes(&expected), "{kernel} differs from the host");
    let nanoseconds = simulated * 1e9;
    let (per_element, per_instruction) =
        (nanoseconds / count as f64, nanoseconds / instructions as f64);
    println!(
        "{kernel:12}{count:10}{per_element:12.1}{per_instruction:16.1}{:16.0}",
        simulated / host
    );
}

fn least_seconds(mut work: impl FnMut()) -> f64 {
    let mut once = || {
        let start = cpu_seconds();
        work();
        cpu_seconds() - start
    };
    (0..ROUNDS).map(|_| once()).fold(f64::INFINITY, f64::min)
}

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
