//! What each wait waited for, who came last to each barrier, and how much other waves hid.

use std::io;

use serde::Serialize;
use wavetap_analysis as analysis;
use wavetap_analysis::{
    Barriers, Hidden, Hotspots, KernelKey, Location, Overview, Profile, Straggler, Waits,
    short_source,
};
use wavetap_capture::Shortfall;

use crate::table::{Cell, Table};
use crate::{Error, Reader};
use crate::{Format, InstructionJson, Page, Verdict};

const SHOWN_WAITS: usize = 20;
const SHOWN_CAUSES: usize = 6;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = <((Hotspots, Waits), (Barriers, Hidden))>::default();
    let mut overview = reader.measure(&mut measures)?;
    overview.require_instructions();
    let ((hotspots, waits), (barriers, hidden)) = measures;
    let profiles = hotspots.finish();

    let mut all = Body::default();
    for profile in &profiles {
        let mut body = Body::default();
        body.add(profile, &waits.of(profile), &barriers.of(profile), &hidden);
        if page.format == Format::Text {
            body.text(page, profile, &overview)?;
        }
        all.waits.append(&mut body.waits);
        all.barriers.append(&mut body.barriers);
    }
    match page.format {
        Format::Text => page.footer(&overview.shortfalls)?,
        Format::Csv => all.csv().write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&overview), all)?,
    }
    Ok(overview.shortfalls)
}

#[derive(Default, Serialize)]
pub struct Body {
    waits: Vec<Wait>,
    barriers: Vec<Barrier>,
}

#[derive(Serialize)]
struct Stall {
    #[serde(flatten)]
    kernel: KernelKey,
    #[serde(flatten)]
    place: InstructionJson,
    hits: u64,
    stall: u64,
    share: f64,
    /// The cycles of `stall` in which the SIMD worked for other waves.
    hidden: u64,
}

#[derive(Serialize)]
struct Wait {
    #[serde(flatten)]
    stall: Stall,
    causes: Vec<Cause>,
}

#[derive(Serialize)]
struct Cause {
    #[serde(flatten)]
    place: InstructionJson,
    stall: u64,
}

#[derive(Serialize)]
struct Barrier {
    #[serde(flatten)]
    stall: Stall,
    releases: u64,
    last: Option<Last>,
}

#[derive(Serialize)]
struct Last {
    engine: u32,
    cu: u8,
    simd: u8,
    slot: u8,
    releases: u64,
    held_up: u64,
}

impl Body {
    /// Adds the waits and barriers of one kernel.
    pub fn add(
        &mut self,
        profile: &Profile,
        waits: &[analysis::Wait],
        barriers: &[analysis::Barrier],
        hidden: &Hidden,
    ) {
        let key = profile.kernel.key();
        let stall = |location: &Location, hits, stall| Stall {
            kernel: key.clone(),
            place: InstructionJson::new(location),
            hits,
            stall,
            share: profile.share(stall),
            hidden: hidden.at(&profile.kernel, location).min(stall),
        };
        for wait in waits {
            let causes = wait.causes.iter().map(|cause| Cause {
                place: InstructionJson::new(&cause.location),
                stall: cause.stall,
            });
            let stall = stall(&wait.location, wait.hits, wait.stall);
            self.waits.push(Wait { stall, causes: causes.collect() });
        }
        for barrier in barriers {
            self.barriers.push(Barrier {
                stall: stall(&barrier.location, barrier.hits, barrier.stall),
                releases: barrier.releases,
                last: barrier.last.map(Last::from),
            });
        }
    }

