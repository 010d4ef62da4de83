//! Contexts, frames and the capture. The doc comments here become those of the C header.

#![allow(clippy::missing_safety_doc, reason = "the header's opening states the one contract")]

use std::ffi::{c_char, c_int};
use std::num::NonZero;
use std::os::fd::IntoRawFd;
use std::time::Duration;

use wavetap_api::{
    Context, ContextState, CounterOptions, Frames, LocalRecorder, Options, Profiler, Refusal,
    SampleOptions, Selection, TraceOptions, What, When,
};
use wavetap_session as session;

use crate::{Error, Process, answer, place, read_sized, read_text, wavetap_status};

/// When a started context records.
#[repr(C)]
pub enum wavetap_scope {
    /// From start to stop, whatever the GPU runs.
    WAVETAP_SCOPE_DEVICE = 0,
    /// Around single dispatches that are launched between start and stop.
    WAVETAP_SCOPE_DISPATCH = 1,
    /// Around all that is launched between two calls of `wavetap_frame`.
    WAVETAP_SCOPE_FRAME = 2,
}

/// What a context records. For several services, make a context for each.
#[repr(C)]
pub enum wavetap_service {
    WAVETAP_SERVICE_TRACE = 0,
    WAVETAP_SERVICE_HOST_TRAP_SAMPLES = 1,
    WAVETAP_SERVICE_STOCHASTIC_SAMPLES = 2,
    WAVETAP_SERVICE_COUNTERS = 3,
    /// The start and end of each dispatch, which the view "kernels" ranks.
    WAVETAP_SERVICE_TIMES = 4,
}

/// A context's settings. Set `size`, and leave the rest zero for the defaults.
#[repr(C)]
pub struct wavetap_options {
    /// `sizeof(wavetap_options)`.
    pub size: u32,
    /// A `wavetap_scope`.
    pub scope: u32,
    /// A bit for each GPU, in the runtime's order. By default, all.
    pub gpu_mask: u64,
    /// A regular expression for the names of the kernels. By default, all of the program's.
    pub kernel: *const c_char,
    /// From 1, among each kernel's dispatches. By default, the first.
    pub first_dispatch: u64,
    pub last_dispatch: u64,
    /// Bytes for all traced shader engines together.
    pub buffer_size: u64,
    pub se_mask: u64,
    pub simd_mask: u32,
    /// The compute unit to trace, plus 1.
    pub target_cu_plus_one: u32,
    /// From 0. A `last_frame` of 0 means `first_frame`.
    pub first_frame: u64,
    pub last_frame: u64,
    /// A `wavetap_service`.
    pub service: u64,
    /// Names, with commas between, as `wavetap counters` lists them. With a trace, SQ counters.
    pub counters: *const c_char,
    /// Between samples: microseconds, or cycles if stochastic. Between readings of device-wide
    /// counters: microseconds; by default they are read once, at the stop.
    pub interval: u64,
    /// Only dispatches that are launched while a range of this name is open.
    pub range: *const c_char,
    /// If not 0, nothing is recorded before `wavetap_trigger`. After each call the dispatches are
    /// counted from 1 again, or the next whole frame is taken.
    pub waits_for_trigger: u64,
    /// If not 0, times every dispatch, and traces a warm one of this many kernels that cost most.
    pub hottest: u64,
}

/// A handle is never 0, and is never used again.
pub type wavetap_context = u64;

/// How far a context has come.
#[repr(C)]
pub enum wavetap_context_stage {
    /// There is no runtime yet.
    WAVETAP_CONTEXT_PENDING = 0,
    WAVETAP_CONTEXT_RESOURCES_READY = 1,
    /// The runtime is ready, and the context is stopped.
    WAVETAP_CONTEXT_QUEUES_INTERPOSED = 2,
    WAVETAP_CONTEXT_ACTIVE = 3,
}

/// Makes a stopped context. With null options, it traces every GPU from start to stop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_context_create(
    options: *const wavetap_options,
    context: *mut wavetap_context,
) -> wavetap_status {
    answer(|| {
        // SAFETY: the header asks for null or valid pointers, and any bytes are valid options.
        let (options, context) = unsafe { (read_sized(options)?.convert()?, place(context)?) };
        Process::addressed(|process| {
            process.check_in_time()?;
            *context = process.contexts.insert(process.profiler.context(options)?.into())?;
            Ok(())
        })
    })
}

