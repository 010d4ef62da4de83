//! Finds, for an opcode, varied encodings that LLVM accepts.

use anyhow::Result;
use fastrand::Rng;
use wavetap_isa::syntax::{Bits, Fields, Layout, VOP3PX2, VOPD_Y, Words};
use wavetap_isa::{Arch, Encoding, Extension, Generation, Processor};
use wavetap_llvm::{Code, Disassembler};

/// A value for a field.
type Edit = (Bits, u32);

/// How many accepted mixtures of edits are wanted for each opcode, and in how many rounds.
const MIXTURES: usize = 96;
const ROUNDS: usize = 8;

/// Literals whose text tells the types of sources apart.
const LITERALS: [u32; 10] = [
    0x3c00_3c00,
    0x1234_5678,
    0x3c00,
    0x3f80,
    0x3f80_0000,
    0x3ff0_0000,
    0xffff_fffb,
    0xfffb,
    0x4567_0005,
    7,
];

/// Sources of each kind: registers, integers, floats and the literal.
const SOURCES: [u32; 9] = [4, 106, 256 + 8, 128, 130, 195, 242, 248, 255];

/// A value of a format's opcode field, which may or may not be an instruction.
pub struct Opcode {
    pub arch: Arch,
    pub layout: &'static Layout,
    pub extension: Extension,
    pub number: u16,
}

/// An encoding, and what LLVM makes of it.
#[derive(Clone)]
pub struct Sample {
    pub fields: Fields,
    pub size: usize,
    pub text: String,
}

/// LLVM, in each wave size of a processor, the usual one first.
pub struct Judge {
    disassemblers: Vec<(Arch, Disassembler)>,
}

impl Opcode {
    pub fn all(arch: Arch) -> impl Iterator<Item = Self> {
        let scaled = (arch.processor() == Processor::Gfx950).then_some(&VOP3PX2);
        let second = (arch.generation() >= Generation::Gfx11).then_some(&VOPD_Y);
        let extensions = [Extension::None, Extension::Sdwa, Extension::Dpp, Extension::Dpp8];
        let all = Layout::all(arch).chain(scaled).chain(second).flat_map(move |layout| {
            (0..layout.opcode_count()).flat_map(move |number| {
                extensions.map(|extension| Self { arch, layout, extension, number })
            })
        });
        all.filter(|opcode| opcode.is_encoded_by(&opcode.blank()))
    }

    /// The encoding with all operands zero.
    fn blank(&self) -> Words {
        let mut words = [self.layout.value, 0, 0, 0, 0];
        self.layout.set_opcode(&mut words, self.number);
        if self.layout.encoding == Encoding::Vop3px2 {
            words[2] |= 0xd380_0800;
        }
        if let Some(field) = self.layout.extension_field(self.arch) {
            field.write(&mut words, [0, 0xf9, 0xfa, 0xe9][self.extension as usize]);
        }
        words
    }

    fn is_encoded_by(&self, words: &Words) -> bool {
        let format = match self.layout.encoding {
            Encoding::VopdY => Encoding::Vopd,
            own => own,
        };
        Layout::of(self.arch, words).is_some_and(|found| found.encoding == format)
            && self.layout.extension(self.arch, words) == self.extension
            && self.layout.opcode(words) == self.number
    }

