//! Each command that reads, on an input of the usual size and on one ten times that.

use std::fs;

use anyhow::Result;

use super::recording::workload;
use super::{Bench, STATISTICS, TENFOLD, inputs, usage};

const ROUNDS: u32 = 3;
/// How many times as long as plain statistics the HTML page may take.
const PAGE_COST: f64 = 6.0;
/// The first is what the others are compared with. `@` stands for the input.
const OF_TRACES: &[&str] = &[
    "report @ --view instructions --format csv",
    "report @ --view instructions",
    "report @ --view instructions --format json",
    "report @",
    "report @ --format json",
    "report @ --view kernels",
    "report @ --view lines",
    "report @ --view advice",
    "report @ --view loops",
    "report @ --view waits",
    "report @ --view waves",
    "diff @ @",
    "merge @ -o out/merged",
    "export @ --to csv -o out",
    "export @ --to att -o out",
    "export @ --to sqtt-dump -o out",
    "export @ --to rgp -o out",
    "export @ --to html -o out/page",
    "export @ --to viewer -o out",
    "export @ --to perfetto -o out/trace",
];
const OF_RECORDINGS: &[&str] = &[
    "report @ --view accesses",
    "report @ --view samples",
    "report @ --view samples --format json",
    "report @ --view counters",
    "report @ --view counters --format json",
    "report @ --view roofline",
    "report @ --view transitions",
];

impl Bench {
    pub fn views(&mut self) -> Result<()> {
        for name in ["gfx950/fp4-gemm-large", "gfx1200/gemm-large"] {
            for (input, mib) in [("usual", 1), ("tenfold", 37)] {
                inputs::many_dispatches(&self.real(name)?, mib, &self.path(input))?;
            }
            self.growth(&format!("traces of {name}"), ["usual", "tenfold"], OF_TRACES)?;
        }
        Ok(())
    }

    /// Each input is three ranks of one job: one traced, one sampled and one counted.
    pub fn shapes(&mut self) -> Result<()> {
        let services = ["--trace --dispatch 1-1000000", "--samples", "--counters all"];
        for (what, usual) in
            [("dispatches", [500, 1, 1]), ("kernels", [1, 200, 1]), ("loops", [1, 1, 100])]
        {
            for (input, factor) in [("usual", 1), ("tenfold", 10)] {
                let [rounds, kernels, loops] = usual.map(|n| if n > 1 { n * factor } else { n });
                let program = workload(kernels, loops)?;
                for (rank, service) in services.iter().enumerate() {
                    let mut record = self.command(&format!("record --sim {service} -o {rank} --"));
                    usage::measure(record.arg(&program).args([&rounds.to_string(), "4"]), 0)?;
                }
                self.prepare(&format!("merge 0 1 2 -o {input}"))?;
            }
            // Each .rgp file holds the whole code object, so that output is traces times code.
            let lines = [OF_TRACES, OF_RECORDINGS].concat().into_iter().map(|line| match what {
                "kernels" => line.replace("--to rgp", "--to rgp --dispatch-id 100"),
                _ => line.to_owned(),
            });
            self.growth(what, ["usual", "tenfold"], &lines.collect::<Vec<_>>())?;
        }
        for (input, buffers) in [("usual", "1000"), ("tenfold", "10000")] {
            let mut run = self.command(&format!("run --sim --analyze -o {input} --"));
            usage::measure(run.arg(workload(1, 1)?).args([buffers, "4", "crash"]), 134)?;
        }
        let views = ["report @ --view fault", "report @ --view fault --format json"];
        self.growth("buffers at a fault", ["usual", "tenfold"], &views)
    }

