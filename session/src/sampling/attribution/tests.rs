use super::*;

const SLOTS: u64 = 64;
const DOORBELL: u64 = 0x7f00_0018;
/// Times are in nanoseconds.
const CLOCK_ERROR: u64 = 10_000;

/// Places packet `index` of queue 1, as the selected dispatch of the same number.
fn place(attribution: &mut Attribution, index: u64, read_index: u64, time: u64, is_serial: bool) {
    let dispatch = PlacedDispatch { queue: 1, selected: Some(index), is_serial };
    attribution.place(dispatch, &placement(index, read_index, time));
}

fn placement(index: u64, read_index: u64, time: u64) -> Placement {
    Placement {
        doorbell: DOORBELL,
        ring_slots: SLOTS,
        index,
        read_index,
        observed: time..time,
        clock_error: CLOCK_ERROR,
        shortest_dispatch: 500,
    }
}

fn owner(attribution: &Attribution, index: u64, time: u64) -> Owner {
    let (owner, span) = attribution.owner(RingSlot::new(DOORBELL, index, SLOTS), time);
    assert!(span.contains(&time), "{span:?} lacks {time}");
    owner
}

fn occupants(attribution: &Attribution) -> usize {
    attribution.rings.values().flat_map(|ring| ring.slots.values()).map(VecDeque::len).sum()
}

/// Runs serial dispatches that a program launches up to `lead` ahead, each as soon as it may.
/// Gives the time in which each one ran.
fn run(attribution: &mut Attribution, lead: usize, random: &mut fastrand::Rng) -> Vec<Range<u64>> {
    let mut ran: Vec<Range<u64>> = Vec::new();
    let mut now = 1_000_000;
    for index in 0..1000_usize {
        if let Some(awaited) = index.checked_sub(lead) {
            now = now.max(ran[awaited].end);
        }
        let read_index = ran.partition_point(|span| span.end <= now);
        place(attribution, index as u64, read_index as u64, now, true);
        let start = ran.last().map_or(now, |previous| previous.end.max(now));
        let longest = if random.u8(..20) == 0 { 1_000_000 } else { 3000 };
        ran.push(start..start + random.u64(500..longest));
    }
    ran
}

#[test]
fn samples_at_the_edges_of_a_dispatch_are_its_own_whatever_the_clock_error_and_the_rings_fill() {
    let mut random = fastrand::Rng::with_seed(1);
    for lead in 1..=SLOTS as usize {
        let mut attribution = Attribution::default();
        for (index, span) in (0..).zip(run(&mut attribution, lead, &mut random)) {
            for time in [span.start - CLOCK_ERROR, span.end - 1 + CLOCK_ERROR] {
                assert_eq!(owner(&attribution, index, time), Owner::Dispatch(index), "lead {lead}");
            }
        }
    }
}

#[test]
fn a_sample_that_either_of_two_dispatches_could_have_given_is_of_neither() {
    // Nothing waits for packet 0, which holds the read index while all the others come and go.
    let mut attribution = Attribution::default();
    for index in 0..SLOTS {
        place(&mut attribution, index, 0, 1_000_000, false);
    }
    place(&mut attribution, SLOTS, SLOTS, 5_000_000, false);
    assert_eq!(owner(&attribution, 0, 4_989_999), Owner::Dispatch(0));
    assert_eq!(owner(&attribution, 0, 5_000_000), Owner::Unknown);
    assert_eq!(owner(&attribution, 0, 5_010_000), Owner::Dispatch(SLOTS));
}

#[test]
fn a_flush_forgets_only_the_dispatches_that_had_ended_when_it_began() {
    let mut attribution = Attribution::default();
    let at = |index: u64| 1_000_000 + 100_000 * index;
    for index in 0..500 {
        place(&mut attribution, index, index, at(index), true);
    }
    attribution.begin_flush();
    for index in 500..600 {
        place(&mut attribution, index, index, at(index), true);
    }
    let mut forgotten = Vec::new();
    attribution.end_flush(|id| forgotten.push(id));
    forgotten.sort_unstable();
    assert_eq!(forgotten, Vec::from_iter(0..499));
    assert_eq!(occupants(&attribution), 101);
    for index in 499..600 {
        assert_eq!(owner(&attribution, index, at(index)), Owner::Dispatch(index));
    }
}

#[test]
fn dispatches_from_before_sampling_began_are_unselected() {
    // Packets 90 to 99 are still queued, and 89 has just ended.
    let mut attribution = Attribution::default();
    place(&mut attribution, 100, 90, 1_000_000, true);
    assert_eq!(owner(&attribution, 89, 900_000), Owner::Unselected);
    for index in 101..200 {
        place(&mut attribution, index, index, 100_000 * (index - 80), true);
    }
    assert_eq!(owner(&attribution, 89, 900_000), Owner::Unselected);
    assert_eq!(owner(&attribution, 95, 1_500_000), Owner::Unselected);
    assert_eq!(owner(&attribution, 95 + SLOTS, 7_900_000), Owner::Dispatch(95 + SLOTS));
}

#[test]
fn a_doorbell_passes_from_a_destroyed_queue_to_the_next_and_then_to_the_runtime() {
    let mut attribution = Attribution::default();
    place(&mut attribution, 0, 0, 1_000_000, true);
    let second = PlacedDispatch { queue: 2, selected: Some(7), is_serial: true };
    attribution.place(second, &placement(0, 0, 2_000_000));
    assert_eq!(owner(&attribution, 0, 1_500_000), Owner::Dispatch(0));
    assert_eq!(owner(&attribution, 0, 2_000_000), Owner::Dispatch(7));
    assert_eq!(owner(&attribution, 1, 2_000_000), Owner::Unknown, "no dispatch had this slot");

    attribution.note_destroyed_queues(|_| false);
    attribution.begin_flush();
    attribution.end_flush(drop);
    assert_eq!(occupants(&attribution), 0);
    assert_eq!(owner(&attribution, 0, 3_000_000), Owner::Unselected);
}
