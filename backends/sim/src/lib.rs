//! Carries out the session's effects on the simulated GPU, in process and deterministically.
//!
//! [`Runtime`] stands where ROCr stands in a real program. It has no threads: the GPUs and the
//! session advance while a caller waits, on a clock that is simulated too.
//!
//! ```
//! use std::sync::Arc;
//! use wavetap_capture::{Capture, Run, Status};
//! use wavetap_session::{Deadlines, MemoryOutput, Options, Session};
//! use wavetap_sim::{Config, Hardware, Matmul, Runtime};
//!
//! let output = Arc::new(MemoryOutput::default());
//! let session = Arc::new(Session::new(Run::default(), output.clone(), Deadlines::default()));
//! session.start(session.create_context(Options::default())?)?;
//!
//! let runtime = Runtime::init(&session, &Hardware::new(&Config::default(), 1));
//! Matmul::load(&runtime, 0)?.run(&runtime, runtime.create_queue(0)?, 32)?;
//! runtime.shut_down();
//!
//! assert_eq!(Capture::from_bytes(output.bytes())?.status(), Status::Complete);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod backend;
mod direct;
mod hardware;
mod matmul;
mod runtime;
mod sampler;

pub use direct::DirectTrace;
pub use hardware::Hardware;
pub use matmul::{Matmul, Product};
pub use runtime::{Error, Module, Queue, Runtime};
pub use wavetap_sim_gpu::Config;
