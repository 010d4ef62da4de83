//! One wave that runs a few lines of assembly.

use std::io::Write;
use std::process::Command;

use wavetap_sim_wave::{
    Arch, Context, Dispatch, Event, Exception, FlatMemory, Launch, Program, Row, Step, Stretch,
    Wave,
};

use crate::hip::succeed;
use crate::sandbox::descriptor;

/// Where the data lies. s[0:1] holds this address, and v0 the lane's number.
pub const DATA: u64 = 0x10_0000;

pub struct Rig {
    pub wave: Wave,
    pub memory: FlatMemory,
    pub lds: Vec<u8>,
    /// The address of the first line.
    pub start: u64,
    pub program: Program,
    /// Holds what ran last.
    pub stretch: Stretch,
}

impl Rig {
    /// `text` has instructions between semicolons. `inputs` are in memory, and in v1, v2 and so on.
    pub fn new(arch: Arch, text: &str, inputs: &[Row]) -> Self {
        let load =
            |n: usize| format!("global_load_dword v{}, v63, s[0:1] offset:{};", n + 1, 256 * n);
        let loads: String = (0..inputs.len()).map(load).collect();
        let code = assemble(arch, &format!("v_lshlrev_b32 v63, 2, v0; {loads} {text}; s_endpgm"));

        let mut memory = FlatMemory { base: DATA, bytes: vec![0; 4096] };
        let data = inputs.as_flattened().iter().flat_map(|value| value.to_le_bytes());
        memory.bytes.iter_mut().zip(data).for_each(|(place, byte)| *place = byte);
        let dispatch = Dispatch {
            kernel_object: memory
                .place(&[descriptor().map(u32::to_le_bytes).concat(), code].concat()),
            kernarg_address: DATA,
            grid_size: [64, 1, 1],
            workgroup_size: [64, 1, 1],
            ..Dispatch::default()
        };
        let wave = Launch::new(arch, dispatch, &mut memory).unwrap().wave([0; 3], 0);
        let mut rig = Self {
            wave,
            memory,
            lds: vec![0; 2048],
            start: 0,
            program: Program::new(arch),
            stretch: Stretch::default(),
        };
        for _ in 0..=inputs.len() {
            rig.step().unwrap();
        }
        rig.start = rig.wave.pc();
        rig
    }

    pub fn step(&mut self) -> Result<Step, Exception> {
        self.run(1).map(|()| *self.stretch.step(0))
    }

    pub fn run(&mut self, most: usize) -> Result<(), Exception> {
        let Self { wave, memory, lds, program, stretch, .. } = self;
        wave.run(&mut Context { program, memory, lds, cycle: 0, realtime: 0 }, most, stretch)
    }

    pub fn finish(&mut self) -> Result<Vec<Step>, Exception> {
        let mut steps = vec![self.step()?];
        while steps[steps.len() - 1].event != Event::End {
            steps.push(self.step()?);
        }
        Ok(steps)
    }
}

/// The vector registers after `text` has run.
pub fn registers(arch: Arch, text: &str, inputs: &[Row]) -> Vec<Row> {
    let mut rig = Rig::new(arch, text, inputs);
    rig.finish().unwrap();
    rig.wave.vgprs()
}

pub fn row(value: impl Fn(u32) -> u32) -> Row {
    std::array::from_fn(|lane| value(lane as u32))
}

/// A `.long` line for an instruction that LLVM 19 cannot assemble, checked against its `text`.
pub fn gfx950(text: &str, words: &[u32]) -> String {
    let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    assert_eq!(Arch::Gfx950.isa().decode(&code).unwrap().to_string(), text);
    words.iter().map(|word| format!(".long {word};")).collect()
}

fn assemble(arch: Arch, text: &str) -> Vec<u8> {
    let mut source = tempfile::NamedTempFile::new().unwrap();
    source.write_all(text.replace(';', "\n").as_bytes()).unwrap();
    let target = if arch == Arch::Gfx90a { "-mcpu=gfx90a" } else { "-mcpu=gfx942" };
    let mut assembler = Command::new(wavetap_testkit::components::llvm().join("bin/llvm-mc"));
    assembler.args(["-triple=amdgcn-amd-amdhsa", target, "-filetype=obj"]).arg(source.path());
    let elf = succeed(&mut assembler);
    wavetap_codeobj::CodeObject::parse(&elf).unwrap().text()[0].bytes.to_vec()
}
