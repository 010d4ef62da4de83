//! The decoder against real captures, hand-made streams and damaged input.

mod captures;
mod corpus;
mod drivers;
mod generated;
mod handles;
mod launches;
mod memory;
mod peer;
mod recovery;
mod streams;
