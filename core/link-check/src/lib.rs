//! Fails to build on a second panic handler if the core links `std`, and on a missing global
//! allocator if it links `alloc`.

#![no_std]

use wavetap_core::{Core, Event};

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

/// Instantiates the generic core, so that its code is compiled here.
pub extern "C" fn drive_the_core() -> bool {
    let mut core = Core::<8, 4, 64>::new();
    core.handle(Event::RuntimeLoaded).is_ok() && core.poll_effect().is_none()
}
