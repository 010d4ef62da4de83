//! rocprofv3's `agent_info.csv` and rocprof-compute's `sysinfo.csv`, which describe the GPUs.

use wavetap_capture::{Bytes, Gpu};

use super::Sheet;

#[derive(Default)]
pub(super) struct Agents {
    /// Each with the number that other tables give it, where that is known.
    gpus: Vec<(Option<u32>, Gpu)>,
}

impl Agents {
    /// Says whether `file` is such a table. What cannot be read of it stays unknown.
    pub fn add(&mut self, file: &Bytes) -> bool {
        let found = Sheet::find(file, "Agent_Type").or_else(|| Sheet::find(file, "gpu_arch"));
        let Some(mut sheet) = found else { return false };
        let target = sheet.any_column(&["gpu_arch", "Name"]);
        let number = sheet.column("Logical_Node_Id");
        let xccs = sheet.any_column(&["Num_Xcc", "num_xcd"]);
        let engines = sheet.any_column(&["Num_Shader_Banks", "se_per_gpu"]);
        let units = sheet.any_column(&["Cu_Count", "cu_per_gpu"]);
        while let Ok(true) = sheet.advance() {
            let known = |column| sheet.small(column).ok().flatten();
            let gpu = Gpu {
                target: sheet.text(target).into_owned(),
                xccs: known(xccs).unwrap_or(0),
                shader_engines: known(engines).unwrap_or(0),
                compute_units: known(units).unwrap_or(0),
                ..Gpu::default()
            };
            if gpu.target.starts_with("gfx") {
                self.gpus.push((known(number), gpu));
            }
        }
        true
    }

    /// rocprofv3 can number GPUs in three ways, which does not matter where all are alike.
    pub fn find(&self, index: u32) -> Option<Gpu> {
        let (_, first) = self.gpus.first()?;
        if self.gpus.iter().all(|(_, gpu)| gpu == first) {
            return Some(first.clone());
        }
        self.gpus.iter().find(|(number, _)| *number == Some(index)).map(|(_, gpu)| gpu.clone())
    }
}