/// Before `hsa_init`, the start is remembered and carried out once queues are interposed.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_context_start(context: wavetap_context) -> wavetap_status {
    answer(|| act(context, Context::start))
}

/// A device-wide trace is in the capture when this returns. Wait for your kernels first.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_context_stop(context: wavetap_context) -> wavetap_status {
    answer(|| act(context, Context::stop))
}

/// Stops the context, and gives up its handle.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_context_destroy(context: wavetap_context) -> wavetap_status {
    answer(|| Process::addressed(|process| Ok(process.contexts.remove(context)?.destroy()?)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_context_get_stage(
    context: wavetap_context,
    stage: *mut wavetap_context_stage,
) -> wavetap_status {
    use wavetap_context_stage::*;
    answer(|| {
        // SAFETY: the header asks for null or valid pointers. The old value is not read.
        let stage = unsafe { place(stage.cast::<std::mem::MaybeUninit<_>>()) }?;
        act(context, |context| {
            stage.write(match context.state().ok_or(session::Error::Refused(Refusal::Closed))? {
                ContextState::Pending => WAVETAP_CONTEXT_PENDING,
                ContextState::ResourcesReady => WAVETAP_CONTEXT_RESOURCES_READY,
                ContextState::QueuesInterposed => WAVETAP_CONTEXT_QUEUES_INTERPOSED,
                ContextState::Active => WAVETAP_CONTEXT_ACTIVE,
            });
            Ok(())
        })
    })
}

/// Marks a frame boundary. Frame N is what is launched between calls N and N+1, from 0.
/// A call that ends a traced frame returns when that frame's result is stored.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_frame() -> wavetap_status {
    answer(|| {
        Process::addressed(|process| {
            process.profiler.frame();
            Ok(())
        })
    })
}

/// Opens a named range, as ROCTx does. A context with that `range` selects dispatches inside it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_range_begin(name: *const c_char) -> wavetap_status {
    // SAFETY: the header asks for null or valid pointers.
    annotate_range(unsafe { read_text(name) }, Profiler::begin_range)
}

/// Closes a range of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_range_end(name: *const c_char) -> wavetap_status {
    // SAFETY: the header asks for null or valid pointers.
    annotate_range(unsafe { read_text(name) }, Profiler::end_range)
}

/// Has each started context that `waits_for_trigger` record once more.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_trigger() -> wavetap_status {
    answer(|| {
        Process::addressed(|process| {
            process.profiler.trigger();
            Ok(())
        })
    })
}

/// Waits until each dispatch and frame that has been selected has its result, or else for
/// `milliseconds`, after which it gives `WAVETAP_BUSY`. A frame has none before its closing boundary.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_wait(milliseconds: u32) -> wavetap_status {
    let patience = Duration::from_millis(milliseconds.into());
    answer(|| {
        Process::addressed(|process| {
            process.profiler.wait(patience).then_some(()).ok_or(Error::Unfinished)
        })
    })
}

/// Opens the capture for reading. Its first `length` bytes are a whole capture file with everything
/// so far. Recording goes on. Close the descriptor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_capture_open(
    descriptor: *mut c_int,
    length: *mut u64,
) -> wavetap_status {
    answer(|| {
        // SAFETY: the header asks for null or valid pointers.
        let (descriptor, length) = unsafe { (place(descriptor)?, place(length)?) };
        Process::addressed(|process| {
            let cannot = |error| Error::File(format!("cannot open the capture: {error}"));
            let LocalRecorder { session, file } = &process.recorder;
            let (file, sealed) = file.snapshot(session).map_err(cannot)?;
            (*descriptor, *length) = (file.into_raw_fd(), sealed);
            Ok(())
        })
    })
}

fn annotate_range(name: Option<String>, annotate: fn(&Profiler, &str)) -> wavetap_status {
    answer(|| {
        let name = name.ok_or(Error::Argument("the range's name is null"))?;
        Process::addressed(|process| {
            annotate(&process.profiler, &name);
            Ok(())
        })
    })
}

fn act(
    handle: wavetap_context,
    action: impl FnOnce(&Context) -> Result<(), wavetap_api::Error>,
) -> Result<(), Error> {
    Process::addressed(|process| Ok(action(&*process.contexts.get(handle)?)?))
}

