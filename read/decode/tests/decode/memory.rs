//! Statistics take the same memory however long the trace.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use wavetap_decode::{Statistics, decode};
use wavetap_decode_rig::generate::Recipe;

use crate::generated::GENERATIONS;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

/// Counts the bytes that each thread asks for, freed or not.
struct Counting;

// SAFETY: every request goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller keeps `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` came from `System` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn long_waves_and_many_waves_allocate_no_more_than_a_few_short_ones() {
    for generation in GENERATIONS {
        let allocated = |waves, passes| {
            let trace = Recipe { generation, seed: 3, waves, passes, rarities: false }.generate();
            let before = ALLOCATED.get();
            let mut statistics = Statistics::default();
            let outcome =
                decode(&trace.bytes, &trace.listing, &trace.listing.loads, &mut statistics);
            assert!(outcome.unwrap().is_complete());
            ALLOCATED.get() - before
        };
        let small = allocated(8, 2);
        assert!(small < 512 << 10, "{generation:?}: {small}");
        for large in [allocated(8, 100), allocated(400, 2)] {
            assert!(large < small + 8192, "{generation:?}: {large} against {small}");
        }
    }
}
