//! Finds the commands in a page, and the output that the page shows for each.

use std::ops::Range;

pub struct Example {
    pub command: String,
    /// Where the lines after the command are in the page.
    pub output: Range<usize>,
}

impl Example {
    /// Each line that begins with `$ `, inside a block that is marked `console`.
    pub fn all_in(page: &str) -> Vec<Self> {
        let (mut examples, mut is_console, mut end) = (Vec::<Self>::new(), false, 0);
        for line in page.split_inclusive('\n') {
            end += line.len();
            if line.starts_with("```") {
                is_console = line == "```console\n";
            } else if is_console && let Some(command) = line.strip_prefix("$ ") {
                examples.push(Self { command: command.trim_end().to_owned(), output: end..end });
            } else if is_console {
                examples.last_mut().expect("a console block begins with a command").output.end =
                    end;
            }
        }
        examples
    }
}