impl wavetap_options {
    /// # Safety
    ///
    /// `kernel`, `counters` and `range` are null or C strings.
    unsafe fn convert(&self) -> Result<Options, Error> {
        let trace = TraceOptions {
            target_cu: self.target_cu_plus_one.checked_sub(1),
            se_mask: Some(self.se_mask).filter(|&mask| mask != 0),
            simd_mask: Some(self.simd_mask).filter(|&mask| mask != 0),
            buffer_size: Some(self.buffer_size).filter(|&size| size != 0),
            ..TraceOptions::default()
        };
        let gpus = (0..u64::BITS).filter(|gpu| self.gpu_mask >> gpu & 1 == 1).collect();
        // SAFETY: as the caller says.
        let [kernel, counters, range] =
            [self.kernel, self.counters, self.range].map(|text| unsafe { read_text(text) });
        let (when, what) = (self.when(kernel, range)?, self.what(&counters.unwrap_or_default())?);
        let trigger = (self.waits_for_trigger != 0).then(|| "wavetap_trigger".to_owned());
        if trigger.is_some() && when == When::Always {
            return Err(Error::Argument("a trigger needs WAVETAP_SCOPE_DISPATCH or _FRAME"));
        }
        Ok(Options { gpus, what, when, trace, trigger })
    }

    fn what(&self, counters: &str) -> Result<What, Error> {
        use wavetap_service::*;
        let names = counters.split(',').map(str::trim).filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(str::to_owned).collect();
        let interval = Some(self.interval).filter(|&interval| interval != 0);
        let is = |service| self.service == service as u64;
        let stochastic = is(WAVETAP_SERVICE_STOCHASTIC_SAMPLES);
        if is(WAVETAP_SERVICE_TRACE) && interval.is_none() {
            Ok(if names.is_empty() { What::Trace } else { What::CountedTrace(names) })
        } else if (stochastic || is(WAVETAP_SERVICE_HOST_TRAP_SAMPLES)) && names.is_empty() {
            Ok(What::Samples(SampleOptions { stochastic, interval }))
        } else if is(WAVETAP_SERVICE_TIMES) && names.is_empty() && interval.is_none() {
            Ok(What::Times)
        } else if is(WAVETAP_SERVICE_COUNTERS) {
            let interval = interval.map(Duration::from_micros);
            Ok(What::Counters(CounterOptions { names, interval }))
        } else {
            Err(Error::Argument("options.service is unknown, or takes no counters or no interval"))
        }
    }

    fn when(&self, kernel: Option<String>, range: Option<String>) -> Result<When, Error> {
        use wavetap_scope::*;
        let span = |first, last| first..=if last == 0 { first } else { last };
        let numbered = self.first_dispatch | self.last_dispatch != 0;
        let hottest = NonZero::new(self.hottest.try_into().unwrap_or(u32::MAX));
        let is = |scope| self.scope == scope as u32;
        if (kernel.is_some() || range.is_some() || hottest.is_some() || numbered)
            && !is(WAVETAP_SCOPE_DISPATCH)
        {
            Err(Error::Argument(
                "a kernel, a range, a dispatch number or hottest needs WAVETAP_SCOPE_DISPATCH",
            ))
        } else if self.first_frame | self.last_frame != 0 && !is(WAVETAP_SCOPE_FRAME) {
            Err(Error::Argument("a frame number needs WAVETAP_SCOPE_FRAME"))
        } else if is(WAVETAP_SCOPE_DEVICE) {
            Ok(When::Always)
        } else if is(WAVETAP_SCOPE_DISPATCH) {
            let wanted = numbered.then(|| span(self.first_dispatch, self.last_dispatch));
            let dispatches = wanted.into_iter().collect();
            Ok(When::Dispatches(Selection {
                kernel,
                dispatches,
                range,
                hottest,
                ..Selection::default()
            }))
        } else if is(WAVETAP_SCOPE_FRAME) {
            // Frame 0 is the default only for a context that has no trigger to choose its frames.
            let is_chosen_by_trigger =
                self.waits_for_trigger != 0 && self.first_frame | self.last_frame == 0;
            let numbers = if is_chosen_by_trigger {
                Vec::new()
            } else {
                vec![span(self.first_frame, self.last_frame)]
            };
            Ok(When::Frames(Frames { numbers, ..Frames::default() }))
        } else {
            Err(Error::Argument("options.scope is not a wavetap_scope"))
        }
    }
}
