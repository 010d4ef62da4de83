//! The calls of the drop-in library that take a handle.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::{fs, ptr, slice};

use rocprof_trace_decoder::*;
use wavetap_decode::Generation;
use wavetap_testkit::workspace_root;

use crate::streams::{BASE, ENTRY, Stream};

#[derive(Default)]
struct Received {
    dispatches: Vec<abi::Dispatch>,
    /// Each wave's first instruction.
    first_instructions: Vec<abi::Pc>,
}

unsafe extern "C" fn receive(
    kind: abi::RecordType,
    first: *mut c_void,
    count: u64,
    user: *mut c_void,
) -> abi::Status {
    // SAFETY: `user` comes from `parse`, and `kind` says what the records at `first` are.
    unsafe {
        let received = &mut *user.cast::<Received>();
        if kind == abi::DISPATCH {
            received.dispatches.extend(slice::from_raw_parts(first.cast(), count as usize));
        } else if kind == abi::WAVE {
            let waves = slice::from_raw_parts(first.cast::<abi::Wave>(), count as usize);
            received.first_instructions.extend(waves.iter().map(|wave| (*wave.instructions).pc));
        }
    }
    abi::SUCCESS
}

fn parse(handle: abi::Handle, trace: &[u8]) -> (abi::Status, Received) {
    let mut received = Received::default();
    let (data, user) = (trace.as_ptr().cast(), ptr::from_mut(&mut received).cast());
    // SAFETY: the trace is readable, and `receive` takes `user` for what it is.
    let status = unsafe {
        rocprof_trace_decoder_parse(handle, data, trace.len() as u64, Some(receive), user)
    };
    (status, received)
}

#[test]
fn a_handle_decodes_with_the_code_it_was_given_and_reports_each_dispatch() {
    let elf = fs::read(workspace_root().join("backends/sim/kernels/matmul.hsaco")).unwrap();
    // Workgroups of 64 by 2, 5 granules of vector registers and 3 of LDS, and then the launch.
    let registers = [(7, 64), (8, 2), (9, 1), (0x12, 0xc4), (0x13, 3 << 15), (0, 0x825)];
    let write = |stream: Stream, (register, value): (u64, u64)| {
        stream.token(48, 0x8f | register << 9 | value << 16)
    };
    let stream = registers.into_iter().fold(Stream::new(Generation::Gfx9), write);
    let trace = stream.op(0, 1).endpgm().bytes();

    let mut handle = MaybeUninit::uninit();
    assert_eq!(rocprof_trace_decoder_create_handle(Some(&mut handle)), abi::SUCCESS);
    // SAFETY: the call succeeded.
    let handle = unsafe { handle.assume_init() };
    let (data, size) = (elf.as_ptr().cast(), elf.len() as u64);
    // The stream's wave begins at the first kernel.
    let entry = wavetap_codeobj::CodeObject::parse(&elf).unwrap().kernels().next().unwrap().vaddr;
    let base = BASE + ENTRY - entry;
    // SAFETY: `elf` has that many bytes.
    let loaded =
        unsafe { rocprof_trace_decoder_codeobj_load(handle, 7, base, 1 << 20, data, size) };
    assert_eq!(loaded, abi::SUCCESS);

    let (status, Received { dispatches, first_instructions }) = parse(handle, &trace);
    // The stream has no markers of code objects, so its records keep the GPU's addresses.
    let start = abi::Pc { address: BASE + ENTRY, code_object_id: 0 };
    assert_eq!((status, &first_instructions[..]), (abi::SUCCESS, &[start][..]));
    let [dispatch] = dispatches[..] else { panic!("{dispatches:?}") };
    assert_eq!((dispatch.entry_point, dispatch.thread_dim), (start, [64, 2, 1]));
    assert_eq!((dispatch.vgprs, dispatch.lds_size), (5 * 8, 3 * 512));

    assert_eq!(rocprof_trace_decoder_codeobj_unload(handle, 7), abi::SUCCESS);
    assert_eq!(rocprof_trace_decoder_codeobj_unload(handle, 7), abi::ERROR);
    assert_eq!(parse(handle, &trace).1.first_instructions, [abi::Pc::default()]);
    assert_eq!(rocprof_trace_decoder_destroy_handle(handle), abi::SUCCESS);
    assert_eq!(parse(handle, &trace).0, abi::INVALID_ARGUMENT);
}
