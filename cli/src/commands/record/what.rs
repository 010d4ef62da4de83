//! The options that say what to record.

use wavetap_session::{Options, TraceOptions};

use crate::typed::{self, List};

#[derive(clap::Args)]
#[command(next_help_heading = "What")]
pub struct What {
    /// Record a thread trace (the default)
    #[arg(long, aliases = ["att", "advanced-thread-trace"])]
    trace: bool,

    /// For all traced engines together [default: 32MiB each, and more on a retry]
    #[arg(long, alias = "att-buffer-size", value_name = "SIZE", value_parser = typed::size)]
    buffer_size: Option<u64>,

    /// The compute unit of each engine whose instructions are traced [default: 1, or one that works]
    #[arg(long, alias = "att-target-cu", value_name = "N", value_parser = typed::number::<u32>)]
    target_cu: Option<u32>,

    /// The shader engines to trace [default: 0x55555555]
    #[arg(long, alias = "att-shader-engine-mask", value_name = "MASK", value_parser = typed::number::<u64>)]
    se_mask: Option<u64>,

    /// The SIMDs to trace; from gfx10 on, just one [default: all]
    #[arg(long, value_name = "MASK", value_parser = typed::number::<u32>)]
    simd_mask: Option<u32>,

    /// Only these GPUs, counted from 0 among those that ROCR_VISIBLE_DEVICES leaves
    #[arg(long, alias = "att-gpu-index", value_name = "LIST", value_parser = typed::list)]
    gpu: Vec<List>,
}

impl What {
    pub fn apply(self, options: &mut Options) {
        // Each range is cut just past the limit, so that a vast one is refused and not spelt out.
        let gpus = List::join(self.gpu).into_iter().flat_map(|range| range.take(65));
        options.gpus = gpus.map(|gpu| gpu.try_into().unwrap_or(u32::MAX)).collect();
        let Self { target_cu, se_mask, simd_mask, buffer_size, .. } = self;
        options.trace =
            TraceOptions { target_cu, se_mask, simd_mask, buffer_size, ..TraceOptions::default() };
    }
}
