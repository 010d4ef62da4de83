//! A fault, in words.

use std::io::{self, Write};

use wavetap_analysis::fault::{AccessKind, Event, Explanation, Line, Site, StackOverflow, Stop};
use wavetap_analysis::{Grouped, plural, short_source};
use wavetap_capture::Dispatch;
use wavetap_codeobj::{demangle, shorten};

use super::registers;
use crate::table::Printable;

pub const DEFAULT_WAVES: usize = 32;

/// With these, the brief form has at most 37 lines.
const BRIEF_EVENTS: usize = 2;
const BRIEF_SITES: usize = 3;
const BRIEF_ITEMS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    /// Everything, with the registers of this many waves at each site.
    Waves(usize),
}

pub fn write(out: &mut dyn Write, story: &Explanation, detail: Detail) -> io::Result<()> {
    let most = |brief| if detail == Detail::Brief { brief } else { usize::MAX };
    for event in story.events.iter().take(most(BRIEF_EVENTS)) {
        write_event(out, event, most(BRIEF_ITEMS))?;
    }
    write_rest(out, story.events.len(), most(BRIEF_EVENTS), "more fault")?;
    for site in story.sites.iter().take(most(BRIEF_SITES)) {
        writeln!(out)?;
        write_site(out, site, most(BRIEF_ITEMS))?;
        if let Detail::Waves(waves) = detail {
            write_listing(out, site)?;
            registers::write(out, site, waves)?;
        }
    }
    writeln!(out)?;
    if let Some(more @ 1..) = story.sites.len().checked_sub(most(BRIEF_SITES)) {
        writeln!(out, "Waves also stopped at {}.", plural(more as u64, "other place"))?;
    }
    if story.innocent_waves > 0 && !story.sites.is_empty() {
        writeln!(out, "Not at fault: {}.", plural(story.innocent_waves, "other saved wave"))?;
    }
    story
        .missing
        .iter()
        .take(most(BRIEF_ITEMS))
        .try_for_each(|why| writeln!(out, "Missing: {}.", Printable(why)))
}

fn write_rest(out: &mut dyn Write, all: usize, shown: usize, noun: &str) -> io::Result<()> {
    match all.saturating_sub(shown) {
        0 => Ok(()),
        rest => writeln!(out, "  and {}", plural(rest as u64, noun)),
    }
}

fn write_event(out: &mut dyn Write, event: &Event, most: usize) -> io::Result<()> {
    if let Some(overflow) = &event.stack_overflow {
        return write_stack_overflow(out, event.fault.gpu, overflow);
    }
    let headline = event.fault.to_string();
    writeln!(out, "{}{}", headline[..1].to_uppercase(), &headline[1..])?;
    if let Some(whereabouts) = event.whereabouts {
        writeln!(out, "  {:#x} is {whereabouts}", whereabouts.address)?;
    }
    if let Some(dispatch) = event.refused {
        let [grid, workgroup] =
            [dispatch.grid, dispatch.workgroup].map(|[x, y, z]| format!("{x} x {y} x {z}"));
        writeln!(out, "  The packet is {}", named(dispatch))?;
        let (lds, scratch) =
            (Grouped(dispatch.lds_bytes.into()), Grouped(dispatch.scratch_bytes.into()));
        writeln!(
            out,
            "  with grid {grid}, workgroup {workgroup}, {lds} bytes of LDS and {scratch} of scratch"
        )?;
    }
    if !event.candidates.is_empty() {
        writeln!(out, "  No wave is known to be at fault. Candidates, the latest of each queue:")?;
        writeln!(
            out,
            "    {}",
            listed(
                event.candidates.iter().map(|dispatch| named(dispatch)),
                most.saturating_mul(4),
                "; "
            )
        )?;
    }
    Ok(())
}

fn write_stack_overflow(out: &mut dyn Write, gpu: u32, overflow: &StackOverflow) -> io::Result<()> {
    writeln!(out, "Stack overflow on GPU {gpu}: {}", stack_sizes(overflow))?;
    if let (Some(function), Some(frame_bytes @ 1..)) = (&overflow.function, overflow.frame_bytes) {
        writeln!(
            out,
            "  Each call of {} takes {}, so at most {} of them fit.",
            Printable(&shorten(function)),
            plural(frame_bytes.into(), "byte"),
            Grouped((overflow.size_bytes / frame_bytes).into())
        )?;
    }
    writeln!(
        out,
        "  Recurse less deeply, or raise the size with hipDeviceSetLimit(hipLimitStackSize, BYTES)."
    )
}

fn stack_sizes(overflow: &StackOverflow) -> String {
    format!(
        "a work-item's stack has {}, and grew to {}",
        plural(overflow.size_bytes.into(), "byte"),
        Grouped(overflow.used_bytes.into())
    )
}

