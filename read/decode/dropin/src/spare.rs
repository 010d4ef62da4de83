//! Keeps the instruction arrays of delivered waves for the next ones.
//!
//! Faulting in fresh pages takes nearly as long as decoding, and a client decodes buffer after
//! buffer. So a thread keeps some arrays between calls too.

use std::cell::Cell;

use crate::abi::Inst;

const KEPT_BYTES: usize = 32 << 20;

thread_local! {
    static KEPT: Cell<Vec<Vec<Inst>>> = const { Cell::new(Vec::new()) };
}

pub struct Spare(Vec<Vec<Inst>>);

impl Spare {
    /// rocprofv3 decodes while its process exits, when the thread's storage may be gone.
    pub fn take() -> Self {
        Self(KEPT.try_with(Cell::take).unwrap_or_default())
    }

    pub fn array(&mut self) -> Vec<Inst> {
        self.0.pop().unwrap_or_default()
    }

    pub fn put_back(&mut self, mut array: Vec<Inst>) {
        array.clear();
        self.0.push(array);
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        let mut room = KEPT_BYTES / size_of::<Inst>();
        self.0.retain(|array| room.checked_sub(array.capacity()).map(|left| room = left).is_some());
        _ = KEPT.try_with(|kept| kept.set(std::mem::take(&mut self.0)));
    }
}
