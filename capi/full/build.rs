fn main() {
    // As for the injected library: the runtime unloads its tools while our worker thread lives.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwavetap.so.0");
}
