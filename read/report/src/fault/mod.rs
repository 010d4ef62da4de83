//! Why a GPU crashed.

mod json;
mod registers;
pub mod text;

use wavetap_analysis::fault::{Explanation, Saved};
use wavetap_capture::{RecordingError, Shortfall, StatusBuilder};

use self::text::Detail;
use super::table::Printable;
use super::{Format, Page, Verdict};
use crate::{Error, Reader};

/// Its status says whether the explanation is whole, whatever became of the capture's traces.
pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    if page.format == Format::Csv {
        return Err(Error::Unsuitable("the fault view is no table; give `format=text` or json"));
    }
    let (mut processes, mut deciding, mut simulated) =
        (Vec::new(), StatusBuilder::default(), false);
    let unreadable = reader.for_each::<Error>(|capture, several| {
        deciding.set_input(capture.name.as_deref());
        for shortfall in capture.shortfalls.iter().filter(|shortfall| shortfall.is_loss()) {
            // A crash is expected to end its capture early.
            if *shortfall != Shortfall::Unfinished || capture.faults.is_empty() {
                deciding.add(shortfall);
            }
        }
        simulated |= capture.run.simulated;
        if capture.faults.is_empty() {
            return Ok(());
        }
        let saved = Saved::read(capture);
        let mut story = saved.explain();
        select(&mut story, &reader.options);
        let partial = |why: &String| RecordingError::FaultPartial { why: why.clone() }.into();
        deciding.add_result(true, &story.missing.iter().map(partial).collect::<Vec<_>>());
        if page.format == Format::Json {
            processes.push(json::process(&capture.run, &story));
            return Ok(());
        }
        if several {
            let rank = capture.run.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
            writeln!(
                page.out,
                "Process {} on {}{rank}\n",
                capture.run.pid,
                Printable(&capture.run.host)
            )?;
        }
        Ok(text::write(page.out, &story, Detail::Waves(page.top.unwrap_or(text::DEFAULT_WAVES)))?)
    })?;
    deciding.set_input(None);
    for shortfall in &unreadable {
        deciding.add(shortfall);
    }
    let shortfalls = deciding.finish_or(RecordingError::NoFault.into());
    if page.format == Format::Json {
        page.json(Verdict::new(&shortfalls, simulated), json::Body { processes })?;
    } else {
        page.footer(&shortfalls)?;
    }
    Ok(shortfalls)
}

fn select(story: &mut Explanation, selection: &wavetap_analysis::Options) {
    story.sites.retain_mut(|site| {
        let name = site.kernel.as_deref().unwrap_or_default();
        let is_named = selection.kernel.as_ref().is_none_or(|pattern| pattern.matches(name));
        if let Some(id) = selection.dispatch {
            site.waves.retain(|culprit| culprit.dispatch.is_some_and(|dispatch| dispatch.id == id));
        }
        is_named && !site.waves.is_empty()
    });
}
