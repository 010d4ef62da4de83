//! Answers the ioctls of a render node, as in Linux's `drm.h` and `amdgpu_drm.h`.

use wavetap_sim_gpu::{CLOCK_MHZ, REALTIME_HZ};

use crate::abi::{Array, Call, structures};
use crate::driver::{Driver, Node};
use crate::topology::Card;
use crate::{Errno, memory};

const VERSION: u8 = 0x00;
const GET_CLIENT: u8 = 0x05;
const GEM_CLOSE: u8 = 0x09;
const PRIME_FD_TO_HANDLE: u8 = 0x2e;
const AMDGPU_GEM_MMAP: u8 = 0x41;
const AMDGPU_INFO: u8 = 0x45;
const AMDGPU_GEM_VA: u8 = 0x48;

const VA_OP_MAP: u32 = 1;
const VA_OP_UNMAP: u32 = 2;
const VM_PAGE_WRITEABLE: u32 = 1 << 2;

const INFO_ACCEL_WORKING: u32 = 0x00;
const INFO_DEV_INFO: u32 = 0x16;

structures! {
    Version { numbers: [u32; 3], texts: [Text; 3] }
    Text { length: u64, bytes: Array<u8> }
    Client { index: u32, is_authenticated: u32 }
    Info { answer: Array<u8>, bytes: u32, query: u32 }
    Import { handle: u32, flags: u32, descriptor: u32 }
    Placement { handle: u32, pad: u32, operation: u32, flags: u32, address: u64, offset: u64, bytes: u64 }
}

/// A buffer has the same handle here as on `/dev/kfd`, which alone frees it.
pub fn answer(driver: &Driver, gpu: usize, call: &mut Call) -> Result<(), Errno> {
    match call.number() {
        VERSION => {
            let version: &mut Version = call.arguments()?;
            version.numbers = [3, 57, 0];
            for (text, value) in version.texts.iter_mut().zip(["amdgpu", "0", "simulated"]) {
                fill(text.bytes.items(text.length), value.as_bytes());
                text.length = value.len() as u64;
            }
        }
        GET_CLIENT => call.arguments::<Client>()?.is_authenticated = 1,
        AMDGPU_INFO => {
            let info: &mut Info = call.arguments()?;
            let dwords = match info.query {
                INFO_ACCEL_WORKING => vec![1],
                INFO_DEV_INFO => device_info(&driver.cards[gpu]),
                _ => Vec::new(),
            };
            let bytes: Vec<u8> = dwords.into_iter().flat_map(u32::to_le_bytes).collect();
            fill(info.answer.items(info.bytes), &bytes);
        }
        PRIME_FD_TO_HANDLE => {
            let import: &mut Import = call.arguments()?;
            let Some(Node::Buffer(handle)) = driver.node(import.descriptor as i32) else {
                return Err(libc::EBADF);
            };
            import.handle = handle as u32;
        }
        AMDGPU_GEM_MMAP => {
            let handle_then_offset: &mut u64 = call.arguments()?;
            *handle_then_offset = memory::mmap_offset((*handle_then_offset as u32).into());
        }
        AMDGPU_GEM_VA => {
            let &mut Placement { handle, operation, flags, address, offset, bytes, .. } =
                call.arguments()?;
            let addresses = address..address.checked_add(bytes).ok_or(libc::EINVAL)?;
            let (buffers, is_writable) =
                (&mut driver.devices().buffers, flags & VM_PAGE_WRITEABLE != 0);
            match operation {
                VA_OP_MAP => buffers.place(handle.into(), gpu, offset, addresses, is_writable)?,
                VA_OP_UNMAP => buffers.clear(gpu, addresses),
                _ => return Err(libc::EINVAL),
            }
        }
        GEM_CLOSE => {}
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

/// The start of a `drm_amdgpu_info_device`.
fn device_info(Card { shape, model }: &Card) -> Vec<u32> {
    let topology = shape.topology;
    let fields: [&[u32]; 7] = [
        &[model.device_id, 0, 0, 0, model.family],
        &[topology.se_per_xcc(), topology.sa_per_se, (REALTIME_HZ / 1000) as u32],
        // The engine's and the memory's clock in kHz, as two u64.
        &[CLOCK_MHZ as u32 * 1000, 0, 1_300_000, 0],
        &[topology.cu_count, 0],
        &shape.cu_bitmap().concat(),
        // Graphics pipes and flags.
        &[0; 6],
        // The lowest and the highest virtual address, and their alignment.
        &[0x20_0000, 0, 0, 1 << 15, 4096],
    ];
    fields.concat()
}

/// Copies as much as fits, and zeroes the rest.
fn fill(answer: &mut [u8], value: &[u8]) {
    answer.fill(0);
    answer.iter_mut().zip(value).for_each(|(to, from)| *to = *from);
}
