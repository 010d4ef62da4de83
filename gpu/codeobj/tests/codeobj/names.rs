//! Shortened names, and the patterns that select kernels.

use std::collections::BTreeSet;

use wavetap_codeobj::{KernelPattern, demangle, short_name, shorten, shorten_all};

fn matches(pattern: &str, name: &str) -> bool {
    pattern.parse::<KernelPattern>().unwrap().matches(name)
}

/// Names in Tensile's style, which differ only in a few of their many parameters.
fn tensile_names() -> Vec<String> {
    let filler = "_AMAS3_BL1_BS1_CLR0_DTLA0_DTLB0_EPS0_FL0".repeat(6);
    let mut names = Vec::new();
    for tile in ["64x64x32", "64x64x16", "128x64x16"] {
        for split in [1, 12, 2] {
            for group in [4, 8] {
                names.push(format!(
                    "Cijk_Ailk_Bljk_HB{filler}_MT{tile}{filler}_GSU{split}{filler}_WGM{group}"
                ));
            }
        }
    }
    names
}

#[test]
fn a_short_name_has_no_parameters_and_no_return_type() {
    for (whole, short) in [
        ("void ns::f<int, 2>(float*, void (*)(int))", "ns::f<int, 2>"),
        ("(anonymous namespace)::k(int)", "(anonymous namespace)::k"),
        (
            "std::enable_if<(2)>(1), void>::type k<main::{lambda(int, int)#1}>(int)",
            "k<main::{lambda(int, int)#1}>",
        ),
        ("Functor::operator()(int) const", "Functor::operator()"),
        ("operator new(unsigned long)", "operator new"),
        ("f<unsigned int>", "f<unsigned int>"),
        ("(unknown kernel)", "(unknown kernel)"),
        ("plain.kd", "plain"),
    ] {
        assert_eq!(short_name(whole), short);
    }
}

#[test]
fn a_name_that_fits_is_left_alone_and_parameters_go_first() {
    assert_eq!(shorten("void f<int>(float*)"), "void f<int>(float*)");
    let parameters = "float const*, ".repeat(20);
    assert_eq!(shorten(&format!("void f<int>({parameters}int)")), "f<int>");

    let overloads = shorten_all(&["int", "long"].map(|last| format!("f({parameters}{last})")));
    assert!(overloads[0].contains("…int") && overloads[1].contains("…long"), "{overloads:?}");
}

#[test]
fn shortened_names_keep_the_words_that_tell_them_apart() {
    let names = tensile_names();
    let shortened = shorten_all(&names);
    for (name, short) in names.iter().zip(&shortened) {
        assert!(short.chars().count() <= 100 && short.starts_with("Cijk_Ailk_Bljk_HB"), "{short}");
        let telling = |word: &&str| ["MT", "GSU", "WGM"].iter().any(|key| word.starts_with(key));
        for word in name.split('_').filter(telling) {
            assert!(short.contains(word), "{short} lacks {word}");
        }
    }
}

#[test]
fn any_set_of_names_stays_distinct_and_short() {
    // Each differs from the rest at another place, which is more than a line has room for.
    let mut names: Vec<String> =
        (0..300).map(|at| format!("{}b_{}", "aé_".repeat(at), "aé_".repeat(300 - at))).collect();
    names.extend((1..4).map(|times| "x".repeat(34_000 * times)));
    let shortened = shorten_all(&names);
    assert_eq!(BTreeSet::from_iter(&shortened).len(), names.len());
    assert!(shortened.iter().all(|short| short.chars().count() <= 100), "{shortened:?}");
}

#[test]
fn a_shortened_name_selects_only_its_own_kernel() {
    let names = tensile_names();
    for (name, short) in names.iter().zip(shorten_all(&names)) {
        let pattern: KernelPattern = short.parse().unwrap();
        assert_eq!(Vec::from_iter(names.iter().filter(|name| pattern.matches(name))), [name]);
    }
    let symbol = format!("_Z200{}IiEvPf", "k".repeat(200));
    assert!(matches(&shorten(&demangle(&symbol)), &symbol));
    assert!(matches(&shorten(&short_name(&symbol)), &symbol));
}

#[test]
fn a_name_matches_as_any_tool_prints_it() {
    let symbol = "_Z4eachIZ4mainEUlPfE_3BoxIS2_IiEEEvT_PPT0_";
    for copied in [
        "void each<main::{lambda(float*)#1}, Box<Box<int> > >(main::{lambda(float*)#1}, Box<Box<int> >**)",
        "each<main::{lambda(float*)#1}, Box<Box<int>>>",
        "_Z4eachIZ4mainEUlPfE_3BoxIS2_IiEEEvT_PPT0_.kd",
        "^each<",
        "^void each",
        "Box<.*>$",
    ] {
        assert!(matches(copied, symbol), "{copied} against {}", demangle(symbol));
        assert!(!matches(copied, "_Z5otherPf"), "{copied}");
    }
    assert!(matches("scale(float*) [clone .kd]", "_Z5scalePf.kd"));
    assert!(matches("^scale$", "scale(float*)"), "a table's names are demangled already");
    assert!(matches("k()", "_Z1kv") && !matches("k()", "_Z2k2v"));
}

#[test]
fn a_mistyped_regular_expression_is_refused() {
    for (text, cause) in [("gemm(", "unclosed group"), ("*gemm*", "repetition"), ("a[", "unclosed")]
    {
        let error = text.parse::<KernelPattern>().unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains('\n'), "{error}");
    }
}
