//! Values as people type them. The library parses all but signals.

pub use wavetap_api::typed::{List, duration, list, number, size};

/// A signal that can serve as a trigger: `USR1`, `SIGUSR1`, `RTMIN+2` or its number.
pub fn signal(text: &str) -> Result<i32, &'static str> {
    let named = [
        ("HUP", libc::SIGHUP),
        ("QUIT", libc::SIGQUIT),
        ("USR1", libc::SIGUSR1),
        ("USR2", libc::SIGUSR2),
        ("URG", libc::SIGURG),
        ("WINCH", libc::SIGWINCH),
    ];
    let realtime = (libc::SIGRTMIN()..=libc::SIGRTMAX())
        .map(|signal| (format!("RTMIN+{}", signal - libc::SIGRTMIN()), signal));
    let name = text.trim().to_ascii_uppercase();
    let name = name.strip_prefix("SIG").unwrap_or(&name);
    let mut known =
        named.map(|(name, signal)| (name.to_owned(), signal)).into_iter().chain(realtime);
    let found = known.find(|(known, signal)| {
        [known, known.trim_end_matches("+0"), &signal.to_string()].contains(&name)
    });
    found.map(|(_, signal)| signal).ok_or("give USR1, USR2, HUP, QUIT, URG, WINCH or RTMIN+N")
}
