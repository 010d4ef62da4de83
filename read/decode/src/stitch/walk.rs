//! Follows one wave through the code.

use std::ops::Range;

use super::anchors::{Anchors, Target};
use super::barrier;
use super::graph::{Graph, NOWHERE, Node};
use crate::code::{Role, TracedAs};
use crate::records::{KEPT, Record, Records};
use crate::{Category, Generation, Instruction, Pc, Site};

/// How many instructions in a row may be stepped over in search of one that fits a record.
const MISMATCH_LIMIT: usize = 1000;

#[derive(Default)]
pub(crate) struct Walk {
    pub anchors: Anchors,
    /// Set before the last records are walked.
    pub wave_end: i64,
    pub unresolved: u64,
    pub misfits: u64,
    /// Instructions that left no record and were given one.
    pub inserted: usize,
    /// When those waited, if the wave's states are kept.
    pub silent_waits: Vec<Range<i64>>,
    /// A barrier without a record that comes before the record being placed.
    silent_wait: Option<Site>,
    node: u32,
    /// The latest end among the resolved records, from which idle time counts.
    front: i64,
    /// The end of the record before the next one.
    previous_end: i64,
    /// Vector instructions that the hardware skipped, each of which may cost a wait its record.
    credits: u32,
    /// Whether the wave's latest `s_setvskip` may have told it to skip vector instructions.
    may_skip_vectors: bool,
}

impl Walk {
    pub fn restart(&mut self, entry: Option<Pc>, begin: i64) {
        let mut anchors = std::mem::take(&mut self.anchors);
        anchors.clear();
        if let Some(entry) = entry {
            anchors.add(0, Target::Known(entry));
        }
        *self = Self { anchors, front: begin, previous_end: begin, ..Self::default() };
    }

    /// Hands the records before `until` to `emit`, each with its site.
    #[inline(always)]
    pub fn run(
        &mut self,
        records: &mut Records,
        until: usize,
        graph: &mut Graph,
        keep_states: bool,
        mut emit: impl FnMut(&Instruction),
    ) {
        while records.first < until {
            self.run_plain(records, until.min(self.anchors.next_index()), graph, &mut emit);
            if self.node == NOWHERE {
                self.run_lost(records, until.min(self.anchors.next_index()), &mut emit);
            }
            if records.first < until {
                let site = self.place(records, graph);
                if let Some(site) = self.silent_wait.take() {
                    let wait = self.make_wait(records);
                    self.silent_waits.extend(keep_states.then_some(wait.time..wait.end));
                    emit(&instruction(&wait, Some(site), &mut self.front));
                }
                let record = records[records.first];
                records.first += 1;
                self.previous_end = record.end;
                self.unresolved +=
                    u64::from(site.is_none() && record.category != Category::Context);
                emit(&instruction(&record, site, &mut self.front));
            }
        }
    }

    /// The common case: goes on for as long as each record plainly matches its instruction.
    #[inline(never)]
    fn run_plain(
        &mut self,
        records: &mut Records,
        until: usize,
        graph: &Graph,
        emit: &mut impl FnMut(&Instruction),
    ) {
        let nodes = &graph.nodes[..];
        let (mut done, mut id, mut front) = (0, self.node, self.front);
        let run = records.run(until);
        while done < run.len() {
            let node = &nodes[id as usize];
            if !node.accepts(run[done].category) {
                std::hint::cold_path();
                if !self.fits_all_the_same(node, run, done, graph.generation) {
                    break;
                }
            }
            let record = &run[done];
            id = node.after(record.category);
            emit(&instruction(record, Some(graph.site(node)), &mut front));
            done += 1;
        }
        self.previous_end = run[..done].last().map_or(self.previous_end, |last| last.end);
        (records.first, self.node, self.front) = (records.first + done, id, front);
    }

