//! The page's markup, style and script, which are files in `web/`.

use std::io::{self, Write};

const MARKUP: &str = include_str!("../web/page.html");
const STYLE: &str = include_str!("../web/style.css");

/// A module comes after those whose constants it uses while it loads.
const MODULES: &[&str] = &[
    include_str!("../web/base/dom.js"),
    include_str!("../web/base/format.js"),
    include_str!("../web/base/numbers.js"),
    include_str!("../web/base/state.js"),
    include_str!("../web/base/sorting.js"),
    include_str!("../web/base/table.js"),
    include_str!("../web/base/list.js"),
    include_str!("../web/base/meter.js"),
    include_str!("../web/data/steps.js"),
    include_str!("../web/data/blocks.js"),
    include_str!("../web/data/comparison.js"),
    include_str!("../web/data/engine.js"),
    include_str!("../web/data/kernel.js"),
    include_str!("../web/data/listing.js"),
    include_str!("../web/data/recording.js"),
    include_str!("../web/code/details.js"),
    include_str!("../web/code/links.js"),
    include_str!("../web/code/listing_pane.js"),
    include_str!("../web/code/source_pane.js"),
    include_str!("../web/timeline/controls.js"),
    include_str!("../web/timeline/lanes.js"),
    include_str!("../web/timeline/layout.js"),
    include_str!("../web/timeline/marks.js"),
    include_str!("../web/timeline/pane.js"),
    include_str!("../web/timeline/picture.js"),
    include_str!("../web/timeline/track.js"),
    include_str!("../web/tabs/accesses.js"),
    include_str!("../web/tabs/account.js"),
    include_str!("../web/tabs/advice.js"),
    include_str!("../web/tabs/all.js"),
    include_str!("../web/tabs/changes.js"),
    include_str!("../web/tabs/counters.js"),
    include_str!("../web/tabs/fault.js"),
    include_str!("../web/tabs/kernels.js"),
    include_str!("../web/tabs/lines.js"),
    include_str!("../web/tabs/loops.js"),
    include_str!("../web/tabs/overview.js"),
    include_str!("../web/tabs/roofline.js"),
    include_str!("../web/tabs/samples.js"),
    include_str!("../web/tabs/side_by_side.js"),
    include_str!("../web/tabs/status.js"),
    include_str!("../web/tabs/waits.js"),
    include_str!("../web/tabs/waves.js"),
    include_str!("../web/header.js"),
    include_str!("../web/main.js"),
];

pub fn write_markup(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(MARKUP.replace("/* style */", STYLE).as_bytes())
}

/// Writes the modules as one script, since a page that loads nothing cannot import them.
///
/// Without their `import` statements and `export` keywords they share one block. In strict mode, a
/// name that two of them declare there is a syntax error, which every test of the page would show.
pub fn write_script(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<script id=\"script\">\n\"use strict\";\n{{")?;
    let mut is_in_import = false;
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            writeln!(out, "{}", line.strip_prefix("export ").unwrap_or(line))?;
        }
    }
    writeln!(out, "}}\n</script>")
}