fn write_site(out: &mut dyn Write, site: &Site, most: usize) -> io::Result<()> {
    let waves = plural(site.waves.len() as u64, "wave");
    writeln!(out, "{} by {waves} of {}", deed(site), kernel(site.kernel.as_deref()))?;
    let mut launches: Vec<_> = site
        .waves
        .iter()
        .map(|culprit| (culprit.gpu, culprit.dispatch.map_or(0, |d| d.id)))
        .collect();
    launches.dedup();
    let launch = |(gpu, id)| match id {
        0 => format!("an unknown dispatch on GPU {gpu}"),
        id => format!("dispatch {id} on GPU {gpu}"),
    };
    writeln!(
        out,
        "  in {}",
        listed(launches.into_iter().map(launch), most.saturating_mul(2), ", ")
    )?;

    if site.causes.is_empty() {
        let place = site.vaddr.map_or_else(
            || format!("{:#x}, which is in no code object", site.waves[0].wave.pc),
            |vaddr| format!("{vaddr:#x} in its code object"),
        );
        writeln!(out, "  at {place}")?;
    }
    let is_memory = matches!(site.stop, Stop::Memory | Stop::Address);
    for (index, Line { vaddr, text, source }) in site.causes.iter().enumerate().take(most) {
        let source = if source.is_empty() { "an unknown line (build with -g)" } else { source };
        writeln!(
            out,
            "  {} {}:  {text}  [{vaddr:#x}]",
            if index == 0 { "at" } else { "or" },
            Printable(source)
        )?;
    }
    let callers = site.callers.iter().map(|line| &line.source).filter(|source| !source.is_empty());
    let callers: Vec<_> = callers.map(|source| Printable(source).to_string()).collect();
    if !callers.is_empty() {
        writeln!(out, "  called from {}", callers.join(", from "))?;
    }
    // After a bad access, the headline has said so already.
    if !is_memory && let Some(overflow) = &site.stack_overflow {
        writeln!(out, "  after a stack overflow: {}", stack_sizes(overflow))?;
    }
    let is_doubtful = is_memory && site.address.is_none() && !site.causes.is_empty();
    if let Some(pc) = site.vaddr.filter(|_| is_doubtful) {
        let count = plural(site.causes.len() as u64, "access");
        writeln!(
            out,
            "  The saved PC, {pc:#x}, can lie past the fault; {count} may have been under way."
        )?;
    }
    Ok(())
}

fn write_listing(out: &mut dyn Write, site: &Site) -> io::Result<()> {
    if site.listing.is_empty() {
        return Ok(());
    }
    let late = matches!(site.stop, Stop::Memory | Stop::Address);
    let note = if late { ", which can lie past the faulting access" } else { "" };
    writeln!(out, "\n  Code (! can be the cause; > is the saved PC{note})")?;
    let width = site.listing.iter().map(|line| line.text.len()).max().unwrap_or(0);
    for Line { vaddr, text, source } in &site.listing {
        let cause = if site.causes.iter().any(|cause| cause.vaddr == *vaddr) { '!' } else { ' ' };
        let pc = if site.vaddr == Some(*vaddr) { '>' } else { ' ' };
        let line = format!(
            "  {cause}{pc} {vaddr:#8x}  {text:width$}  {}",
            Printable(&short_source(source))
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

fn deed(site: &Site) -> String {
    let access = match site.access {
        Some(AccessKind::Read) => "read",
        Some(AccessKind::Write) => "write",
        Some(AccessKind::Atomic) => "atomic",
        Some(AccessKind::Execute) => "instruction fetch",
        None => "access",
    };
    match site.stop {
        Stop::Memory => format!("Faulting {access}"),
        Stop::Address => format!("Misaligned or out-of-range {access}"),
        Stop::IllegalInstruction => "Illegal instruction".to_owned(),
        Stop::Trap { id: 2 } => "Trap or failed assertion".to_owned(),
        Stop::Trap { id } => format!("Trap {id}"),
        Stop::Other => "Exception".to_owned(),
    }
}

fn kernel(symbol: Option<&str>) -> String {
    symbol.map_or("an unknown kernel".to_owned(), |symbol| {
        Printable(&shorten(&demangle(symbol))).to_string()
    })
}

fn named(dispatch: &Dispatch) -> String {
    let kernel = kernel(dispatch.symbol());
    if dispatch.id == 0 {
        format!("a dispatch of {kernel}")
    } else {
        format!("dispatch {} of {kernel}", dispatch.id)
    }
}

fn listed(items: impl ExactSizeIterator<Item = String>, most: usize, separator: &str) -> String {
    let rest = items.len().saturating_sub(most);
    let shown = items.take(most).collect::<Vec<_>>().join(separator);
    if rest == 0 { shown } else { format!("{shown} and {rest} more") }
}
