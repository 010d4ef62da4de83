//! Mesa's names for AMD's chips.

/// Each with LLVM's name for it. Mesa calls later chips as LLVM does, in capitals.
const CHIPS: [(&str, &str); 25] = [
    ("VEGA10", "gfx900"),
    ("RAVEN", "gfx902"),
    ("VEGA12", "gfx904"),
    ("VEGA20", "gfx906"),
    ("RAVEN2", "gfx909"),
    ("RENOIR", "gfx90c"),
    ("NAVI10", "gfx1010"),
    ("NAVI12", "gfx1011"),
    ("NAVI14", "gfx1012"),
    ("NAVI21", "gfx1030"),
    ("NAVI22", "gfx1031"),
    ("NAVI23", "gfx1032"),
    ("VANGOGH", "gfx1033"),
    ("NAVI24", "gfx1034"),
    ("REMBRANDT", "gfx1035"),
    ("RAPHAEL_MENDOCINO", "gfx1036"),
    ("NAVI31", "gfx1100"),
    ("NAVI32", "gfx1101"),
    ("NAVI33", "gfx1102"),
    ("PHOENIX", "gfx1103"),
    ("PHOENIX2", "gfx1103"),
    ("GFX1103_R1", "gfx1103"),
    ("STRIX1", "gfx1150"),
    ("STRIX_HALO", "gfx1151"),
    ("KRACKAN1", "gfx1152"),
];

/// The target, such as `gfx1100`, or an empty string if `name` is not known.
pub(super) fn target_of(name: &str) -> String {
    match CHIPS.iter().find(|(chip, _)| *chip == name) {
        Some((_, target)) => (*target).to_owned(),
        None if name.starts_with("gfx") || name.starts_with("GFX") => name.to_ascii_lowercase(),
        None => String::new(),
    }
}
