//! Puts the library's messages in the terms of the command line.

use clap::CommandFactory;

/// Replaces each setting that `message` names between backticks by its flag, so that
/// `` `buffer_size=1GiB` `` becomes `--buffer-size 1GiB`. Other text between backticks stays.
pub fn with_flags(message: &str) -> String {
    let (mut spelled, mut rest) = (String::new(), message);
    while let Some((before, after)) = rest.split_once('`')
        && let Some((quoted, after)) = after.split_once('`')
    {
        spelled += before;
        spelled += &flag(quoted).unwrap_or_else(|| format!("`{quoted}`"));
        rest = after;
    }
    spelled + rest
}

fn flag(setting: &str) -> Option<String> {
    let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
    let long = name.replace('_', "-");
    let commands = crate::Command::command();
    let mut arguments = commands.get_subcommands().flat_map(clap::Command::get_arguments);
    let argument = arguments.find(|argument| argument.get_long() == Some(&long))?;
    let flag = match argument.get_short() {
        Some(short) => format!("-{short}"),
        None => format!("--{long}"),
    };
    let separator = if argument.is_require_equals_set() { '=' } else { ' ' };
    Some(if value.is_empty() { flag } else { format!("{flag}{separator}{value}") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_become_flags_and_other_quotations_stay() {
        assert_eq!(
            with_flags("use `buffer_size=1GiB`, `sim=gfx90a` or `output`; see `dmesg` and `"),
            "use --buffer-size 1GiB, --sim=gfx90a or -o; see `dmesg` and `"
        );
    }
}
