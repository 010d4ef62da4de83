//! What to record, from settings that are given by name and as text.

use std::num::NonZero;

use wavetap_handover::typed;
use wavetap_session::{Options, Selection, When};

use crate::{Error, Machine, Recording, SampleMethod, Services};

/// The settings of a recording of dispatches, for a frontend whose users name them in words.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub services: Services,
    pub selection: Selection,
}

impl Settings {
    /// Sets the setting that messages call `name`, such as `buffer_size` to `64MiB`. A setting
    /// that is only on or off takes an empty text.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.parse(name, text)
            .map_err(|remedy| Error::refused(format!("`{name}` cannot be {text:?}"), remedy))
    }

    /// Refuses what is impossible, or what `machine` cannot do.
    pub fn recording(&self, machine: &Machine) -> Result<Recording, Error> {
        let options =
            Options { when: When::Dispatches(self.selection.clone()), ..Options::default() };
        let recording = Recording {
            contexts: self.services.contexts(options, machine)?,
            ..Recording::default()
        };
        recording.check(machine)?;
        Ok(recording)
    }

    fn parse(&mut self, name: &str, text: &str) -> Result<(), String> {
        let Self { services, selection } = self;
        let trace = &mut services.trace_options;
        match name {
            "kernel" => selection.kernel = Some(text.to_owned()),
            "exclude_kernel" => selection.exclude = Some(text.to_owned()),
            "dispatch" => selection.dispatches = typed::list(text)?.0,
            "gpu" => services.gpus = typed::list(text)?.0,
            "trace" => services.trace = true,
            "times" => services.times = true,
            "hottest" => {
                services.hottest = Some(NonZero::new(typed::number(text)?).ok_or("give 1 or more")?)
            }
            "samples" => {
                services.samples = Some(match text {
                    "" | "host-trap" | "host_trap" => SampleMethod::HostTrap,
                    "stochastic" => SampleMethod::Stochastic,
                    _ => return Err("give host-trap or stochastic".to_owned()),
                });
            }
            "sample_interval" => services.sample_interval = Some(text.parse()?),
            "counters" => services.counters.push(text.to_owned()),
            "buffer_size" => trace.buffer_size = Some(typed::size(text)?),
            "target_cu" => trace.target_cu = Some(typed::number(text)?),
            "se_mask" => trace.se_mask = Some(typed::number(text)?),
            "simd_mask" => trace.simd_mask = Some(typed::number(text)?),
            "waves_only" => trace.waves_only = true,
            _ => return Err("there is no such setting".to_owned()),
        }
        Ok(())
    }
}
