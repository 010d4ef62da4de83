//! The code that a trace is matched against.

mod line;
mod table;

use std::collections::BTreeMap;

pub use line::Line;
pub(crate) use line::{Role, TracedAs};
pub use table::CodeTable;

use crate::Pc;

/// A source of instructions. A decode asks for each address at most once.
pub trait Code {
    /// The instruction that begins at `pc`, if it is known.
    fn line(&self, pc: Pc) -> Option<Line>;

    /// Whether a draw could have started waves. It is asked only once the trace seems to have a
    /// driver's marker of a draw, and then for each wave.
    fn has_graphics_shaders(&self) -> bool {
        false
    }
}

/// The code objects of a process, by id. Threads can share one.
#[derive(Debug, Default)]
pub struct Program<'a> {
    tables: BTreeMap<u64, Vec<CodeTable<'a>>>,
}

impl<'a> Program<'a> {
    /// Adds code to `code_object`: one table for each of its executable sections.
    pub fn insert(&mut self, code_object: u64, table: CodeTable<'a>) {
        self.tables.entry(code_object).or_default().push(table);
    }
}

impl Code for Program<'_> {
    fn line(&self, pc: Pc) -> Option<Line> {
        self.tables.get(&pc.code_object)?.iter().find_map(|table| table.line(pc.address))
    }
}