    /// Groups of edits, some of which an opcode may need before LLVM accepts it.
    fn habits(&self) -> Vec<Vec<Edit>> {
        let set = |bit| vec![(Bits(bit, 1), 1)];
        let sources = |value| [32, 41, 50].map(|at| vec![(Bits(at, 9), value)]).to_vec();
        let is_gfx12 = self.arch.generation() == Generation::Gfx12;
        let mut habits = match self.layout.encoding {
            Encoding::Vop1 => vec![vec![(Bits(0, 9), 256)]],
            Encoding::Vop3 => [sources(256), vec![vec![(Bits(0, 8), 126)]]].concat(),
            Encoding::Vop3p => [sources(256), vec![vec![(Bits(59, 2), 3)], set(14)]].concat(),
            Encoding::Vop3px2 => {
                vec![[32, 41, 50, 96, 105, 114].map(|at| (Bits(at, 9), 256)).into()]
            }
            Encoding::Vinterp if self.layout.words == 2 => vec![sources(256).concat()],
            Encoding::Ds => vec![set(16), set(17)],
            Encoding::Flat | Encoding::Global | Encoding::Scratch if is_gfx12 => {
                vec![vec![(Bits(0, 7), 124)], set(52)]
            }
            Encoding::Flat | Encoding::Global | Encoding::Scratch => {
                let off = [124, 125, 127].map(|off| vec![(Bits(48, 7), off)]);
                [off.to_vec(), vec![set(13), set(14), set(16)]].concat()
            }
            Encoding::Mubuf if is_gfx12 => vec![set(55), set(52)],
            Encoding::Mubuf => vec![set(16), set(14), set(13)],
            Encoding::Smem => vec![set(17), set(16), vec![(Bits(57, 7), 125)]],
            Encoding::Mimg | Encoding::Vsample if is_gfx12 => {
                vec![set(22), set(23), vec![(Bits(22, 4), 15), (Bits(4, 1), 1)]]
            }
            Encoding::Mimg => {
                vec![set(8), set(9), vec![(Bits(8, 4), 15), (Bits(15, 1), 1)], set(12), set(7)]
            }
            _ => Vec::new(),
        };
        habits.retain(|edits| self.is_encoded_by(&apply(self.blank(), edits)));
        habits
    }

    /// The blank encoding with every value of every field of up to three bits.
    ///
    /// LLVM refuses an encoding unless the fields that its opcode ignores hold their defaults, and
    /// a default need not be zero: the SDWA form of `v_cvt_f32_fp8` has 6 in DST_SEL. This search
    /// finds such opcodes where `habits` does not foresee them.
    fn with_one_field_set(&self) -> Vec<Words> {
        let blank = self.blank();
        let mut tries = Vec::new();
        for word in 0..usize::from(self.layout.length(self.arch, &blank)) {
            for shift in 0..32 {
                // An even value is an odd one that lies further up.
                for value in [1, 3, 5, 7] {
                    let mut words = blank;
                    words[word] |= value << shift;
                    tries.push(words);
                }
            }
        }
        tries
    }

    /// Each single change that is worth trying on an accepted encoding.
    fn edits(&self, base: &Words) -> Vec<Edit> {
        let length = self.layout.length(self.arch, base);
        let mut edits: Vec<Edit> =
            (0..length * 32).map(|bit| (Bits(bit, 1), Bits(bit, 1).read(base) ^ 1)).collect();
        let sources: &[Bits] = match (self.layout.encoding, self.extension) {
            (Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc, _) => &[Bits(0, 8), Bits(8, 8)],
            (Encoding::Vop3 | Encoding::Vop3p, _) => &[Bits(32, 9), Bits(41, 9), Bits(50, 9)],
            (Encoding::Vop3px2, _) => &[Bits(32, 9), Bits(41, 9), Bits(114, 9)],
            (_, Extension::Sdwa) => &[Bits(32, 8), Bits(9, 8)],
            (Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc | Encoding::Vopd, _) => &[Bits(0, 9)],
            (Encoding::VopdY, _) => &[Bits(32, 9)],
            (Encoding::Mubuf | Encoding::Mtbuf, _) => &[Bits(56, 8)],
            _ => &[],
        };
        edits.extend(sources.iter().flat_map(|&bits| SOURCES.map(|source| (bits, source))));
        if matches!(
            self.layout.encoding,
            Encoding::Smem | Encoding::Flat | Encoding::Global | Encoding::Scratch
        ) {
            let scalar_offsets = [Bits(0, 7), Bits(48, 7), Bits(57, 7)];
            edits.extend(
                scalar_offsets.iter().flat_map(|&bits| [4, 124, 125, 127].map(|code| (bits, code))),
            );
        }
        if self.extension == Extension::Dpp {
            edits.extend([0x151, 0x111].map(|control| (Bits(length * 32 - 24, 9), control)));
        }
        if let Some(source) = self.layout.extension_field(self.arch) {
            edits.extend((self.extension == Extension::Dpp8).then_some((source, 0xea)));
        }
        edits
    }
}

