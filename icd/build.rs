//! Link options for a library that lives beside the ICD loader.

fn main() {
    // The loader exports the same names as this library, and must not stand in for them.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic");
    // Threads and fork handlers outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
