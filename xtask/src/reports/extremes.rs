//! The smallest and the largest: start-up, threads, and captures of 1 GiB.

use anyhow::Result;

use super::{Bench, HEAP_MIB, STATISTICS, inputs, usage};

impl Bench {
    pub fn startup(&mut self) -> Result<()> {
        println!("wall time of a report, as a multiple of `--version` (at most 5)");
        for name in ["gfx950/gemm", "gfx950/mfma-gemm", "gfx1100/gemm-loop", "gfx1200/gemm-three"] {
            let costs = self.best_of(200, &["--version".into(), format!("report real/{name}")])?;
            let ratio = costs[1].wall_seconds / costs[0].wall_seconds;
            self.judge(
                format!("{name}, {:.1} ms", costs[1].wall_seconds * 1e3),
                ratio,
                ratio <= 5.0,
            );
        }
        Ok(())
    }

    pub fn commands(&mut self) -> Result<()> {
        println!("wall time of the commands that take no input, as a multiple of `--version`");
        let lines = ["--version", "counters", "doctor", "completions bash", "man out", "demo"];
        let costs = self.best_of(20, &lines.map(String::from))?;
        for (line, cost) in lines.iter().zip(&costs).skip(1) {
            let label = format!("{line}, {:.1} ms", cost.wall_seconds * 1e3);
            self.judge(label, cost.wall_seconds / costs[0].wall_seconds, true);
        }
        self.growth("runs", ["10", "100"], &["check --runs @"])
    }

    pub fn threads(&mut self) -> Result<()> {
        println!("speed of two threads, as a multiple of one, on an idle machine");
        let rdna = self.real("gfx1200/gemm-large")?;
        inputs::many_dispatches(&self.real("gfx950/fp4-gemm-large")?, 30, &self.path("gfx950"))?;
        inputs::one_dispatch(&rdna, 30, &self.path("gfx1200"))?;
        inputs::one_dispatch(&inputs::largest_engines(&rdna), 30, &self.path("one-engine"))?;
        for (input, goal) in [("gfx950", 1.7), ("gfx1200", 1.7), ("one-engine", 1.6)] {
            let costs = self.best_of(
                15,
                &[1, 2].map(|n| format!("report {input} {STATISTICS} --threads {n}")),
            )?;
            let ratio = costs[0].wall_seconds / costs[1].wall_seconds;
            let work = costs[1].cpu_seconds / costs[0].cpu_seconds;
            let label =
                format!("30 MiB of {input} (at least {goal}), in {work:.2} times the CPU time");
            self.judge(label, ratio, ratio >= goal);
        }
        Ok(())
    }

    pub fn scale(&mut self) -> Result<()> {
        let shapes = [
            (
                "large dispatches",
                "gfx950/fp4-gemm-large",
                inputs::many_dispatches as fn(&_, _, &_) -> _,
            ),
            ("small dispatches", "gfx950/mfma-gemm", inputs::many_dispatches),
            ("traces of 4 KB", "gfx1200/wmma", inputs::one_engine_each),
            ("one dispatch", "gfx1200/gemm-large", inputs::one_dispatch),
        ];
        for (shape, name, make) in shapes {
            println!("{shape} of {name}, in at most {HEAP_MIB} MiB");
            let mut seconds_per_mib = Vec::new();
            for mib in [100, 1024] {
                make(&self.real(name)?, mib, &self.path("large"))?;
                let mut report = self.command("report large --threads 2");
                let cost = usage::measure(usage::cap_heap(&mut report, HEAP_MIB), 0)?;
                let label =
                    format!("{mib} MiB in {:.1} s of CPU time; MiB resident", cost.cpu_seconds);
                self.judge(label, cost.resident_mib, cost.resident_mib <= HEAP_MIB as f64);
                seconds_per_mib.push(cost.cpu_seconds / mib as f64);
            }
            let growth = seconds_per_mib[1] / seconds_per_mib[0];
            self.judge(
                "time for each MiB, large against small (at most 1.25)".into(),
                growth,
                growth <= 1.25,
            );
            if shape == "large dispatches" {
                usage::evict(&self.path("large"))?;
                let read = usage::measure(&mut self.command("report large --dispatch-id 100"), 0)?
                    .read_mib;
                self.judge(
                    "MiB read from disk for one dispatch of 3.7 MiB (at most 20)".into(),
                    read,
                    read <= 20.0,
                );
            }
        }
        Ok(())
    }
}