impl Judge {
    /// LLVM with `features` beyond the processor's own.
    pub fn new(usual: Arch, features: &str) -> Result<Self> {
        let archs = Arch::all().filter(|arch| arch.processor() == usual.processor());
        let start = |arch: Arch| {
            let lanes = if arch.is_wave64() { 64 } else { 32 };
            let features = format!("+wavefrontsize{lanes},{features}");
            Ok((arch, Disassembler::new(arch.name(), &features)?))
        };
        Ok(Self { disassemblers: archs.map(start).collect::<Result<_>>()? })
    }

    pub fn version(&self) -> u32 {
        self.disassemblers[0].1.version()
    }

    pub fn archs(&self) -> impl Iterator<Item = Arch> {
        self.disassemblers.iter().map(|(arch, _)| *arch)
    }

    /// Samples of `opcode` in each wave size, or none if it is no instruction.
    pub fn sample(&mut self, opcode: &Opcode) -> Result<Vec<Sample>> {
        let Some(base) = self.find_base(opcode)? else { return Ok(Vec::new()) };
        let mut random = Rng::with_seed(1);
        let edits = opcode.edits(&base);
        let singles: Vec<Words> = edits.iter().map(|&edit| apply(base, &[edit])).collect();
        let answers = self.ask(opcode, 0, &singles)?;
        let accepted = edits.iter().zip(&answers).filter(|(_, answer)| answer.is_some());
        let accepted: Vec<Edit> = accepted.map(|(&edit, _)| edit).collect();
        let mut samples: Vec<Sample> = answers.into_iter().flatten().collect();

        let wanted = samples.len() + MIXTURES;
        for _ in 0..ROUNDS {
            let mixtures = (0..MIXTURES).map(|_| {
                // One edit in a mixture may be of those that LLVM refused alone.
                let mut chosen = Vec::from_iter(random.choice(&edits).copied());
                let odds = random.u8(2..6);
                let mut is_chosen =
                    |edit: &&Edit| random.u8(..if edit.0.1 == 1 { odds } else { 12 }) == 0;
                chosen.extend(accepted.iter().filter(&mut is_chosen));
                apply(base, &chosen)
            });
            samples.extend(self.ask(opcode, 0, &Vec::from_iter(mixtures))?.into_iter().flatten());
            if samples.len() >= wanted {
                break;
            }
        }

        let at = Bits(opcode.layout.length(opcode.arch, &base) * 32, 32);
        let literal_sources = accepted.iter().filter(|&&(_, value)| value == 255);
        let literals = literal_sources
            .flat_map(|&source| LITERALS.map(|literal| apply(base, &[source, (at, literal)])));
        let last = Vec::from_iter(literals.chain([base]));
        samples.extend(self.ask(opcode, 0, &last)?.into_iter().flatten());

        let all: Vec<Words> = samples.iter().map(|sample| sample.fields.words).collect();
        for wave in 1..self.disassemblers.len() {
            samples.extend(self.ask(opcode, wave, &all)?.into_iter().flatten());
        }
        drop_misread(opcode, &mut samples);
        Ok(samples)
    }

    /// LLVM's text for each value of a field of `sample`.
    pub fn sweep(
        &mut self,
        opcode: &Opcode,
        sample: &Sample,
        bits: Bits,
    ) -> Result<Vec<Option<String>>> {
        let values = (0..1 << bits.1).map(|value| apply(sample.fields.words, &[(bits, value)]));
        let answers = self.ask(opcode, 0, &Vec::from_iter(values))?;
        Ok(answers.into_iter().map(|answer| answer.map(|answer| answer.text)).collect())
    }

