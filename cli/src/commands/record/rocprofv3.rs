//! Rewrites rocprofv3's options as ours, so that a command line carries over with its meaning.

use std::ffi::OsString;
use std::iter::Peekable;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Args as _;

use super::rocprofv3_advice::advice_for;

/// What becomes of an option.
#[derive(Clone, Copy)]
enum Rule {
    /// Our option of this name, which takes the same value.
    Value(&'static str),
    /// The same, and it takes several words.
    Values(&'static str),
    /// These options of ours. It may be followed by a truth value.
    Switch(&'static [&'static str]),
    /// Nothing: wavetap has no use for its values.
    Needless,
    /// It is put together with others.
    Part,
}

const RULES: &[(&str, Rule)] = &[
    ("--kernel-trace", Rule::Switch(&[TIMES])),
    ("--stats", Rule::Switch(&[TIMES])),
    ("--group-by-queue", Rule::Switch(&[])),
    ("--log-level", Rule::Needless),
    ("--att", Rule::Switch(&[TRACE])),
    ("--advanced-thread-trace", Rule::Switch(&[TRACE])),
    ("--att-target-cu", Rule::Value("--target-cu")),
    ("--att-shader-engine-mask", Rule::Value("--se-mask")),
    ("--att-simd-select", Rule::Value("--simd-select")),
    ("--att-buffer-size", Rule::Value("--buffer-size")),
    ("--att-gpu-index", Rule::Value("--gpu")),
    ("--att-serialize-all", Rule::Switch(&["--serialize-all"])),
    ("--att-perfcounters", Rule::Values("--counters")),
    ("--att-perfcounter-ctrl", Rule::Value("--counter-period")),
    ("--att-perfcounter-target-only", Rule::Switch(&["--count-target-only"])),
    ("--att-activity", Rule::Part),
    ("--att-library-path", Rule::Needless),
    ("--att-resource-mode", Rule::Needless),
    ("--att-consecutive-kernels", Rule::Value("--consecutive")),
    ("--att-no-intercept", Rule::Switch(&["--from-start"])),
    ("--att-no-detail", Rule::Switch(&["--waves-only"])),
    ("--pc-sampling-beta-enabled", Rule::Switch(&[])),
    ("--pc-sampling-method", Rule::Value("--samples")),
    ("--pc-sampling-unit", Rule::Part),
    ("--pc-sampling-interval", Rule::Part),
    ("--pmc", Rule::Values("--counters")),
    ("--kernel-include-regex", Rule::Value("--kernel")),
    ("--kernel-exclude-regex", Rule::Value("--exclude-kernel")),
    ("--kernel-iteration-range", Rule::Values("--dispatch")),
    ("--selected-regions", Rule::Switch(&["--paused"])),
    ("--marker-trace", Rule::Switch(&[])),
    ("--profile-mpi-ranks", Rule::Value("--ranks")),
    ("--output-file", Rule::Part),
    ("--output-directory", Rule::Part),
    ("-d", Rule::Part),
];

const TRACE: &str = "--trace";
const TIMES: &str = "--times";
const ACTIVITY: &str = "SQ_BUSY_CU_CYCLES,SQ_VALU_MFMA_BUSY_CYCLES,SQ_ACTIVE_INST_VALU,SQ_ACTIVE_INST_LDS,\
    SQ_ACTIVE_INST_VMEM,SQ_ACTIVE_INST_FLAT,SQ_ACTIVE_INST_SCA,SQ_ACTIVE_INST_MISC";

/// The options of `record` as they are read.
#[derive(Default)]
struct Translation {
    ours: Vec<OsString>,
    unit: Option<&'static str>,
    interval: Option<String>,
    folder: Option<PathBuf>,
    file: Option<PathBuf>,
}

/// Takes the whole command line. The program's own arguments, and other commands, stay as they are.
pub fn translate(words: impl Iterator<Item = OsString>) -> anyhow::Result<Vec<OsString>> {
    let mut words = words.peekable();
    let head: Vec<_> = words.by_ref().take(2).collect();
    let mut translation = Translation::default();
    if head.get(1).is_some_and(|command| command == "record") {
        let record = super::Args::augment_args(clap::Command::new("record"));
        while let Some(option) = words.next_if(|word| is_option(word) && word != "--") {
            translation.take(&record, option, &mut words)?;
        }
        translation.check()?;
    }
    Ok(head.into_iter().chain(translation.finish()).chain(words).collect())
}

fn is_option(word: &OsString) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

fn is_own(record: &clap::Command, name: &str) -> bool {
    record
        .get_arguments()
        .any(|own| own.get_long().is_some_and(|long| Some(long) == name.strip_prefix("--")))
}

impl Translation {
    fn take(
        &mut self,
        record: &clap::Command,
        option: OsString,
        rest: &mut Peekable<impl Iterator<Item = OsString>>,
    ) -> anyhow::Result<()> {
        let text = option.to_string_lossy().into_owned();
        let (name, mut attached) =
            text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value.into())));
        let is_output = ["-o", "--output"].contains(&name);
        let rule = RULES.iter().find(|(known, _)| *known == name).map(|&(_, rule)| rule);
        let Some(rule) = rule.or(is_output.then_some(Rule::Part)) else {
            let own = record.get_arguments().find(|own| own.get_long() == name.strip_prefix("--"));
            if let Some(advice) = advice_for(name).filter(|_| !is_own(record, name)) {
                bail!("wavetap has no {name}; {advice}");
            }
            let has_value = own
                .is_some_and(|own| own.get_action().takes_values() && !own.is_require_equals_set());
            self.ours.push(option);
            self.ours.extend(rest.next_if(|_| has_value && attached.is_none()));
            return Ok(());
        };
        if let Rule::Switch(ours) = rule {
            let given = attached.or_else(|| rest.next_if(|word| truth(word).is_some()));
            let on = given
                .map_or(Some(true), |word| truth(&word))
                .with_context(|| format!("{name} takes true or false"))?;
            self.ours.extend(ours.iter().filter(|_| on).map(OsString::from));
            return Ok(());
        }
        let value = attached.take().or_else(|| rest.next_if(|word| word != "--"));
        let mut value: OsString = value.with_context(|| format!("{name} needs a value"))?;
        while let Some(more) = rest
            .next_if(|word| matches!(rule, Rule::Values(_) | Rule::Needless) && !is_option(word))
        {
            value.extend([" ".into(), more]);
        }
        match rule {
            Rule::Value(ours) | Rule::Values(ours) => self.push(ours, value),
            Rule::Part => self.keep_part(name, value)?,
            _ => {}
        }
        if name == "--att-perfcounters" {
            self.ours.push(TRACE.into());
        }
        Ok(())
    }

    fn keep_part(&mut self, name: &str, value: OsString) -> anyhow::Result<()> {
        match name {
            "--att-activity" => {
                self.ours.push(TRACE.into());
                self.push("--counters", ACTIVITY.into());
                self.push("--counter-period", value);
            }
            "--pc-sampling-unit" => {
                let unit = value.to_ascii_lowercase();
                ensure!(unit == "time" || unit == "cycles", "{name} is time or cycles");
                self.unit = Some(if unit == "time" { "us" } else { "cycles" });
            }
            "--pc-sampling-interval" => self.interval = Some(value.to_string_lossy().into_owned()),
            "-d" | "--output-directory" => self.folder = Some(value.into()),
            // It is a prefix to rocprofv3.
            "--output-file" => {
                self.file = Some(PathBuf::from(value).with_added_extension("wavetap"))
            }
            _ => self.file = Some(value.into()),
        }
        Ok(())
    }

    fn check(&self) -> anyhow::Result<()> {
        let has = |option: &str| {
            self.ours.iter().any(|word| word.to_string_lossy().split('=').next() == Some(option))
        };
        ensure!(
            !(has("--from-start")
                && ["--kernel", "--exclude-kernel", "--dispatch"].into_iter().any(has)),
            "--from-start and --att-no-intercept trace every kernel; leave out the filter here, and give `wavetap report` --kernel"
        );
        Ok(())
    }

    fn push(&mut self, option: &str, value: OsString) {
        self.ours.push([format!("{option}=").into(), value].into_iter().collect());
    }

    fn finish(mut self) -> Vec<OsString> {
        if let Some(interval) = self.interval.take() {
            self.push("--sample-interval", (interval + self.unit.unwrap_or_default()).into());
        }
        if self.folder.is_some() || self.file.is_some() {
            let file = self.file.take().unwrap_or(wavetap_api::launch::DEFAULT_OUTPUT.into());
            let path = self.folder.take().unwrap_or_default().join(file);
            self.push("--output", path.into());
        }
        // Several of rocprofv3's options can stand for one of these, which may be given only once.
        for switch in [TRACE, TIMES] {
            let mut count = 0;
            self.ours.retain(|word| {
                count += u32::from(word == switch);
                word != switch || count == 1
            });
        }
        self.ours
    }
}