    /// A short cut for the two cases of `search` that can fill a whole loop.
    #[inline(always)]
    fn fits_all_the_same(
        &mut self,
        node: &Node,
        run: &mut [Record],
        index: usize,
        generation: Generation,
    ) -> bool {
        let Some((traced_as, role)) = node.kind else { return false };
        if generation != Generation::Gfx9 {
            return self.was_skipped(traced_as, role, run[index].category);
        }
        match run.get_mut(index.wrapping_sub(1)..index + 2) {
            Some([previous, record, next])
                if role == Role::ScaledMatrix && record.category == Category::Valu =>
            {
                retime_scaled_matrix(record, previous.end..next.time);
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn was_skipped(&mut self, traced_as: TracedAs, role: Role, category: Category) -> bool {
        let skipped = category == Category::Immed && can_be_skipped(traced_as, role);
        self.credits = self.credits.saturating_add(skipped.into());
        skipped
    }

    /// Goes on without sites, as a wave must whose code is unknown.
    #[inline(always)]
    fn run_lost(
        &mut self,
        records: &mut Records,
        until: usize,
        emit: &mut impl FnMut(&Instruction),
    ) {
        while records.first < until {
            let record = &records[records.first];
            if matches!(record.category, Category::None | Category::Context) {
                break;
            }
            emit(&instruction(record, None, &mut self.front));
            self.previous_end = record.end;
            self.unresolved += 1;
            records.first += 1;
        }
    }

    /// Finds the site of the first record, whatever stands in the way, and moves past it.
    #[inline(never)]
    fn place(&mut self, records: &mut Records, graph: &mut Graph) -> Option<Site> {
        let index = records.first;
        let anchored = self.anchors.next_index() <= index;
        if anchored {
            self.node = match self.anchors.pop() {
                Some(Target::Known(pc)) => graph.node_at(pc),
                _ => NOWHERE,
            };
        }
        let category = records[index].category;
        let node = match category {
            Category::Context => return None,
            Category::None => {
                records[index].stall = 0;
                Node::default()
            }
            _ if anchored && !is_barrier_wait(&graph.fetch(self.node)) => {
                let node = graph.fetch(self.node);
                let fits = |(traced_as, role): (TracedAs, _)| {
                    traced_as.matches(category)
                        || category == Category::Immed && can_be_skipped(traced_as, role)
                };
                self.misfits += u64::from(!node.kind.is_none_or(fits));
                node
            }
            _ => self.search(records, graph).unwrap_or_default(),
        };
        match node.kind {
            Some((_, Role::MayStartSkipping)) => self.may_skip_vectors = true,
            Some((_, Role::StopsSkipping)) => self.may_skip_vectors = false,
            _ => {}
        }
        self.node = node.after(records[index].category);
        node.kind.map(|_| graph.site(&node))
    }

    /// Steps over instructions until one fits the first record, unless the place is clearly lost.
    fn search(&mut self, records: &mut Records, graph: &mut Graph) -> Option<Node> {
        let index = records.first;
        let mut id = self.node;
        for _ in 0..MISMATCH_LIMIT {
            let category = records[index].category;
            if self.may_skip_vectors {
                id = past_skipped_vectors(id, category, graph);
            }
            let node = graph.fetch(id);
            let (traced_as, role) = node.kind?;
            if role == Role::BarrierWait && graph.silent_barriers {
                let until = records.len.min(index + KEPT).min(self.anchors.next_index());
                let ahead = (index..until).map(|index| records[index].category);
                if barrier::is_silent(&node, ahead, graph) {
                    self.silent_wait = self.silent_wait.or((index > 0).then(|| graph.site(&node)));
                    id = node.next[0];
                    continue;
                }
            }
            if traced_as.matches(category) {
                if role == Role::ScaledMatrix && graph.generation == Generation::Gfx9 {
                    let next = records.get(index + 1).map_or(self.wave_end, |next| next.time);
                    retime_scaled_matrix(&mut records[index], self.previous_end..next);
                }
                return Some(node);
            }
            if traced_as == TracedAs::Branch {
                return None;
            }
            if graph.generation == Generation::Gfx9 {
                // Two instructions that issue together can be reported in the wrong order.
                if records.get(index + 1).is_some_and(|next| traced_as.is(next.category))
                    && graph.fetch(node.next[0]).kind.is_some_and(|next| next.0.is(category))
                {
                    records.swap_with_next(index);
                    continue;
                }
            } else if self.was_skipped(traced_as, role, category) {
                return Some(node);
            }
            match role {
                Role::Waitcnt if self.credits > 0 => {
                    self.credits -= 1;
                    return Some(node);
                }
                Role::Waitcnt | Role::Load => return None,
                // gfx9 drops the record of a message, so stepping over one is no surprise.
                Role::Message => {}
                _ => self.misfits += 1,
            }
            id = node.next[0];
        }
        None
    }

    /// A record for a barrier that left none, which fills the gap before the first record.
    fn make_wait(&mut self, records: &mut Records) -> Record {
        let index = records.first;
        let next = &mut records[index];
        if next.time == self.previous_end && next.end - next.time > 1 {
            next.time += 1;
        }
        self.inserted += 1;
        let time = self.previous_end;
        Record::new(Category::Immed, time..next.time.max(time), 0)
    }
}

/// The hardware reports only the second half of `v_mfma_scale_*`. This adds the first, as far as
/// there is `room` between the records before and after.
#[inline(always)]
fn retime_scaled_matrix(record: &mut Record, room: Range<i64>) {
    if record.time > room.start {
        record.time -= 4;
        record.end += if record.end < room.end { 4 } else { 0 };
    } else if record.end + 4 <= room.end {
        record.end += 4;
    }
}

/// Under `s_setvskip`, a vector instruction never issues, and so leaves no record. The trace does
/// not tell the bit that was set, but a record of `category` that does not fit shows it.
fn past_skipped_vectors(mut id: u32, category: Category, graph: &mut Graph) -> u32 {
    loop {
        let node = graph.fetch(id);
        match node.kind {
            Some((traced_as, _)) if traced_as.is_vector() && !traced_as.matches(category) => {
                id = node.next[0]
            }
            _ => return id,
        }
    }
}

fn is_barrier_wait(node: &Node) -> bool {
    matches!(node.kind, Some((_, Role::BarrierWait)))
}

/// From gfx10 on, an instruction with nothing to do is reported as an immediate.
#[inline]
pub(super) fn can_be_skipped(traced_as: TracedAs, role: Role) -> bool {
    traced_as.is_vector() || role == Role::Prefetch
}

#[inline(always)]
fn instruction(record: &Record, site: Option<Site>, front: &mut i64) -> Instruction {
    let mut idle = 0;
    if site.is_some() {
        idle = (record.time - *front).max(0);
        *front = record.end.max(*front);
    }
    Instruction {
        site,
        category: record.category,
        time: record.time as u64,
        stall: record.stall as u64,
        duration: (record.end - record.time) as u64,
        idle: idle as u64,
    }
}
