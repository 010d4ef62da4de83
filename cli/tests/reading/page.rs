//! `wavetap export --to html`, opened in headless Chromium.

use std::fs;
use std::process::Command;

use wavetap_testkit::needs;

use crate::Desk;

const SAMPLE: &str = "samples/ui_output_agent_32235_dispatch_44";

/// Waits for the page, runs the test's steps as the body of `act`, logs the result and closes.
const DRIVER: &str = r#"<script>
new MutationObserver(() => {
  const [$, text] = [(query) => document.querySelector(query), (query) => $(query).innerText];
  const act = () => { STEPS };
  console.log(`RESULT ${act().join(" | ").replace(/\s+/g, " ")}`);
  window.close();
}).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
</script>"#;

impl Desk {
    /// What `steps` return in the page exported from `input`.
    fn in_browser(&self, input: &str, steps: &str) -> String {
        self.run(&format!("export {input} --to html -o page.html"), 0);
        let page = fs::read_to_string(self.path("page.html")).unwrap();
        let driver = DRIVER.replace("STEPS", steps) + "<header>";
        fs::write(self.path("page.html"), page.replacen("<header>", &driver, 1)).unwrap();

        let mut browser = Command::new("chromium");
        browser
            .args(["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1400,1000"])
            .args(["--enable-logging=stderr", "--disable-background-networking"])
            .arg("--host-resolver-rules=MAP * ~NOTFOUND")
            .arg(format!("--user-data-dir={}", self.path("profile").display()))
            .arg(self.path("page.html"));
        let log = wavetap_testkit::run(&mut browser).stderr;
        let lines: Vec<_> = log.lines().filter(|line| line.contains("CONSOLE")).collect();
        assert!(lines.len() == 1 && lines[0].contains("RESULT "), "{log}");
        lines[0].to_owned()
    }
}

#[track_caller]
fn assert_shows(result: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(result.contains(part), "no `{part}` in {result}"));
}

#[needs(corpus, chromium)]
#[test]
fn the_page_has_the_known_answers_and_leads_from_a_wave_to_its_instruction() {
    let desk = Desk::new();
    // The first wave of the sample waits at address 5900 from cycle 108,392 to 109,988.
    let steps = r##"
        const [canvas, before] = [$("#canvas"), $("#canvas").ariaLabel];
        const { left, top } = canvas.getBoundingClientRect();
        const at = { clientX: left + 140, clientY: top + 80 };
        canvas.dispatchEvent(new PointerEvent("pointermove", at));
        canvas.dispatchEvent(new MouseEvent("click", at));
        const pixel = canvas.getContext("2d").getImageData(140, 80, 1, 1).data;
        $("#zoom-in").click();
        return [text("#loops"), text("#waits"), text("#pointed"), text("#isa .chosen"),
            `colour ${pixel}`, `zoomed ${canvas.ariaLabel !== before}`, canvas.ariaLabel];"##;
    let result = desk.in_browser(SAMPLE, steps);
    assert_shows(&result, &[" 20 8,526 ", "for 0x1700 s_load_dword", "4 waves", "zoomed true"]);
    assert_shows(&result, &["0x170c s_waitcnt lgkmcnt(0) (1,596 cycles, 1,596 stalled)"]);
    assert_shows(
        &result,
        &["0x170c s_waitcnt lgkmcnt(0) 4 6,396 6,396 0", "colour 242,193,78,255"],
    );
}

#[needs(corpus, chromium)]
#[test]
fn names_and_source_stay_text_and_only_source_files_are_copied() {
    let desk = Desk::new();
    let markup = "</script><!--<script><img src=x onerror=console.log(1)>";
    fs::create_dir_all(desk.path("kernels")).unwrap();
    fs::write(desk.path("kernels/flash_attn_func.py"), format!("{markup}\n").repeat(999)).unwrap();
    fs::write(desk.path("notes.txt"), "not for sharing").unwrap();
    desk.run(&format!("export {SAMPLE} --to viewer -o odd"), 0);
    assert!(desk.path("odd/source_0_flash_attn_func.py").exists());
    for file in ["odd/code.json", "odd/occupancy.json"].map(|name| desk.path(name)) {
        let text = fs::read_to_string(&file).unwrap().replace("flash_attn_func_kernel_0", markup);
        fs::write(
            file,
            text.replace("build-fly/python_packages/flydsl/expr/numeric.py", "notes.txt"),
        )
        .unwrap();
    }

    let steps = r##"
        const files = $("#files");
        files.selectedIndex = [...files.options].findIndex(({ text }) => text.endsWith(".py"));
        files.dispatchEvent(new Event("change"));
        return [`name ${text("#kernels")}`, `source ${text("#source .text")}`, `${document.images.length} images`];"##;
    let result = desk.in_browser("odd", steps);
    assert_shows(&result, &[&format!("name {markup}"), &format!("source {markup}"), "0 images"]);
    assert!(!fs::read_to_string(desk.path("page.html")).unwrap().contains("not for sharing"));
}

#[needs(corpus, chromium)]
#[test]
fn the_page_shows_samples_and_counters() {
    let desk = Desk::new();
    let (samples, steps) = ("samples/pc_sampling_stochastic_debug.csv", "return [text('body')];");
    let result = desk.in_browser(samples, steps);
    assert_shows(&result, &["97 samples of", "samples lanes issued stalled", "s_waitcnt"]);

    let result = desk.in_browser("samples/counter_collection.csv", steps);
    assert_shows(&result, &["Counters", "readings total mean min max SQ_WAVES"]);
}

#[needs(chromium)]
#[test]
fn the_demos_page_has_its_source_although_no_such_file_exists() {
    let desk = Desk::new();
    desk.run("demo", 0);
    let steps = "return [text('#source')];";
    let result = desk.in_browser("demo.wavetap", steps);
    assert_shows(&result, &["for (unsigned start = 0; start < n; start += kTile)"]);
}
