//! Remembers which lines a cache holds. Data always comes from memory.

/// The real L2 has 16 ways and the real L1 more. Eight keep a look-up to one or two host vectors.
const WAYS: usize = 8;
/// The bits of a way that are left to the cache's user. They are zero in a new line.
pub(super) const STATE: u32 = 0x3f;
const OCCUPIED: u32 = STATE + 1;

/// A set-associative cache that evicts the line that was used least recently.
#[derive(Clone, Debug)]
pub(super) struct Cache {
    set_count: usize,
    /// Each has its latest line first. They are allocated at the first access, since most GPUs of a
    /// test stay idle.
    sets: Vec<Set>,
    /// The line that [`Self::touch`] was given last. Scalar loads ask for one line again and again.
    latest: Option<u64>,
}

/// It never lies across two of the host's own cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
struct Set([u32; WAYS]);

/// A line that has just been used.
pub(super) struct Touched<'a> {
    pub was_present: bool,
    /// Only the bits of [`STATE`] may be changed.
    pub way: &'a mut u32,
}

impl Cache {
    pub fn new(size: wavetap_hw::chip::Cache) -> Self {
        let set_count = (size.bytes / size.line_bytes) as usize / WAYS;
        assert!(set_count.is_power_of_two() && set_count > 1);
        Self { set_count, sets: Vec::new(), latest: None }
    }

    /// Says whether `line` was present, and makes it so.
    #[inline(always)]
    pub fn touch(&mut self, line: u64) -> bool {
        self.latest.replace(line) == Some(line) || self.touch_with_state(line).was_present
    }

    #[inline(always)]
    pub fn touch_with_state(&mut self, line: u64) -> Touched<'_> {
        if self.sets.is_empty() {
            self.allocate();
        }
        // Neighbouring lines go to neighbouring sets. The hash of the higher bits spreads arrays and
        // strides that are a power of two apart, and its first 25 bits serve as the tag.
        let set_bits = self.set_count.trailing_zeros();
        let hash = (line >> set_bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = line.wrapping_add(hash >> (64 - set_bits)) as usize & (self.set_count - 1);
        let tag = (hash >> 32) as u32 & !STATE | OCCUPIED;

        let set = &mut self.sets[index].0;
        if set[0] & !STATE == tag {
            return Touched { was_present: true, way: &mut set[0] };
        }
        let mut was_present = false;
        for way in &*set {
            was_present |= way & !STATE == tag;
        }
        if was_present {
            move_to_front(set, tag);
        } else {
            let old = *set;
            *set = std::array::from_fn(|way| if way == 0 { tag } else { old[way - 1] });
        }
        Touched { was_present, way: &mut set[0] }
    }

    pub fn invalidate(&mut self) {
        self.sets.clear();
        self.latest = None;
    }

    /// Clears `bits` in the state of every line.
    pub fn clear_state(&mut self, bits: u32) {
        for way in self.sets.iter_mut().flat_map(|set| &mut set.0) {
            *way &= !bits;
        }
    }

    #[cold]
    fn allocate(&mut self) {
        self.sets.resize(self.set_count, Set([0; WAYS]));
    }
}

#[inline(always)]
fn move_to_front(set: &mut [u32; WAYS], tag: u32) {
    let mut moving = set[0];
    for way in &mut set[1..] {
        std::mem::swap(way, &mut moving);
        if moving & !STATE == tag {
            break;
        }
    }
    set[0] = moving;
}