    fn find_base(&mut self, opcode: &Opcode) -> Result<Option<Words>> {
        let habits = opcode.habits();
        let subsets = (0..1_u32 << habits.len()).map(|subset| {
            let chosen = habits.iter().enumerate().filter(|(index, _)| subset >> index & 1 != 0);
            chosen.fold(opcode.blank(), |words, (_, edits)| apply(words, edits))
        });
        let mut tries: Vec<Words> = subsets.collect();
        if opcode.layout.encoding == Encoding::Mimg {
            // Two channels suit every image access, atomics included.
            tries.rotate_left(3);
        }
        if opcode.extension == Extension::Dpp {
            // Operations on 64 bits take only this lane pattern.
            let control = Bits(opcode.layout.words * 32 + 8, 9);
            tries.push(apply(opcode.blank(), &[(control, 0x151)]));
        }
        if let Some(base) = self.first_accepted(opcode, &tries)? {
            return Ok(Some(base));
        }
        self.first_accepted(opcode, &opcode.with_one_field_set())
    }

    fn first_accepted(&mut self, opcode: &Opcode, tries: &[Words]) -> Result<Option<Words>> {
        let answers = self.ask(opcode, 0, tries)?;
        Ok(answers.into_iter().flatten().next().map(|sample| sample.fields.words))
    }

    fn ask(&mut self, opcode: &Opcode, wave: usize, all: &[Words]) -> Result<Vec<Option<Sample>>> {
        let (arch, disassembler) = &mut self.disassemblers[wave];
        let is_asked = |words: &&Words| opcode.is_encoded_by(words) && !is_undefined(opcode, words);
        let codes: Vec<Code> = all.iter().filter(is_asked).map(code).collect();
        let mut answers = disassembler.disassemble(&codes)?.into_iter();
        let samples = all.iter().map(|words| {
            let answer = is_asked(&words).then(|| answers.next())???;
            let literal_at = opcode.layout.length(*arch, words);
            let fields = Fields { arch: *arch, words: *words, literal_at };
            let (text, size) = match (opcode.layout.encoding, answer.text.split_once(" :: ")) {
                (Encoding::Vopd, Some((first, _))) => (first, answer.size),
                (Encoding::VopdY, Some((_, second))) => (second, answer.size),
                _ => (&*answer.text, answer.size),
            };
            // LLVM reads an extension's announcement as an operand where it has no such form.
            (size >= usize::from(literal_at) * 4).then(|| Sample {
                fields,
                size,
                text: text.into(),
            })
        });
        Ok(samples.collect())
    }
}

impl Sample {
    pub fn has_literal(&self) -> bool {
        self.size > usize::from(self.fields.literal_at) * 4
    }
}

/// Drops the samples in which LLVM falls back on a reading that is not the opcode's own.
fn drop_misread(opcode: &Opcode, samples: &mut Vec<Sample>) {
    let names_halves = samples.iter().any(|sample| sample.text.contains(".l"));
    samples.retain(|Sample { fields, text, .. }| match opcode.layout.encoding {
        // A bit of op_sel that has no operand makes it ignore the others too.
        Encoding::Vop3 if names_halves => {
            Bits(11, 4).read(&fields.words) == 0 || text.contains("op_sel")
        }
        // An atomic's mask must match its data.
        Encoding::Mimg if text.contains("atomic") => {
            let masks = if text.contains("cmpswap") { ["0x3", "0xf"] } else { ["0x1", "0x3"] };
            masks.iter().any(|mask| text.contains(&format!("dmask:{mask}")))
        }
        _ => true,
    });
}

/// LLVM's behaviour is undefined for the reserved values of SDWA's selectors.
fn is_undefined(opcode: &Opcode, words: &Words) -> bool {
    let is_all_ones = |bits: Bits| bits.read(words).count_ones() == bits.1.into();
    let destination = [Bits(40, 3), Bits(43, 2)].into_iter().any(is_all_ones);
    let sources = [Bits(48, 3), Bits(56, 3)].into_iter().any(is_all_ones);
    opcode.extension == Extension::Sdwa
        && (sources || destination && opcode.layout.encoding != Encoding::Vopc)
}

fn apply(mut words: Words, edits: &[Edit]) -> Words {
    edits.iter().for_each(|&(bits, value)| bits.write(&mut words, value));
    words
}

fn code(words: &Words) -> Code {
    let bytes = words.map(u32::to_le_bytes);
    std::array::from_fn(|index| bytes.as_flattened()[index])
}
