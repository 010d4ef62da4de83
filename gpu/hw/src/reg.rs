//! Absolute dword addresses of registers, and their fields, from Linux's `gc_*_offset.h` and
//! `gc_*_sh_mask.h`.

use crate::Generation;

pub const UCONFIG_BASE: u32 = 0xc000;
pub const SH_BASE: u32 = 0x2c00;

pub const GRBM_GFX_INDEX: u32 = 0xc200;
pub const SQ_THREAD_TRACE_USERDATA_2: u32 = 0xc342;
pub const SQ_THREAD_TRACE_USERDATA_3: u32 = 0xc343;
pub const COMPUTE_THREAD_TRACE_ENABLE: u32 = 0x2e1e;
pub const SPI_SQG_EVENT_CTL: u32 = 0xc448;

pub const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;
pub const CP_PERFMON_CNTL: u32 = 0xd808;
pub const RLC_PERFMON_CLK_CNTL: u32 = 0xdcbf;
pub const SQ_PERFCOUNTER0_SELECT: u32 = 0xd9c0;
pub const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
pub const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;
pub const SQ_PERFCOUNTER_CTRL2: u32 = 0xd9e2;
pub const SQG_PERFCOUNTER_CTRL: u32 = 0xd9d8;
pub const GCEA_PERFCOUNTER_RSLT_CNTL: u32 = 0xda05;

/// Fields of `GRBM_GFX_INDEX`, which steers register accesses.
pub mod gfx_index {
    pub const SA_SHIFT: u32 = 8;
    pub const SE_SHIFT: u32 = 16;
    pub const SA_BROADCAST: u32 = 1 << 29;
    pub const INSTANCE_BROADCAST: u32 = 1 << 30;
    pub const SE_BROADCAST: u32 = 1 << 31;
    pub const BROADCAST: u32 = SA_BROADCAST | INSTANCE_BROADCAST | SE_BROADCAST;
}

/// Fields of `SQ_PERFCOUNTER_CTRL2`, from gfx11 on.
pub mod sq_ctrl2 {
    pub const FORCE: u32 = 1;
    /// From here on, there is a bit for each of the 16 VMIDs whose waves are counted.
    pub const VMID_SHIFT: u32 = 1;
}

/// States of `CP_PERFMON_CNTL`.
pub mod perfmon {
    pub const RESET: u32 = 0;
    pub const RUN: u32 = 1;
    pub const STOP: u32 = 2;
    /// Beside a state: copy the counts to the registers that are read.
    pub const SAMPLE: u32 = 1 << 10;
}

/// The `SQ_THREAD_TRACE_` registers that only gfx9 has.
pub mod gfx9 {
    pub const PERF_MASK: u32 = 0xc334;
    pub const MODE: u32 = 0xc336;
    pub const TOKEN_MASK2: u32 = 0xc338;
    pub const HIWATER: u32 = 0xc33b;

    pub const MODE_ON: u32 = 1 << 21;
    pub const CTRL_RESET_BUFFER: u32 = 1 << 31;
    pub const STATUS_FULL: u32 = 1 << 31;
}

/// Fields of the `SQ_THREAD_TRACE_` registers from gfx10 on.
pub mod rdna {
    pub const CTRL_ON: u32 = 1;
    pub const STATUS_FINISH_PENDING: u32 = 0x3fc;
    pub const STATUS2_FULL: u32 = 0b11;
    pub const STATUS2_PACKET_LOST: u32 = 1 << 4;
}

/// The `SQ_THREAD_TRACE_` registers that every generation has, and their shared fields.
#[derive(Clone, Copy, Debug)]
pub struct Trace {
    /// Holds bits 43:12 of the buffer's address.
    pub base: u32,
    /// Holds the bits above. Without it, they are in the low bits of `size`.
    pub base_high: Option<u32>,
    pub size: u32,
    pub mask: u32,
    pub token_mask: u32,
    pub ctrl: u32,
    pub status: u32,
    pub status2: Option<u32>,
    pub cntr: u32,
    pub wptr: u32,

    /// Where `size` keeps the count of 4 KiB pages.
    pub size_shift: u32,
    pub status_error: u32,
    pub status_busy: u32,
    /// The bits of `wptr` that count 32-byte units.
    pub wptr_offset: u32,
}

impl Trace {
    pub const fn of(generation: Generation) -> &'static Self {
        const GFX9: Trace = Trace {
            base: 0xc330,
            base_high: Some(0xc337),
            size: 0xc331,
            mask: 0xc332,
            token_mask: 0xc333,
            ctrl: 0xc335,
            status: 0xc33a,
            status2: None,
            cntr: 0xc33c,
            wptr: 0xc339,
            size_shift: 0,
            status_error: 1 << 28,
            status_busy: 1 << 30,
            wptr_offset: 0x3fff_ffff,
        };
        const GFX10: Trace = Trace {
            base: 0x2340,
            base_high: None,
            size: 0x2341,
            mask: 0x2345,
            token_mask: 0x2346,
            ctrl: 0x2347,
            status: 0x2348,
            status2: Some(0x234f),
            cntr: 0x2349,
            wptr: 0x2344,
            size_shift: 8,
            status_error: 1 << 24,
            status_busy: 1 << 25,
            wptr_offset: 0x1fff_ffff,
        };
        const GFX11: Trace = Trace {
            base: 0xd9e8,
            size: 0xd9e9,
            mask: 0xd9ed,
            token_mask: 0xd9ee,
            ctrl: 0xd9ec,
            status: 0xd9f4,
            status2: Some(0xd9f5),
            cntr: 0xd9fa,
            wptr: 0xd9ef,
            ..GFX10
        };
        const GFX12: Trace =
            Trace { base: 0xd9e7, base_high: Some(0xd9e8), size: 0xd9e6, size_shift: 0, ..GFX11 };
        match generation {
            Generation::Gfx9 => &GFX9,
            Generation::Gfx10 => &GFX10,
            Generation::Gfx11 => &GFX11,
            Generation::Gfx12 => &GFX12,
        }
    }
}

/// Fields of [`GCEA_PERFCOUNTER_RSLT_CNTL`]. Its lowest bits choose the counter that is read.
pub mod gcea {
    pub const ENABLE_ANY: u32 = 1 << 24;
    pub const CLEAR_ALL: u32 = 1 << 25;
}
