//! An engine's timeline, as the page reads it.

use std::io::{self, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde::Serialize;
use wavetap_analysis::{Grouped, plural};

use super::{Sites, embed};
use wavetap_export::timelines::Timeline;
use wavetap_export::traces::kernel_label;

/// What a browser can hold. A timeline instruction takes about 21 bytes there while it is shown.
const MAX_INSTRUCTIONS: u64 = 25_000_000;
const MAX_WAVES: u64 = 500_000;
const MAX_ENGINES: u64 = 2_000;
/// An occupancy curve is reduced to this many steps.
const OCCUPANCY_STEPS: i64 = 4_000;

/// How much the page's timelines hold, and how many waves they had no room for.
#[derive(Default)]
pub struct Budget {
    instructions: u64,
    waves: u64,
    engines: u64,
    waves_left_out: u64,
}

#[derive(Serialize)]
struct Engine {
    kernels: Vec<String>,
    sites: Vec<Option<usize>>,
    /// Begin, end, compute unit, SIMD, slot, kernel and instructions.
    waves: Vec<(u64, u64, u8, u8, u8, usize, u64)>,
    occupancy: Vec<(i64, i64)>,
}

impl Budget {
    pub fn note(&self) -> Option<String> {
        (self.waves_left_out > 0).then(|| {
            format!(
                "the timelines stop at {} instructions and leave out {}; the tables count them all",
                Grouped(self.instructions),
                plural(self.waves_left_out, "wave")
            )
        })
    }

    /// Once one wave is refused all later ones are, so that a timeline has no holes.
    fn admit(&mut self, instructions: u64) -> bool {
        let fits = self.instructions + instructions <= MAX_INSTRUCTIONS && self.waves < MAX_WAVES;
        if fits && self.engines < MAX_ENGINES && self.waves_left_out == 0 {
            (self.instructions, self.waves) = (self.instructions + instructions, self.waves + 1);
        } else {
            self.waves_left_out += 1;
        }
        self.waves_left_out == 0
    }
}

/// Writes a block with the engine's name and size, one with its waves, and one with their steps.
pub fn write(
    mut out: impl Write,
    title: &str,
    timeline: &Timeline,
    sites: &mut Sites,
    budget: &mut Budget,
) -> io::Result<()> {
    let waves = timeline.waves.iter().filter(|kept| budget.admit(kept.steps.len()));
    let (waves, occupancy): (Vec<_>, _) = (waves.collect(), occupancy(timeline));
    let is_full = budget.engines == MAX_ENGINES || budget.waves_left_out > 0;
    if waves.is_empty() && (occupancy.is_empty() || is_full) {
        return Ok(());
    }
    budget.engines += 1;
    let instructions: u64 = waves.iter().map(|kept| kept.steps.len()).sum();
    embed(&mut out, "engine-name", &(title, timeline.engine, instructions))?;

    let rows = waves.iter().map(|kept| {
        let (wave, place) = (kept.wave, kept.wave.place);
        (wave.begin, wave.end, place.cu, place.simd, place.slot, kept.kernel, kept.steps.len())
    });
    let engine = Engine {
        kernels: timeline.kernels.iter().map(|kernel| kernel_label(&kernel.key())).collect(),
        sites: timeline.sites.iter().map(|site| Some(sites.number(site.as_ref()?))).collect(),
        waves: rows.collect(),
        occupancy,
    };
    embed(&mut out, "engine", &engine)?;

    out.write_all(b"<script type=\"application/octet-stream\" class=\"steps\">")?;
    let mut packed = DeflateEncoder::new(EncoderWriter::new(out, &STANDARD), Compression::fast());
    for piece in waves.iter().flat_map(|kept| kept.steps.pieces(&timeline.spool)) {
        packed.write_all(&piece)?;
    }
    packed.finish()?.finish()?.write_all(b"</script>\n")?;
    timeline.spool.check()
}

/// The times at which the number of waves changes, and the new number. Changes that are too close
/// to tell apart are reduced to their peak and their last.
fn occupancy(timeline: &Timeline) -> Vec<(i64, i64)> {
    let times = || timeline.occupancy().map(|change| change.time);
    let step =
        times().max().unwrap_or(0).saturating_sub(times().min().unwrap_or(0)) / OCCUPANCY_STEPS + 1;
    let (mut curve, mut waves) = (Vec::<(i64, i64)>::new(), 0);
    for change in timeline.occupancy() {
        waves += if change.start { 1 } else { -1 };
        if let [.., peak, last] = &mut curve[..]
            && peak.0 / step == change.time / step
        {
            peak.1 = peak.1.max(last.1);
            *last = (change.time, waves);
        } else {
            curve.push((change.time, waves));
        }
    }
    curve
}
