//! Names the shared library by its ABI, whose number goes up whenever a program has to be rebuilt.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libchordal_c.so.0");
    }
}
