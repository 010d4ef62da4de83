//! A command processor never sees a valid header, or a doorbell, before the packet behind it.

use std::sync::Arc;

use loom::sync::atomic::Ordering::{Acquire, Relaxed};
use loom::sync::atomic::{AtomicBool, AtomicU32};
use wavetap_hsa::publish::{Fences, Slot};

use crate::explore::{explore, spawn};

const BYTE: u8 = 7;
const WORD: u32 = u32::from_le_bytes([BYTE; 4]);

fn race(publish: fn(&Slot, &dyn Fn())) {
    let ring = Arc::new((Slot::default(), AtomicBool::new(false)));
    let shared = ring.clone();
    let processor = spawn(move || {
        let (slot, doorbell) = &*shared;
        // A processor that is already awake reads the header without waiting for the doorbell.
        if doorbell.load(Acquire) || slot[0].load(Acquire) == WORD {
            let whole = |word: &AtomicU32| word.load(Relaxed) == WORD;
            assert!(slot.iter().all(whole), "the GPU saw a torn packet");
        }
    });
    publish(&ring.0, &|| ring.1.store(true, Relaxed));
    processor.join().unwrap();
}

#[test]
fn a_published_packet_is_whole() {
    explore(4, || race(|slot, ring| Fences::Store.publish(slot, &[BYTE; 64], ring)));
    explore(4, || race(|slot, ring| Fences::Full.publish(slot, &[BYTE; 64], ring)));
}

#[test]
#[should_panic(expected = "torn packet")]
fn the_same_stores_without_fences_tear() {
    explore(4, || {
        race(|slot, ring| {
            slot.iter().rev().for_each(|word| word.store(WORD, Relaxed));
            ring();
        })
    });
}
