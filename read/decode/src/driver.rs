//! The markers that a graphics driver writes into a trace for Radeon GPU Profiler.
//!
//! A marker is a few words, written to two registers in turn. The layouts are those that Mesa's
//! `ac_sqtt.h` declares.

use crate::bits::{field, flag};

/// The kinds of marker, which are the low four bits of the first word.
const EVENT: u64 = 0;
const COMMAND_BUFFER_START: u64 = 1;
const COMMAND_BUFFER_END: u64 = 2;
const BARRIER_START: u64 = 3;
const BARRIER_END: u64 = 4;
const USER_EVENT: u64 = 5;
const LAYOUT_TRANSITION: u64 = 9;
const BIND_PIPELINE: u64 = 12;

/// The API calls that an event may stand for.
const DISPATCH: u64 = 6;
const DISPATCH_INDIRECT: u64 = 7;
/// The one kind of user event that has no text.
const POP_LABEL: u64 = 1;
/// Bits of a barrier's end. After either wait, every earlier draw has finished.
const WAITED_FOR_END_OF_PIPE: u32 = 27;
const WAITED_FOR_PIXEL_SHADERS: u32 = 29;

/// A dispatch that the driver announces. Its [`Launch`](crate::Launch) follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MarkedDispatch {
    /// How many workgroups the program asked for. It is `None` for an indirect dispatch, and for
    /// one that the driver makes itself.
    pub workgroups: Option<[u32; 3]>,
}

/// Reads the markers of one pipe.
#[derive(Clone, Copy, Default)]
pub(crate) struct DriverMarkers {
    /// The first words of the marker that is being written, and how many it has had.
    words: [u32; 6],
    count: usize,
    /// A draw has begun, and no barrier has waited for it since.
    pub may_be_drawing: bool,
}

impl DriverMarkers {
    /// Takes one word, and returns the dispatch that it completes.
    pub fn write(&mut self, word: u32) -> Option<MarkedDispatch> {
        if let Some(kept) = self.words.get_mut(self.count) {
            *kept = word;
        }
        self.count += 1;
        if self.count < self.length() {
            return None;
        }
        self.count = 0;
        let first = u64::from(self.words[0]);
        match field(first, 0, 3) {
            EVENT => return self.event(),
            BARRIER_END
                if flag(first, WAITED_FOR_END_OF_PIPE) || flag(first, WAITED_FOR_PIXEL_SHADERS) =>
            {
                self.may_be_drawing = false;
            }
            _ => {}
        }
        None
    }

    /// The driver's own copies and clears are named for the API call, whether they draw or
    /// dispatch. Only a dispatch has a size, so any other event may be a draw.
    fn event(&mut self) -> Option<MarkedDispatch> {
        let [first, _, _, x, y, z] = self.words;
        let (call, has_size) = (field(first.into(), 7, 30), flag(first.into(), 31));
        if has_size || call == DISPATCH_INDIRECT {
            return Some(MarkedDispatch { workgroups: (call == DISPATCH).then_some([x, y, z]) });
        }
        self.may_be_drawing = true;
        None
    }

    /// How many words the current marker has, as far as its words so far tell.
    fn length(&self) -> usize {
        let first = u64::from(self.words[0]);
        match field(first, 0, 3) {
            EVENT if flag(first, 31) => 6,
            EVENT | COMMAND_BUFFER_END | BIND_PIPELINE => 3,
            COMMAND_BUFFER_START => 4,
            BARRIER_START | BARRIER_END | LAYOUT_TRANSITION => 2,
            USER_EVENT if field(first, 12, 19) == POP_LABEL => 1,
            USER_EVENT if self.count < 2 => 2,
            USER_EVENT => 2 + self.words[1].div_ceil(4) as usize,
            _ => 1 + field(first, 4, 6) as usize,
        }
    }
}
