//! Compiling a module, and measuring it. Times are the thread's processor time.

use std::any::Any;
use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use cpu_time::ThreadTime;
use cranelift_codegen::timing::{Pass, Profiler, set_thread_profiler};
use object::{Object, ObjectSymbol, SymbolKind};
use wasmtime::error::Context;
use wasmtime::{Config, Engine, RegallocAlgorithm, Result};

#[derive(clap::Args)]
pub struct Options {
    /// The WebAssembly module.
    module: PathBuf,
    /// Where to write the compiled module.
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Ask for regalloc2's fastalloc instead of Ion.
    #[arg(long)]
    fastalloc: bool,
    /// Compile for this target triple. Other architectures need the `all-arch` feature.
    #[arg(long)]
    target: Option<String>,
    /// Turn on one of Cranelift's settings, such as the processor level `x86-64-v3`.
    #[arg(long)]
    enable: Vec<String>,
    /// Generate debug info, for which the allocator must say where values are.
    #[arg(long)]
    debug_info: bool,
}

/// Compiles a module and returns the figures.
pub fn run(options: &Options) -> Result<serde_json::Value> {
    let mut config = Config::new();
    config.debug_info(options.debug_info);
    if options.fastalloc {
        config.cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    if let Some(target) = &options.target {
        config.target(target)?;
    }
    for setting in &options.enable {
        // SAFETY: the code is not run here, and `run` refuses it if the processor falls short.
        unsafe { config.cranelift_flag_enable(setting) };
    }
    let engine = Engine::new(&config)?;
    let path = &options.module;
    let wasm = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;

    set_thread_profiler(Box::new(AllocationTimer));
    let start = ThreadTime::now();
    let compiled = engine.precompile_module(&wasm)?;
    let compile_time = start.elapsed();

    if let Some(path) = &options.output {
        fs::write(path, &compiled).with_context(|| format!("cannot write {}", path.display()))?;
    }
    // The text section itself is padded to whole pages.
    let object = object::File::parse(&*compiled)?;
    let functions = object.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    Ok(serde_json::json!({
        "allocation_seconds": ALLOCATION_TIME.get().as_secs_f64(),
        "compile_seconds": compile_time.as_secs_f64(),
        "code_bytes": functions.map(|symbol| symbol.size()).sum::<u64>(),
    }))
}

thread_local! {
    static ALLOCATION_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Times Cranelift's calls of regalloc2, and so the translation as well as the allocator.
struct AllocationTimer;

impl Profiler for AllocationTimer {
    fn start_pass(&self, pass: Pass) -> Box<dyn Any> {
        if pass == Pass::regalloc { Box::new(Running(ThreadTime::now())) } else { Box::new(()) }
    }
}

struct Running(ThreadTime);

impl Drop for Running {
    fn drop(&mut self) {
        ALLOCATION_TIME.set(ALLOCATION_TIME.get() + self.0.elapsed());
    }
}
