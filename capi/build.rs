fn main() {
    // The runtime unloads its tools at shutdown, and the worker thread outlives that.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
