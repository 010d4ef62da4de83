//! One HTML page that loads nothing: source beside ISA, a wave timeline, and tables.
//!
//! The page's own files are in `web/`, and `web/data.d.ts` describes the data that they read.

mod kernel;
mod timeline;

use std::collections::HashMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;
use wavetap_analysis::{
    Analyzer, CountedKernel, CounterSummary, Counters, FlatProfile, Location, Overview, Summaries,
};
use wavetap_capture::Capture;

use self::kernel::SourceFiles;
use self::timeline::Budget;
use wavetap_export::timelines::Timelines;
use wavetap_export::{Disclosure, Stream, traces};

const STYLE: &str = include_str!("../web/style.css");
const MARKUP: &str = include_str!("../web/page.html");
const SCRIPTS: [&str; 6] = [
    include_str!("../web/dom.js"),
    include_str!("../web/code.js"),
    include_str!("../web/tables.js"),
    include_str!("../web/steps.js"),
    include_str!("../web/timeline.js"),
    include_str!("../web/main.js"),
];

/// Writes each engine's timeline as it is decoded, and the sums over all of them at the end.
pub struct Writer<W> {
    out: W,
    measures: ((Summaries, Counters), Timelines),
    samples: FlatProfile,
    sites: Sites,
    budget: Budget,
}

/// Numbers the instructions, so that the timeline and the listings can refer to each other.
#[derive(Default)]
struct Sites {
    numbers: HashMap<Location, usize>,
    /// The address and the text of each.
    all: Vec<(Option<u64>, String)>,
}

impl<W: Write> Stream<W> for Writer<W> {
    fn new(mut out: W) -> io::Result<Self> {
        out.write_all(MARKUP.replace("/* style */", STYLE).as_bytes())?;
        let (measures, samples, sites, budget) = Default::default();
        Ok(Self { out, measures, samples, sites, budget })
    }

    fn add(
        &mut self,
        analyzer: &mut Analyzer,
        capture: &Capture,
        _: &mut Disclosure,
    ) -> io::Result<()> {
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut self.samples).add_counts(&mut self.measures.0.1);
        visit.each_trace(&mut self.measures, |trace, reports, (_, timelines)| {
            let title = traces::title(capture, trace, reports);
            timelines.take()?.iter().try_for_each(|engine| {
                timeline::write(&mut self.out, &title, engine, &mut self.sites, &mut self.budget)
            })
        })
    }

    fn finish(self, overview: &Overview, disclosure: &mut Disclosure) -> io::Result<Option<W>> {
        let Self { mut out, measures: ((summaries, counters), _), samples, mut sites, budget } =
            self;
        let mut files = SourceFiles::new(disclosure);
        for summary in summaries.finish(overview) {
            embed(
                &mut out,
                "kernel",
                &kernel::describe(&summary, overview, &mut sites, &mut files),
            )?;
        }
        for sampled in samples.kernels() {
            embed(
                &mut out,
                "kernel",
                &kernel::describe_samples(sampled, &samples, overview, &mut sites, &mut files),
            )?;
        }
        for counted in &counters.kernels {
            embed_counters(&mut out, counted, overview)?;
        }
        embed(&mut out, "files", &files.contents())?;
        embed(&mut out, "sites", &sites.all)?;
        let shortfalls = overview.shortfalls.iter().map(|it| disclosure.message(&it.to_string()));
        let run = json!({
            "command": overview.inputs.first().and_then(|run| disclosure.command(run)),
            "status": overview.status().to_string(),
            "simulated": overview.simulated,
            "notes": shortfalls.chain(budget.note()).collect::<Vec<_>>(),
        });
        embed(&mut out, "run", &run)?;
        writeln!(out, "<script>\n\"use strict\";\n{}</script>", SCRIPTS.join("\n"))?;
        Ok(Some(out))
    }
}

/// Writes a table for the kernel, and one for each of its launch shapes if they differ.
fn embed_counters(
    mut out: impl Write,
    counted: &CountedKernel,
    overview: &Overview,
) -> io::Result<()> {
    let mut embed_table = |title: &str, counters: &[CounterSummary]| {
        let rows = counters
            .iter()
            .map(|c| (&c.name, c.unit, c.in_trace, c.readings, c.total, c.mean, c.min, c.max));
        embed(&mut out, "counters", &(title, Vec::from_iter(rows)))
    };
    let title = match counted.key() {
        Some(key) => overview.titles.title(&key),
        None => "whole GPU".to_owned(),
    };
    embed_table(&title, &counted.counters)?;
    if counted.launches.shapes.len() > 1 {
        for (shape, counters) in &counted.launches.shapes {
            embed_table(&format!("{title}: {shape}"), counters)?;
        }
    }
    Ok(())
}

impl Sites {
    fn number(&mut self, location: &Location) -> usize {
        *self.numbers.entry(location.clone()).or_insert_with(|| {
            self.all.push((
                location.image.has_addresses().then_some(location.vaddr),
                location.op().map(|op| op.to_string()).unwrap_or_default(),
            ));
            self.all.len() - 1
        })
    }
}

/// Writes `data` as an inert block. With no `<` in it, no text of the user's can end the block.
fn embed(mut out: impl Write, class: &str, data: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_string(data)?.replace('<', "\\u003c");
    writeln!(out, "<script type=\"application/json\" class=\"{class}\">{json}</script>")
}