    pub fn inputs(&mut self) -> Result<()> {
        let real = self.real("gfx1200/gemm-large")?;
        for (input, mib) in [("usual", 1), ("tenfold", 37)] {
            inputs::one_dispatch(&real, mib, &self.path(input))?;
            for format in ["att", "viewer", "rgp"] {
                self.prepare(&format!("export {input} --to {format} -o {input}.{format}"))?;
            }
        }
        let kinds =
            ["", ".att", ".rgp", ".viewer"].map(|end| format!("report @{end} {STATISTICS}"));
        self.growth("trace, in each kind of input", ["usual", "tenfold"], &kinds)?;
        for input in ["usual.att", "tenfold.att", "usual.viewer", "tenfold.viewer"] {
            fs::remove_dir_all(self.path(input))?;
        }

        for (table, view) in
            [("pc_sampling_stochastic_debug", "samples"), ("counter_collection", "counters")]
        {
            let real = self.path(&format!("tables/{table}.csv"));
            for (input, rows) in [("usual", 20_000), ("tenfold", 200_000)] {
                inputs::long_table(&real, rows, &self.path(input))?;
            }
            let lines = [
                format!("report @ --view {view}"),
                format!("report @ --view {view} --format json"),
                "export @ --to csv -o out".to_owned(),
            ];
            self.growth(&format!("rows of {table}.csv"), ["usual", "tenfold"], &lines)?;
        }
        Ok(())
    }

    pub fn merge(&mut self) -> Result<()> {
        let mut capture = self.real("gfx1100/gemm-loop")?;
        for rank in 0..1000 {
            capture.run.rank = Some(rank);
            inputs::write(&capture, &self.path(&rank.to_string()))?;
        }
        let names = [100, 1000].map(|count| (0..count).map(|rank: u32| rank.to_string()));
        let names = names.map(|names| names.collect::<Vec<_>>().join(" "));
        let lines = ["report @", "merge @ -o out/merged"];
        let costs = self.compare("ranks", [&names[0], &names[1]], &lines)?;
        println!("resident memory for 1,000 ranks, as a multiple of that for 100 (at most 1.25)");
        for (line, [usual, tenfold]) in lines.iter().zip(costs) {
            let ratio = tenfold.resident_mib / usual.resident_mib;
            self.judge(line.to_string(), ratio, ratio <= 1.25);
        }
        Ok(())
    }

    /// Runs each line with both `inputs` for its `@`, and judges how its CPU time grows.
    pub fn growth(
        &mut self,
        what: &str,
        inputs: [&str; 2],
        lines: &[impl AsRef<str>],
    ) -> Result<()> {
        self.compare(what, inputs, lines).map(drop)
    }

    fn compare(
        &mut self,
        what: &str,
        inputs: [&str; 2],
        lines: &[impl AsRef<str>],
    ) -> Result<Vec<[usage::Usage; 2]>> {
        let whole = lines.iter().map(AsRef::as_ref).flat_map(|line| {
            let decodes = ["report", "export", "diff"].iter().any(|name| line.starts_with(name));
            inputs.map(|input| line.replace('@', input) + if decodes { " --threads 1" } else { "" })
        });
        let costs = self.best_of(ROUNDS, &whole.collect::<Vec<_>>())?.as_chunks().0.to_vec();
        println!("growth with ten times the {what} (at most {TENFOLD}); then, of the larger run,");
        println!("its multiple of the first line, its CPU time and its resident memory");
        for (line, [usual, tenfold]) in lines.iter().zip(&costs) {
            let label = format!(
                "{:>6.2} {:>6.0} ms {:>4.0} MiB  {}",
                tenfold.cpu_seconds / costs[0][1].cpu_seconds,
                tenfold.cpu_seconds * 1e3,
                tenfold.resident_mib,
                line.as_ref()
            );
            let growth = tenfold.cpu_seconds / usual.cpu_seconds;
            self.judge(label, growth, growth <= TENFOLD);
            if line.as_ref().contains("--to html") {
                let multiple = tenfold.cpu_seconds / costs[0][1].cpu_seconds;
                let label = format!("the page as a multiple of statistics (at most {PAGE_COST})");
                self.judge(label, multiple, multiple <= PAGE_COST);
            }
        }
        Ok(costs)
    }

    fn prepare(&self, line: &str) -> Result<()> {
        usage::measure(&mut self.command(line), 0).map(drop)
    }
}
