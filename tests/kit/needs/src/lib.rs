//! The `needs` attribute. Rust's test harness cannot skip a test once it has begun, and a test that
//! returns early is shown as passed. So whether a test can run is decided when it is compiled.

#[path = "../../src/inputs.rs"]
mod inputs;

use proc_macro::{TokenStream, TokenTree};

/// Ignores the test unless this machine has each of the inputs: `corpus`, `rocm7`, or a program
/// such as `chromium`. It stands above `#[test]`.
#[proc_macro_attribute]
pub fn needs(wanted: TokenStream, test: TokenStream) -> TokenStream {
    let mut missing = Vec::new();
    for token in wanted {
        let TokenTree::Ident(name) = token else { continue };
        match name.to_string().as_str() {
            "corpus" if inputs::corpus_folder().is_none() => {
                missing.push("the public test files (set WAVETAP_CORPUS)".to_owned());
            }
            "rocm7" if !inputs::has_debian_root() => {
                missing.push("ROCm 7 in a Debian root".to_owned());
            }
            "corpus" | "rocm7" => {}
            program if !inputs::has_program(program) => missing.push(program.to_owned()),
            _ => {}
        }
    }

    // Cargo compiles a crate again when a variable that it has read changes. `cargo xtask test`
    // sets WAVETAP_RUN anew each time, so a test is never left out for an input that has since come.
    let mut prelude = r#"const _: Option<&str> = option_env!("WAVETAP_CORPUS");"#.to_owned();
    if !missing.is_empty() {
        prelude += r#"const _: Option<&str> = option_env!("WAVETAP_RUN");"#;
        let reason = format!("not run: it needs {}", missing.join(" and "));
        prelude += &format!("#[allow(unused_attributes)] #[ignore = {reason:?}]");
    }
    let mut expanded: TokenStream = prelude.parse().expect("the prelude is Rust");
    expanded.extend(test);
    expanded
}
