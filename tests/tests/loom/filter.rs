//! Dispatches that pass without a lock are still counted exactly.
//!
//! Under loom the filter has one slot, so two kernels evict each other.

use wavetap_capture::{RecordingError, Shortfall};
use wavetap_hw::aql::{Dispatch, Packet};
use wavetap_rig::{Rig, dispatches};
use wavetap_session::{GpuId, Options, QueueId, When};

use crate::explore::{beside, explore};

const WANTED: u64 = 0x1000;
const OTHER: u64 = 0x2000;

/// A session that waits for dispatch `number` of the kernel at [`WANTED`], and a queue.
fn waiting_for(number: u64) -> (Rig, QueueId) {
    let (rig, mut options) = (Rig::new(1), dispatches(number..=number));
    if let When::Dispatches(selection) = &mut options.when {
        selection.kernel = Some(format!("{WANTED:x}"));
    }
    rig.start(options);
    rig.init();
    let queue = rig.session.queue_created(GpuId(0)).unwrap();
    (rig, queue)
}

/// Says whether the session put packets of its own around the dispatch. No GPU sees any of them.
fn is_selected(rig: &Rig, queue: QueueId, kernel_object: u64) -> bool {
    let mut written = 0;
    let packet = Packet::dispatch(&Dispatch { kernel_object, ..Dispatch::default() });
    rig.session.intercept(queue, &[packet], |packets| written = packets.len());
    written > 1
}

fn assert_counted(rig: &Rig, dispatches: u64) {
    match rig.exit().shortfalls[..] {
        [Shortfall::Recorder(RecordingError::DispatchPastLast { most, .. })] => {
            assert_eq!(most, dispatches)
        }
        ref other => panic!("{other:?}"),
    }
}

#[test]
fn threads_that_use_up_a_grant_together_lose_no_count() {
    // The last 64 before the wanted dispatch take the slow path, so the grant is for two.
    const NUMBER: u64 = 67;
    explore(4, || {
        let (rig, queue) = waiting_for(NUMBER);
        let twice = move |rig: Rig| (0..2).for_each(|_| assert!(!is_selected(&rig, queue, WANTED)));
        let other = beside(&rig, twice);
        twice(rig.clone());
        other.join().unwrap();

        assert_eq!((5..=NUMBER).find(|_| is_selected(&rig, queue, WANTED)), Some(NUMBER));
    });
}

#[test]
fn no_dispatch_passes_on_another_kernel_s_grant() {
    explore(4, || {
        let (rig, queue) = waiting_for(1000);
        is_selected(&rig, queue, OTHER);
        let other =
            beside(&rig, move |rig| [WANTED, OTHER].map(|key| is_selected(&rig, queue, key)));
        is_selected(&rig, queue, WANTED);
        other.join().unwrap();

        assert_counted(&rig, 2);
    });
}

#[test]
fn a_grant_that_is_taken_back_in_use_is_refunded_exactly() {
    explore(4, || {
        let (rig, queue) = waiting_for(1000);
        let idle = rig.session.create_context(Options::default()).unwrap();
        is_selected(&rig, queue, WANTED);
        let other = beside(&rig, move |rig| [(); 2].map(|()| is_selected(&rig, queue, WANTED)));
        rig.session.stop(idle).unwrap();
        other.join().unwrap();

        assert_counted(&rig, 3);
    });
}
