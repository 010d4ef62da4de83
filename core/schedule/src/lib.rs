//! Decides which dispatches are recorded, and who waits for whom.
//!
//! The [`Scheduler`] takes events and gives effects, as the core inside it does. It has no lock, no
//! backend and no clock, so a search can visit every state that a small program can bring it to.
//!
//! # The life of one dispatch
//!
//! The program launches a kernel, and the session asks [`Scheduler::launch`] what to put into the
//! queue. Suppose that a context selects this dispatch. The scheduler opens a *window* for it, and
//! answers with signals, from which the session builds barrier packets. One barrier reports that
//! the dispatch is next in its queue, a second keeps it waiting, and a third, after the dispatch,
//! holds back the rest of the queue. The dispatch itself completes a signal of ours, and its own
//! completion signal is withheld. The launch then returns, and the program goes on launching.
//!
//! The session keeps reading the signals that [`Scheduler::watched_signals`] lists, and reports
//! them to [`Scheduler::observe`]. When the first barrier has been reached, the window gets its
//! *turn*, which one window of a GPU has at a time. Dispatches that nobody selected, but that were
//! launched near a window, are *bystanders*. Each stands behind a barrier on the GPU's hold signal.
//! The turn sets that signal, and waits for the bystanders that are already running. Then it asks
//! the core for a permit, and once the hardware is recording it lets the dispatch go.
//!
//! When the dispatch has completed, the core has the hardware stopped and read, and the scheduler
//! asks the session to store the window's answer. Only when that is done does it deliver the
//! withheld signal and let every queue go. So whatever kills a program that has seen the kernel
//! end, the result is in the capture. When the last barrier has been passed, the window's signals
//! are given back for the next one.
//!
//! A frame and a run of consecutive dispatches are windows too. They differ only in when they stop
//! taking dispatches.
//!
//! # Timed dispatches
//!
//! A dispatch that is only timed gets no window and no barrier. It completes a [`StandIn`] in place
//! of its own signal. If it is in a window too, the window withholds the stand-in as it would have
//! withheld the program's signal. [`Hottest`] uses the times to choose which dispatches are traced.
//!
//! # Work that does not end
//!
//! A kernel may be waiting for something that we hold, as when it polls a flag that another queue's
//! kernel sets. We cannot tell that from a long kernel, so each wait has a deadline, after which
//! everything is let go and the answer says that the GPU was shared. Each deadline that passes makes
//! the next ones eight times as short, and a kernel that has missed one is not waited for again.
//! All such waits on a GPU therefore add up to less than 8/7 of the first.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod gpu;
mod hottest;
mod launch;
mod messages;
mod scheduler;
mod selector;
mod timer;
mod window;

pub use hottest::{Hottest, KernelNumber, Measured, Untraced};
pub use launch::{Gate, Launch, MOST_SIGNALS_OF_A_LAUNCH, Membership, Need, Route, Routed};
pub use messages::{
    Command, Effect, Ending, Event, KernelSerial, Observation, Patience, PlantedFault, QueueId,
    Signal, Verdict, WindowId,
};
pub use scheduler::Scheduler;
pub use selector::{ANY_NUMBER, MOST_RETRIES, Rule, Selector, Takes};
pub use timer::{Ended, StandIn};
