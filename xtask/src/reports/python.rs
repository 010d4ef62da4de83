//! The views of the Python package, beside the same views of the command line.

use std::process::Command;

use anyhow::Result;
use wavetap_testkit::workspace_root;

use super::{Bench, inputs, usage};
use crate::process::output;
use crate::python::Environment;

const VIEWS: [&str; 6] = ["summary", "kernels", "advice", "instructions", "loops", "lines"];
const ROUNDS: u32 = 7;
const TARGET: f64 = 1.2;

impl Bench {
    pub fn python(&mut self) -> Result<()> {
        let environment = Environment::install(workspace_root())?;
        let script = workspace_root().join("xtask/src/reports/time_view.py");
        println!("A view in Python, as a multiple of the wall time of its JSON (at most {TARGET})");
        for mib in [1, 37] {
            let capture = self.path("large");
            inputs::many_dispatches(&self.real("gfx950/fp4-gemm-large")?, mib, &capture)?;
            for view in VIEWS {
                let (mut in_python, mut as_command) = (f64::INFINITY, f64::INFINITY);
                for _ in 0..ROUNDS {
                    let mut python = Command::new(environment.path("venv/bin/python"));
                    let seconds = output(python.arg(&script).arg(&capture).arg(view))?;
                    in_python = in_python.min(seconds.trim().parse()?);
                    let mut report =
                        self.command(&format!("report large --view {view} --format json"));
                    as_command = as_command.min(usage::measure(&mut report, 0)?.wall_seconds);
                }
                let ratio = in_python / as_command;
                let label = format!("{view} of {mib} MiB, {:.0} ms", in_python * 1e3);
                self.judge(label, ratio, ratio <= TARGET);
            }
        }
        Ok(())
    }
}
