//! The registers of a launch, as a trace gives them.

use wavetap_decode::{Events, Generation, Launch, Program, decode};
use wavetap_testkit::needs;

use crate::corpus::Capture;
use crate::generated::GENERATIONS;
use crate::streams::{ENTRY, Stream, listing};

#[test]
fn only_an_initiator_with_its_lowest_bit_set_is_a_launch() {
    for generation in GENERATIONS {
        let write = |stream: Stream, (register, value): (u64, u64)| match (generation, register) {
            (Generation::Gfx9, _) => stream.token(48, 0x8f | register << 9 | value << 16),
            (_, 0) => stream.token(64, 0x71 | 2 << 18 | value << 20),
            _ => stream.token(64, 0x8009 | register << 16 | value << 32),
        };
        let sizes = [(7, 64 | 9 << 16), (8, 2), (9, 1), (0x12, 0xc4), (0x13, 3 << 15 | 0x9)];
        let writes = sizes.into_iter().chain([(0, 0x4c24), (0, 0x825)]);
        let bytes = writes.fold(Stream::new(generation), write).end().bytes();

        let (code, mut events) = (listing(&["s_endpgm"]), Events::default());
        decode(&bytes, &code, &code.loads, &mut events).unwrap();
        let [launch] = events.launches[..] else { panic!("{:?}", events.launches) };
        assert_eq!((launch.entry.unwrap().address, launch.workgroup), (ENTRY, [64, 2, 1]));
        let resources = [launch.vgpr_granules(), launch.lds_granules(), launch.user_sgprs()];
        assert_eq!((resources, launch.has_scratch()), ([5, 3, 4], true));
    }
}

#[needs(corpus)]
#[test]
fn every_real_wave_follows_a_launch_of_its_kernel() {
    let mut waves = 0;
    for capture in Capture::all() {
        for buffer in capture.buffers() {
            let mut events = Events::default();
            decode(&buffer.bytes, &Program::default(), &capture.loads(), &mut events).unwrap();
            for start in events.occupancy.iter().filter(|it| it.start && it.entry.is_some()) {
                let is_its_launch = |launch: &Launch| {
                    launch.entry == start.entry
                        && launch.time <= start.time
                        && !launch.workgroup.contains(&0)
                };
                assert!(events.launches.iter().any(is_its_launch), "{}", capture.folder.display());
                waves += 1;
            }
        }
    }
    assert!(waves > 10_000);
}
