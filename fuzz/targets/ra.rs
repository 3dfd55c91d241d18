//! Any text is refused, or else is written back as text that reads the same. Its functions are refused, or
//! else get allocations that are right and that read back too.

#![no_main]

use chordal::Allocator;
use chordal_text::{Module, Writer, read_module, read_result, write_named_module};

fn written(module: &Module<'_>) -> String {
    write_named_module(&module.target, module.functions.iter().map(|it| (&it.function, &it.names)))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = read_module(text) else { return };
    _ = read_result(text, &module);
    let again = written(&module);
    read_module(&again).unwrap_or_else(|error| panic!("{error} in\n{again}"));

    let (mut allocator, writer, mut result) =
        (Allocator::default(), Writer::new(&module.target), String::new());
    writer.result_header(&mut result);
    for parsed in &module.functions {
        let Ok(allocation) = allocator.allocate(&module.target, &parsed.function) else { return };
        chordal_check::check(&module.target, &parsed.function, allocation).unwrap();
        writer.result(&mut result, &parsed.function, &parsed.names, allocation);
    }
    read_result(&result, &module).unwrap_or_else(|error| panic!("{error} in\n{result}"));
});
