//! Ties a wave's records to instructions, by walking the code beside them.

mod anchors;
mod barrier;
mod graph;
mod walk;

pub(crate) use anchors::Target;
pub(crate) use graph::Graph;
pub(crate) use walk::Walk;