fn truth(word: &OsString) -> Option<bool> {
    match word.to_str()?.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(options: &str) -> anyhow::Result<String> {
        let words = format!("wavetap record {options}");
        Ok(translate(words.split(' ').map(OsString::from))?[2..]
            .join("|".as_ref())
            .into_string()
            .unwrap())
    }

    #[test]
    fn options_keep_their_meaning() {
        for (theirs, ours) in [
            (
                "--att true --att-target-cu 0 -d out -o run -- p --att",
                "--trace|--target-cu=0|--output=out/run|--|p|--att",
            ),
            (
                "--att=false --pmc A B --kernel-iteration-range [1] [3-4] -- p",
                "--counters=A B|--dispatch=[1] [3-4]|--|p",
            ),
            (
                "--att --att-perfcounters A:0x3 --att-perfcounter-ctrl=3 -- p",
                "--trace|--counters=A:0x3|--counter-period=3|--|p",
            ),
            (
                "--pc-sampling-beta-enabled --pc-sampling-interval 100 --pc-sampling-unit time --pc-sampling-method host_trap -- p",
                "--samples=host_trap|--sample-interval=100us|--|p",
            ),
            ("--kernel-trace --stats --marker-trace --log-level info -- p", "--times|--|p"),
            ("--sim --kernel -d --samples p -d x", "--sim|--kernel|-d|--samples|p|-d|x"),
        ] {
            assert_eq!(translated(theirs).unwrap(), ours);
        }
    }

    #[test]
    fn what_has_no_counterpart_is_refused_with_advice() {
        for (theirs, advice) in [
            ("--spm A -- p", "--interval"),
            ("--hip-trace -- p", "--times"),
            ("-T -- p", "short in text"),
            ("--perfetto-buffer-size=9 -- p", "--to perfetto"),
            ("--attach-duration-msec 5 -- p", "--trigger-signal"),
            ("--att-no-intercept --kernel-include-regex a -- p", "`wavetap report`"),
            ("--pmc -- p", "needs a value"),
        ] {
            assert!(translated(theirs).unwrap_err().to_string().contains(advice));
        }
    }

    #[test]
    fn every_rule_leads_to_an_option_that_exists() {
        let record = super::super::Args::augment_args(clap::Command::new("record"));
        for &(theirs, rule) in RULES {
            let ours = match rule {
                Rule::Value(ours) | Rule::Values(ours) => vec![ours],
                Rule::Switch(ours) => ours.to_vec(),
                _ => vec![],
            };
            assert!(ours.iter().all(|name| is_own(&record, name)), "{theirs}");
        }
    }
}
