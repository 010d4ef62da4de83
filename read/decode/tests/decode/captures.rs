//! Real captures, judged by what AMD's decoder 0.1.6 made of them.

use std::collections::BTreeMap;

use wavetap_decode::{
    Events, Instruction, Pc, Program, Statistics, Timeline, Timelines, Totals, WaveSlot, decode,
    survey,
};
use wavetap_testkit::needs;

use crate::corpus::Capture;

fn pc_columns(pc: Option<Pc>) -> String {
    let pc = pc.unwrap_or_default();
    format!("{},{}", pc.code_object, pc.address)
}

fn place_columns(WaveSlot { cu, simd, slot }: WaveSlot) -> String {
    format!("{cu},{simd},{slot}")
}

/// Compares `rows` with the first columns of an expected table, and describes the first difference.
fn difference(capture: &Capture, table: &str, rows: &[String]) -> Option<String> {
    let text = capture.expected(table);
    let expected: Vec<_> = text.lines().skip(1).collect();
    let same = |index: usize| match (rows.get(index), expected.get(index)) {
        (Some(row), Some(expected)) => {
            expected.strip_prefix(row).is_some_and(|rest| rest.is_empty() || rest.starts_with(','))
        }
        _ => false,
    };
    let index = (0..rows.len().max(expected.len())).find(|&index| !same(index))?;
    let (ours, theirs) = (rows.get(index), expected.get(index));
    Some(format!("{}: {table} row {index}: {ours:?}, not {theirs:?}", capture.folder.display()))
}

fn wave_columns(Timeline { wave, instructions, .. }: &Timeline) -> String {
    let mut sum = Totals::default();
    instructions.iter().filter(|i| i.site.is_some()).for_each(|i| sum += Totals::from(i));
    let place = place_columns(wave.place);
    format!(
        "{place},{},{},{},{},{},{},{},{}",
        wave.contexts,
        wave.begin,
        wave.end,
        wave.instructions,
        wave.unresolved,
        sum.latency,
        sum.stall,
        sum.idle
    )
}

fn timeline_differences(capture: &Capture, program: &Program) -> Vec<String> {
    let (mut waves, mut timeline) = (Vec::new(), Vec::new());
    for buffer in capture.buffers() {
        let mut timelines = Timelines::default();
        let outcome = decode(&buffer.bytes, program, &capture.loads(), &mut timelines).unwrap();
        assert_eq!((outcome.damage, outcome.misfits), (None, 0), "{}", capture.folder.display());
        for (number, wave) in timelines.waves.iter().enumerate() {
            let key = format!("{},{},{number}", buffer.dispatch, buffer.engine);
            waves.push(format!("{key},{}", wave_columns(wave)));
            for Instruction { site, category, time, stall, duration, .. } in &wave.instructions {
                let (category, pc) = (category.name(), pc_columns(site.map(|site| site.pc)));
                timeline.push(format!("{key},{time},{duration},{stall},{category},{pc}"));
            }
        }
    }
    let tables = [("timeline.csv", timeline), ("waves.csv", waves)];
    tables.iter().filter_map(|(table, rows)| difference(capture, table, rows)).collect()
}

fn assert_statistics(capture: &Capture, program: &Program) {
    let mut by_dispatch = BTreeMap::<u64, Statistics>::new();
    for buffer in capture.buffers() {
        let statistics = by_dispatch.entry(buffer.dispatch).or_default();
        decode(&buffer.bytes, program, &capture.loads(), statistics).unwrap();
    }
    let ours = by_dispatch.iter().flat_map(|(dispatch, statistics)| {
        statistics.rows().iter().map(move |(pc, sum)| {
            [*dispatch, pc.code_object, pc.address, sum.hits, sum.latency, sum.stall, sum.idle]
        })
    });
    let text = capture.expected("instructions.csv");
    let expected = text.lines().skip(1).map(|row| {
        let cells: Vec<_> = row.split(',').collect();
        let numbers = [&cells[..3], &cells[cells.len() - 4..]].concat();
        std::array::from_fn(|column| numbers[column].parse::<u64>().unwrap())
    });
    let expected: Vec<[u64; 7]> = expected.filter(|row: &[u64; 7]| row[3] > 0).collect();
    assert!(ours.eq(expected), "{}", capture.folder.display());
}

fn trusted_captures() -> Vec<Capture> {
    let mut captures = Capture::all();
    captures.retain(Capture::addresses_trusted);
    captures
}