    fn text(&self, page: &mut Page, profile: &Profile, overview: &Overview) -> io::Result<()> {
        page.heading(&profile.kernel, overview)?;
        let top = page.top.unwrap_or(SHOWN_WAITS);
        let mut table = Table::new(&[
            "share",
            "stall",
            "hidden",
            "hits",
            "address",
            "wait, and what for",
            "source",
        ]);
        let detail = |stall: Cell, address: Cell, text: String, source: &str| {
            let [text, source] = [format!("  {text}"), short_source(source)].map(Cell::Text);
            [Cell::Empty, stall, Cell::Empty, Cell::Empty, address, text, source]
        };
        for Wait { stall, causes } in self.waits.iter().take(top) {
            table.push(stall.cells());
            for Cause { place, stall: cycles } in causes.iter().take(SHOWN_CAUSES) {
                table.push(match place.vaddr == stall.place.vaddr {
                    true => {
                        detail(Cell::Count(*cycles), Cell::Empty, "nothing outstanding".into(), "")
                    }
                    false => detail(
                        Cell::Count(*cycles),
                        Cell::Address(place.vaddr),
                        place.text.clone(),
                        &place.source,
                    ),
                });
            }
            if let Some(rest @ [_, ..]) = causes.get(SHOWN_CAUSES..) {
                let cycles =
                    Cell::Count(rest.iter().map(|cause| cause.stall).fold(0, u64::saturating_add));
                table.push(detail(cycles, Cell::Empty, format!("{} more", rest.len()), ""));
            }
        }
        for Barrier { stall, releases, last } in self.barriers.iter().take(top) {
            table.push(stall.cells());
            if let Some(Last { engine, simd, slot, releases: times, held_up, .. }) = last {
                let who = format!(
                    "engine {engine} SIMD {simd} slot {slot}, last in {times} of {releases} releases"
                );
                table.push(detail(Cell::Count(*held_up), Cell::Empty, who, ""));
            }
        }
        match table.is_empty() {
            true => writeln!(page.out, "  no wait ran")?,
            false => table.write_text(page.out, 2)?,
        }
        let more = self.waits.len().saturating_sub(top) + self.barriers.len().saturating_sub(top);
        if more > 0 {
            writeln!(page.out, "  and {more} shorter ones")?;
        }
        writeln!(page.out)
    }

    /// One row for each cause of each wait, and one for each barrier.
    fn csv(&self) -> Table<'static> {
        let mut table = Table::new(&[
            "kernel",
            "vaddr",
            "text",
            "hits",
            "stall",
            "hidden",
            "cause_vaddr",
            "cause_text",
            "cause_stall",
            "cause_source",
            "id",
        ]);
        let mut push = |stall: &Stall, cause: [Cell; 4]| {
            let place = [
                Cell::text(&stall.kernel.name),
                Cell::Address(stall.place.vaddr),
                Cell::text(&stall.place.text),
            ];
            table.push(
                [
                    &place[..],
                    &[stall.hits, stall.stall, stall.hidden].map(Cell::Count),
                    &cause,
                    &[Cell::kernel_id(stall.kernel.id)],
                ]
                .concat(),
            );
        };
        for wait in &self.waits {
            for Cause { place: InstructionJson { vaddr, text, source, .. }, stall } in &wait.causes
            {
                push(
                    &wait.stall,
                    [
                        Cell::Address(*vaddr),
                        Cell::text(text),
                        Cell::Count(*stall),
                        Cell::text(source),
                    ],
                );
            }
        }
        self.barriers.iter().for_each(|barrier| push(&barrier.stall, [const { Cell::Empty }; 4]));
        table
    }
}

impl Stall {
    fn cells(&self) -> [Cell; 7] {
        [
            Cell::Fraction(self.share),
            Cell::Count(self.stall),
            Cell::Fraction(self.hidden as f64 / self.stall.max(1) as f64),
            Cell::Count(self.hits),
            Cell::Address(self.place.vaddr),
            Cell::text(&self.place.text),
            Cell::Text(short_source(&self.place.source)),
        ]
    }
}

impl From<Straggler> for Last {
    fn from(Straggler { engine, place, releases, held_up }: Straggler) -> Self {
        Self { engine, cu: place.cu, simd: place.simd, slot: place.slot, releases, held_up }
    }
}
