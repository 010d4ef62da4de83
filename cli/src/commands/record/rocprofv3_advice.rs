//! What to use in place of each option of rocprofv3's that wavetap lacks.

/// Each row has some names, and their advice. A `*` at either end of a name stands for any text,
/// since rocprofv3 keeps adding to these families. The first row that matches counts.
const ADVICE: &[(&str, &str)] = &[
    ("-i --input", "give the file's options on the command line, and its counters with --counters"),
    (
        "-f --output-format",
        "record without it, and then use `wavetap export --to csv` or `--to perfetto`",
    ),
    (
        "--perfetto-*",
        "record with --times, and then use `wavetap export --to perfetto`, which needs no buffer",
    ),
    (
        "-S --summary --summary-* -D -u",
        "record with --times, and then use `wavetap report --view kernels`",
    ),
    (
        "-T --truncate-kernels -M --mangled-kernels",
        "leave it out: names are short in text, and whole and demangled in JSON and CSV",
    ),
    (
        "--kernel-rename --kokkos-trace",
        "--times records ROCTx ranges beside the kernels, and --range NAME selects a range's kernels",
    ),
    (
        "-r -s *-trace",
        "--times records kernels and ROCTx ranges; for API calls, copies and the driver's events, use rocprofv3",
    ),
    (
        "-L --list-avail",
        "`wavetap counters` lists the counters, and `wavetap doctor` the ways to sample",
    ),
    (
        "-E --extra-counters",
        "give --counters the counters of the definition, and derive it from `wavetap report --view counters --format csv`",
    ),
    ("--spm --spm-*", "use --counters with --interval"),
    (
        "--replay-* --kernel-replay*",
        "leave it out: --counters spreads its sets over a kernel's repeated dispatches",
    ),
    ("-P --collection-period --collection-period-unit", "use --trigger-file or --trigger-signal"),
    (
        "-p --pid --attach --attach-*",
        "start the program under `wavetap record --trigger-signal USR1`",
    ),
    (
        "--selected-regions-ref-count",
        "use --range NAME, whose ranges may nest; pauses and resumes do not",
    ),
    (
        "--mpi-world-rank-variable --mpi-world-size-variable",
        "leave it out: the ranks of mpirun, srun and torchrun are known, and %pid% in -o tells any others apart",
    ),
    ("--doctor", "run `wavetap doctor`"),
    ("-v --version", "run `wavetap --version`"),
    (
        "-A --agent-index",
        "leave it out: GPUs count from 0 among those that ROCR_VISIBLE_DEVICES leaves",
    ),
    ("--preload", "set LD_PRELOAD, which the program gets together with wavetap's library"),
    (
        "--rocm-root --sdk-version --sdk-soversion --readlink --realpath --suppress-marker-preload",
        "leave it out: wavetap uses the ROCm that the program loads, and no rocprofiler-sdk",
    ),
    (
        "--disable-signal-handlers",
        "leave it out: the program's own signal handlers always run as they would without wavetap",
    ),
    (
        "--process-sync --minimum-output-data",
        "leave it out: each process that launches a kernel writes its own capture as it runs",
    ),
    (
        "--output-config --echo --benchmark-mode",
        "leave it out: a capture holds its command, and the settings of each trace",
    ),
];

pub fn advice_for(option: &str) -> Option<&'static str> {
    let matches = |name: &str| match (name.strip_prefix('*'), name.strip_suffix('*')) {
        (Some(ending), _) => option.ends_with(ending),
        (_, Some(beginning)) => option.starts_with(beginning),
        _ => option == name,
    };
    ADVICE.iter().find(|(names, _)| names.split(' ').any(matches)).map(|&(_, advice)| advice)
}
