use wavetap_core::{Action, Permit};

fn by_cloning(permit: Permit) -> [Permit; 2] {
    [permit.clone(), permit]
}

fn by_copying(permit: Permit) -> [Permit; 2] {
    [permit, permit]
}

fn by_editing(stop: &mut Permit) {
    stop.0.action = Action::Start;
}

fn main() {}
