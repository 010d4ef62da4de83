//! What a client asks of a context.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wavetap_codeobj::{KernelPattern, PatternError};
use wavetap_core::{GpuId, GpuSet, Request, Scope, Service};

use crate::What;

/// What a context records, where and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Places in the runtime's list of GPUs, after `ROCR_VISIBLE_DEVICES`. Empty for all.
    pub gpus: Vec<u32>,
    pub what: What,
    pub when: When,
    pub trace: TraceOptions,
    /// Record nothing until [`Annotation::Trigger`](crate::Annotation::Trigger), and again after
    /// each. The text names the trigger in messages. It has no effect with [`When::Always`].
    pub trigger: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum When {
    /// From start to stop, whatever the GPU runs.
    #[default]
    Always,
    /// Around single dispatches that are launched between start and stop.
    Dispatches(Selection),
    /// Around all that is launched between two boundaries.
    Frames(Frames),
}

/// Which frames to take. Frame N follows boundary N, and both count from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Frames {
    /// The name of a kernel whose dispatch ends a frame, or of a marker or range that begins one.
    pub marker: Option<String>,
    /// Besides the frame after each trigger.
    pub numbers: Vec<RangeInclusive<u64>>,
    /// Let a later frame replace one that other settings would have traced better.
    pub retry: bool,
}

/// Which dispatches to take.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// A regular expression or a name, as [`KernelPattern`] takes it.
    pub kernel: Option<String>,
    /// From 1, among each kernel's dispatches on one GPU. If empty, a trace takes the first,
    /// with retries.
    pub dispatches: Vec<RangeInclusive<u64>>,
    /// Only those launched while a range of this name is open.
    pub range: Option<String>,
    /// Like `kernel`, for those to leave out.
    pub exclude: Option<String>,
    /// Follow every dispatch, so that a selected one can wait for all that came before.
    pub serialize_all: bool,
    /// Put this many of the GPU's dispatches, of any kernel, into one trace that begins with the
    /// selected one. Another that is selected among them begins the count anew.
    pub consecutive: Option<NonZero<u64>>,
    /// Time every dispatch, and trace a warm one of each of this many matching kernels that cost
    /// most. A kernel that is overtaken later keeps its trace.
    pub hottest: Option<NonZero<u32>>,
}

/// A setting that is given is never changed. The others are chosen, and improved on a retry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TraceOptions {
    pub target_cu: Option<u32>,
    pub se_mask: Option<u64>,
    pub simd_mask: Option<u32>,
    /// In place of `simd_mask`: a mask on gfx9, and from gfx10 on one SIMD's number.
    pub simd_select: Option<u32>,
    /// How seldom counters go into the trace, from 1 to 32.
    pub counter_period: Option<u32>,
    /// Only the traced unit's counters go into the trace.
    pub count_target_only: bool,
    /// Trace only when waves start and end, and no instructions.
    pub waves_only: bool,
    /// For all traced engines together.
    pub buffer_size: Option<u64>,
    /// Without `buffer_size`, what each engine gets before any retry.
    pub first_slice: Option<u64>,
}

/// How long the session waits. None of these limits a kernel of the program.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deadlines {
    /// For a packet of ours, before its GPU counts as hung.
    pub packet: Duration,
    /// For other queues' kernels, before a selected dispatch runs beside them.
    pub clearing: Duration,
    /// For a selected dispatch, before other queues are let go: it may be waiting for one of them.
    pub isolation: Duration,
    /// For selected dispatches, when their queue or the process is about to end.
    pub grace: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        let [packet, clearing, isolation, grace] = [10, 1, 5, 1].map(Duration::from_secs);
        Self { packet, clearing, isolation, grace }
    }
}

/// Options that no GPU would accept.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InvalidOptions {
    #[error("the kernel pattern is not a regular expression: {0}")]
    Pattern(#[from] PatternError),
    #[error("dispatches count from 1, and a range gives its lower end first")]
    Dispatches,
    #[error("there is no GPU {0}; they count from 0 to at most {most}", most = GpuSet::CAPACITY - 1)]
    Gpu(u32),
    #[error(transparent)]
    Trace(#[from] crate::trace::Impossible),
    #[error(transparent)]
    Mismatch(#[from] crate::Mismatch),
}

impl Options {
    /// Checks all that can be checked before the GPUs are known.
    pub fn validate(&self) -> Result<(), InvalidOptions> {
        if let Some(&gpu) = self.gpus.iter().find(|&&gpu| gpu as usize >= GpuSet::CAPACITY) {
            return Err(InvalidOptions::Gpu(gpu));
        }
        if let When::Dispatches(selection) = &self.when {
            selection.patterns()?;
            if selection.dispatches.iter().any(|range| range.is_empty() || range.contains(&0)) {
                return Err(InvalidOptions::Dispatches);
            }
        }
        self.what.check(&self.when)?;
        Ok(self.trace.check_anywhere()?)
    }

    pub(crate) fn selection(&self) -> Option<&Selection> {
        if let When::Dispatches(selection) = &self.when { Some(selection) } else { None }
    }

    pub(crate) fn request(&self) -> Request {
        let listed = self.gpus.iter().map(|&gpu| GpuId(gpu as u8));
        // A sampler runs throughout, and its samples are chosen afterwards.
        let service = self.what.service();
        let is_device_wide = match service {
            Service::Sampling => true,
            Service::Times => false,
            _ => self.when == When::Always,
        };
        Request {
            service,
            scope: if is_device_wide { Scope::Device } else { Scope::Dispatch },
            gpus: if self.gpus.is_empty() { GpuSet::ALL } else { listed.collect() },
        }
    }
}

impl Selection {
    /// `kernel` and `exclude`.
    pub(crate) fn patterns(&self) -> Result<[Option<KernelPattern>; 2], InvalidOptions> {
        let compile = |text: &Option<String>| text.as_deref().map(str::parse).transpose();
        Ok([compile(&self.kernel)?, compile(&self.exclude)?])
    }

    /// The patterns, for a message.
    pub(crate) fn describe(&self) -> Option<String> {
        let kernel = self.kernel.as_deref().map(wavetap_codeobj::shorten);
        let Some(exclude) = self.exclude.as_deref().map(wavetap_codeobj::shorten) else {
            return kernel;
        };
        Some(format!("{} but not {exclude}", kernel.as_deref().unwrap_or(".")))
    }
}
