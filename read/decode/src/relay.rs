//! Splits a stream into tokens on a thread of its own, while the caller's thread handles them.
//!
//! docs/internals/decoding.md says why the later steps stay together.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope};

use crate::Damage;
use crate::engine::{Token, TokenSource};

/// Handling so many takes several times as long as waking the other thread does.
const TOKENS_IN_A_PARCEL: usize = 16 << 10;
/// The other thread can be this many parcels ahead.
const PARCELS: usize = 4;

#[derive(Default)]
struct Parcel {
    /// Empty at the end of the stream.
    tokens: Vec<Token>,
    position: usize,
    damage: Option<Damage>,
}

pub(crate) struct Relay {
    current: Parcel,
    full: Receiver<Parcel>,
    empty: Sender<Parcel>,
}

impl Relay {
    /// Gives `None` if the system refuses a thread. That thread ends when the relay is dropped.
    pub fn start<'scope>(
        scope: &'scope Scope<'scope, '_>,
        mut source: Box<dyn TokenSource + 'scope>,
    ) -> Option<Self> {
        let (full_sender, full) = mpsc::channel();
        let (empty, empty_receiver) = mpsc::channel::<Parcel>();
        for _ in 1..PARCELS {
            empty.send(Parcel::default()).ok()?;
        }
        let fill = move || {
            for mut parcel in empty_receiver {
                parcel.fill(&mut *source);
                // This fails only if the relay is gone, and then the loop ends too.
                let _ = full_sender.send(parcel);
            }
        };
        thread::Builder::new().spawn_scoped(scope, fill).ok()?;
        Some(Self { current: Parcel::default(), full, empty })
    }
}

impl Parcel {
    fn fill(&mut self, source: &mut dyn TokenSource) {
        self.tokens.clear();
        while self.tokens.len() < TOKENS_IN_A_PARCEL
            && let batch @ [_, ..] = source.next_batch()
        {
            self.tokens.extend_from_slice(batch);
        }
        (self.position, self.damage) = (source.position(), source.damage());
    }
}

impl TokenSource for Relay {
    /// If the other thread has panicked, the stream ends here, and the scope passes the panic on.
    fn next_batch(&mut self) -> &[Token] {
        let _ = self.empty.send(std::mem::take(&mut self.current));
        self.current = self.full.recv().unwrap_or_default();
        &self.current.tokens
    }

    fn position(&self) -> usize {
        self.current.position
    }

    fn damage(&self) -> Option<Damage> {
        self.current.damage
    }
}
