use wavetap_core::{Permit, Ticket};

fn by_constructor(ticket: Ticket) -> Permit {
    Permit::new(ticket)
}

fn by_literal(ticket: Ticket) -> Permit {
    Permit(ticket)
}

fn from_nothing() -> Permit {
    Permit::default()
}

fn main() {}
