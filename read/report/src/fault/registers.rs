//! The registers and LDS of the waves at fault, as text.

use std::io::{self, Write};

use wavetap_analysis::fault::{Culprit, Site};
use wavetap_analysis::plural;

const PER_LINE: usize = 8;

pub fn write(out: &mut dyn Write, site: &Site, most: usize) -> io::Result<()> {
    let mut last_lds = None;
    for culprit in site.waves.iter().take(most) {
        write_wave(out, culprit)?;
        let lds = culprit.wave.lds;
        if lds.is_empty() {
            continue;
        } else if last_lds.replace(lds.as_ptr()) == Some(lds.as_ptr()) {
            writeln!(out, "    LDS as above")?;
        } else {
            writeln!(out, "    LDS, {}", plural(lds.len() as u64, "byte"))?;
            write_dwords(out, &dwords(lds), |index| format!("{:#06x}", 4 * index))?;
        }
    }
    match site.waves.len().saturating_sub(most) {
        0 => Ok(()),
        rest => writeln!(
            out,
            "\n  and {}, which the fault view shows when it is asked for more",
            plural(rest as u64, "more wave")
        ),
    }
}

pub fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect()
}

fn write_wave(
    out: &mut dyn Write,
    Culprit { gpu, is_placed, wave, .. }: &Culprit,
) -> io::Result<()> {
    let [x, y, z] = wave.workgroup;
    match is_placed {
        true => writeln!(
            out,
            "\n  Wave {} of workgroup ({x}, {y}, {z}) on GPU {gpu}",
            wave.wave_in_group
        )?,
        false => writeln!(out, "\n  A wave on GPU {gpu}")?,
    }
    writeln!(
        out,
        "    pc {:#x}  exec {:#018x}  vcc {:#018x}  m0 {:#x}",
        wave.pc, wave.exec, wave.vcc, wave.m0
    )?;
    writeln!(
        out,
        "    status {:#010x}  trapsts {:#010x}  mode {:#010x}",
        wave.status, wave.trapsts, wave.mode
    )?;
    let ttmps: Vec<_> = wave.ttmps().into_iter().flatten().collect();
    write_dwords(out, &ttmps, |index| if index == 0 { "ttmp4" } else { "ttmp13" }.to_owned())?;
    write_dwords(out, &wave.sgprs().collect::<Vec<_>>(), |index| format!("s{index}"))?;
    write_rows(out, 'v', wave.vgprs())?;
    write_rows(out, 'a', wave.agprs())
}

/// A register that is the same in every lane, or rises evenly, takes one line. Equal neighbours
/// are shown once.
fn write_rows(
    out: &mut dyn Write,
    file: char,
    rows: impl Iterator<Item = [u32; 64]>,
) -> io::Result<()> {
    let rows: Vec<_> = rows.enumerate().collect();
    for equal in rows.chunk_by(|(_, one), (_, other)| one == other) {
        let ((first, row), last) = (equal[0], equal[equal.len() - 1].0);
        let name =
            if first == last { format!("{file}{first}") } else { format!("{file}{first}-{last}") };
        let step = row[1].wrapping_sub(row[0]);
        if row.windows(2).any(|pair| pair[1].wrapping_sub(pair[0]) != step) {
            write_dwords(out, &row, |lane| format!("{name}[{lane}]"))?;
        } else if step == 0 {
            writeln!(out, "    {name:9} {:08x} in every lane", row[0])?;
        } else {
            writeln!(out, "    {name:9} {:08x} + {step:#x} * lane", row[0])?;
        }
    }
    Ok(())
}

/// As `hexdump` does, it writes `*` for lines that repeat the one before.
fn write_dwords(
    out: &mut dyn Write,
    values: &[u32],
    label: impl Fn(usize) -> String,
) -> io::Result<()> {
    let (mut previous, mut starred) = (None, false);
    for (index, line) in (0..).step_by(PER_LINE).zip(values.chunks(PER_LINE)) {
        let repeats = previous.replace(line) == Some(line);
        if !repeats {
            write!(out, "    {:9}", label(index))?;
            line.iter().try_for_each(|value| write!(out, " {value:08x}"))?;
            writeln!(out)?;
        } else if !starred {
            writeln!(out, "    *")?;
        }
        starred = repeats;
    }
    Ok(())
}