#[needs(corpus)]
#[test]
fn timelines_and_waves_equal_amds() {
    let differences: Vec<_> = trusted_captures()
        .iter()
        .flat_map(|capture| timeline_differences(capture, &capture.listed_program()))
        .collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[needs(corpus)]
#[test]
fn statistics_from_listings_equal_amds() {
    for capture in trusted_captures() {
        assert_statistics(&capture, &capture.listed_program());
    }
}

#[needs(corpus)]
#[test]
fn statistics_from_machine_code_equal_amds() {
    for capture in trusted_captures() {
        if let Some(program) = capture.machine_program() {
            assert_statistics(&capture, &program);
        }
    }
}

#[needs(corpus)]
#[test]
fn occupancy_clocks_and_counters_equal_amds() {
    let mut differences = Vec::new();
    for capture in Capture::all() {
        let (mut occupancy, mut realtime, mut counters) = (Vec::new(), Vec::new(), Vec::new());
        for buffer in capture.buffers() {
            let mut events = Events::default();
            decode(&buffer.bytes, &Program::default(), &capture.loads(), &mut events).unwrap();
            let key = format!("{},{}", buffer.dispatch, buffer.engine);
            occupancy.extend(events.occupancy.iter().map(|event| {
                let (place, entry) = (place_columns(event.place), pc_columns(event.entry));
                format!("{key},{},{place},{},{entry}", event.time, u8::from(event.start))
            }));
            let pairs = events.realtime.iter();
            realtime.extend(pairs.map(|pair| format!("{key},{},{}", pair.time, pair.ticks)));
            counters.extend(events.counters.iter().map(|sample| {
                let [a, b, c, d] = sample.values;
                format!("{key},{},{a},{b},{c},{d},{},{}", sample.time, sample.cu, sample.bank)
            }));
        }
        differences.extend(difference(&capture, "occupancy.csv", &occupancy));
        differences.extend(difference(&capture, "realtime.csv", &realtime));
        differences.extend(difference(&capture, "perfcounters.csv", &counters));
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[needs(corpus)]
#[test]
fn a_survey_counts_what_amds_decoder_lists() {
    for capture in Capture::all() {
        let (occupancy, waves) = (capture.expected("occupancy.csv"), capture.expected("waves.csv"));
        for buffer in capture.buffers() {
            let key = format!("{},{},", buffer.dispatch, buffer.engine);
            let column = |table: &str, column: usize| -> Vec<u64> {
                let rows = table.lines().filter(|row| row.starts_with(&key));
                rows.map(|row| row.split(',').nth(column).unwrap().parse().unwrap()).collect()
            };
            let (starts, instructions) = (column(&occupancy, 6), column(&waves, 9));
            let survey = survey(&buffer.bytes).unwrap();
            assert_eq!(survey.waves_started, starts.iter().sum::<u64>());
            assert_eq!(survey.waves_started + survey.waves_ended, starts.len() as u64);
            assert_eq!(survey.outcome.waves, instructions.len() as u64);
            let ran = instructions.iter().any(|&count| count > 0);
            assert_eq!(survey.has_instructions, ran, "{} {key}", capture.folder.display());
        }
    }
}

/// Asserts that each wave of a straight-line kernel runs its instructions once each, in order.
fn assert_runs_straight_through(name: &str, waves: usize) {
    let capture = Capture::named(name);
    let listing = capture.listing();
    let leaves_record =
        |text: &str| !["s_delay_alu", "s_wait_alu"].iter().any(|s| text.contains(s));
    let end = listing.iter().position(|row| row.3.starts_with("s_endpgm")).unwrap();
    let expected: Vec<_> =
        listing[..=end].iter().filter(|row| leaves_record(&row.3)).map(|row| row.1).collect();
    for program in [capture.listed_program(), capture.machine_program().unwrap()] {
        let mut timelines = Timelines::default();
        for buffer in capture.buffers() {
            let outcome = decode(&buffer.bytes, &program, &capture.loads(), &mut timelines);
            assert!(outcome.unwrap().is_complete());
        }
        timelines.waves.retain(|wave| !wave.instructions.is_empty());
        assert_eq!(timelines.waves.len(), waves);
        for wave in &timelines.waves {
            let ran = wave.instructions.iter().map(|ran| ran.site.unwrap().pc.address);
            assert_eq!(ran.collect::<Vec<_>>(), expected);
        }
    }
}

#[needs(corpus)]
#[test]
fn barriers_that_mislead_amds_decoder_are_followed() {
    assert_runs_straight_through("gfx1200/wave-sync", 64);
}

#[needs(corpus)]
#[test]
fn prefetches_that_mislead_amds_decoder_are_followed() {
    assert_runs_straight_through("gfx1200/ops", 1);
}
