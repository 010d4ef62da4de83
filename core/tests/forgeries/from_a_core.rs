use wavetap_core::Core;
use wavetap_core::machines::registration::State;

fn by_skipping_registration(core: &mut Core<1, 1, 1>) {
    core.registration = State::QueuesInterposed;
}

fn main() {}
