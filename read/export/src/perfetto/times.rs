//! The tracks of one process's dispatches and ranges, which share the host's clock.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::{self, Write};

use wavetap_analysis::{KernelTimes, Visit};
use wavetap_capture::{Capture, DispatchTime, RangeKind, TimedRange};

use super::schema::*;
use super::{DISPATCH, DISTURBED, GRID, WORKGROUP, Writer, argument, event};
use crate::traces;

/// Dispatches are put in order this many at a time.
const SORTED_TOGETHER: usize = 4096;
/// The search for a free track looks at this many of the latest ones, so that its time is bounded.
const TRACKS_SEARCHED: usize = 1024;

/// What a track shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TrackOwner {
    Queue { gpu: u32, queue: u64 },
    PushedRanges { thread: u32 },
    OtherRanges { thread: u32 },
}

/// Slices on a track must nest. Those that merely overlap go on further tracks of the same name.
struct Track {
    id: u64,
    free_from_ns: u64,
}

struct Tracks {
    process: u64,
    by_owner: HashMap<TrackOwner, Vec<Track>>,
}

impl<W: Write> Writer<W> {
    pub(super) fn times(&mut self, visit: &mut Visit, capture: &Capture) -> io::Result<()> {
        if capture.times.is_empty() {
            return Ok(());
        }
        let run = &capture.run;
        let process =
            run.rank.map_or(format!("process {}", run.pid), |rank| format!("rank {rank}"));
        let simulated = if run.simulated { " (simulated)" } else { "" };
        let process =
            self.track(0, format!("{process}: dispatches and ranges{simulated}"), None)?;
        let mut tracks = Tracks { process, by_owner: HashMap::new() };

        let (mut names, mut waiting) = (HashMap::new(), Vec::new());
        visit.stream_times(&mut KernelTimes::default(), |time, kernel| {
            let name = match names.get(&time.kernel) {
                Some(&name) => name,
                None => self.name(&traces::kernel_label(kernel))?,
            };
            names.insert(time.kernel, name);
            waiting.push((*time, name));
            if waiting.len() == SORTED_TOGETHER {
                self.dispatches(&mut tracks, &mut waiting)?;
            }
            io::Result::Ok(())
        })?;
        self.dispatches(&mut tracks, &mut waiting)?;
        for batch in capture.times.stream() {
            self.ranges(&mut tracks, &batch.ranges)?;
        }
        Ok(())
    }

    /// Each dispatch comes with the id of its name.
    fn dispatches(
        &mut self,
        tracks: &mut Tracks,
        waiting: &mut Vec<(DispatchTime, u64)>,
    ) -> io::Result<()> {
        waiting.sort_by_key(|(time, _)| time.start_ns);
        for (time, name) in waiting.drain(..) {
            let DispatchTime { id, gpu, queue, start_ns, .. } = time;
            let end_ns = time.end_ns.max(start_ns);
            let track =
                self.free_track(tracks, TrackOwner::Queue { gpu, queue }, start_ns, end_ns)?;
            let work_items =
                |sides: [u32; 3]| sides.map(i64::from).into_iter().fold(1, i64::saturating_mul);
            let mut debug_annotations = vec![
                argument(DISPATCH, id as i64),
                argument(GRID, work_items(time.grid)),
                argument(WORKGROUP, work_items(time.workgroup)),
            ];
            debug_annotations.extend(time.is_disturbed.then(|| argument(DISTURBED, 1)));
            let begin = event(TYPE_SLICE_BEGIN, track);
            self.event_at(
                start_ns,
                TrackEvent { name_iid: Some(name), debug_annotations, ..begin },
            )?;
            self.event_at(end_ns, event(TYPE_SLICE_END, track))?;
        }
        Ok(())
    }

    /// A range comes in the batch in which it ended, so an outer one may follow its inner ones in
    /// the file. Perfetto sorts events by their times.
    fn ranges(&mut self, tracks: &mut Tracks, ranges: &[TimedRange]) -> io::Result<()> {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_by_key(|range| (range.thread, range.start_ns, Reverse(range.end_ns)));
        for of_thread in ranges.chunk_by(|one, next| one.thread == next.thread) {
            let thread = of_thread[0].thread;
            // The end and the track of each pushed range that has begun, the innermost last.
            let mut open: Vec<(u64, u64)> = Vec::new();
            for range in of_thread {
                let (start_ns, end_ns) = (range.start_ns, range.end_ns.max(range.start_ns));
                while let Some((end, track)) = open.pop_if(|(end, _)| *end <= start_ns) {
                    self.event_at(end, event(TYPE_SLICE_END, track))?;
                }
                // Names that differ in each range, such as "step 17", would fill a table of names.
                let named = |kind, track| TrackEvent {
                    name: Some(range.name.clone()),
                    ..event(kind, track)
                };
                let nests = open.last().is_none_or(|&(outer_end, _)| end_ns <= outer_end);
                if range.kind == RangeKind::Started || !nests {
                    let track = self.free_track(
                        tracks,
                        TrackOwner::OtherRanges { thread },
                        start_ns,
                        end_ns,
                    )?;
                    self.event_at(start_ns, named(TYPE_SLICE_BEGIN, track))?;
                    self.event_at(end_ns, event(TYPE_SLICE_END, track))?;
                    continue;
                }
                let track = self.free_track(tracks, TrackOwner::PushedRanges { thread }, 0, 0)?;
                if range.kind == RangeKind::Mark {
                    self.event_at(start_ns, named(TYPE_INSTANT, track))?;
                } else {
                    self.event_at(start_ns, named(TYPE_SLICE_BEGIN, track))?;
                    open.push((end_ns, track));
                }
            }
            for (end, track) in open.into_iter().rev() {
                self.event_at(end, event(TYPE_SLICE_END, track))?;
            }
        }
        Ok(())
    }

    /// Takes a track of `owner` that is free from `start_ns` on, until `end_ns`.
    fn free_track(
        &mut self,
        tracks: &mut Tracks,
        owner: TrackOwner,
        start_ns: u64,
        end_ns: u64,
    ) -> io::Result<u64> {
        let owned = tracks.by_owner.entry(owner).or_default();
        let older = owned.len().saturating_sub(TRACKS_SEARCHED);
        if let Some(free) = owned[older..].iter_mut().find(|it| it.free_from_ns <= start_ns) {
            free.free_from_ns = end_ns;
            return Ok(free.id);
        }
        let name = match owner {
            TrackOwner::Queue { gpu, queue } => format!("GPU {gpu}, queue {queue}"),
            TrackOwner::PushedRanges { thread } => format!("thread {thread}"),
            TrackOwner::OtherRanges { thread } => format!("thread {thread}, started ranges"),
        };
        let track = self.track(tracks.process, name, None)?;
        owned.push(Track { id: track, free_from_ns: end_ns });
        Ok(track)
    }
}
