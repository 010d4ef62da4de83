//! The GPU's global wave sync (GWS) barriers, at which waves of different workgroups meet.

use wavetap_sim_wave::GlobalSync;

#[derive(Debug)]
pub(super) struct GlobalBarriers([Barrier; GlobalSync::RESOURCES]);

#[derive(Clone, Copy, Debug, Default)]
struct Barrier {
    /// How many more waves must wait before the next one opens it.
    remaining: u16,
    times_opened: u64,
}

/// A wave's place at a barrier that has not opened yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    resource: usize,
    times_opened: u64,
}

impl GlobalBarriers {
    pub fn new() -> Self {
        Self([Barrier::default(); _])
    }

    /// Gives a ticket if the wave has to wait.
    pub fn serve(&mut self, request: GlobalSync) -> Option<Ticket> {
        let resource = usize::from(request.resource);
        let barrier = &mut self.0[resource];
        if request.is_arrival && barrier.remaining > 0 {
            barrier.remaining -= 1;
            return Some(Ticket { resource, times_opened: barrier.times_opened });
        }
        barrier.times_opened += u64::from(request.is_arrival);
        barrier.remaining = request.count;
        None
    }

    pub fn holds(&self, ticket: Ticket) -> bool {
        self.0[ticket.resource].times_opened == ticket.times_opened
    }
}
