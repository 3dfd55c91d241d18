//! The command line for clang.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;

use super::install::Program;
use super::{joined, link};

/// After one of these flags clang links nothing, which spares asking it.
const NO_LINK: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

/// The user's command line, with the plugin's options set apart.
#[derive(Default)]
struct Given {
    options: Vec<OsString>,
    others: Vec<OsString>,
    never_links: bool,
}

pub fn arguments(clang: &Program, plugin: &Path, args: Vec<OsString>) -> Result<Vec<OsString>> {
    let given = split(args);
    let mut all = vec!["--start-no-unused-arguments".into(), joined("-fplugin=", plugin)];
    // A plain -mllvm also goes to the assembler, which has no plugin and would refuse the option.
    for option in &given.options {
        all.extend(["-Xclang".into(), "-mllvm".into(), "-Xclang".into(), option.clone()]);
    }
    all.push("--end-no-unused-arguments".into());
    if !given.never_links {
        all.extend(link::arguments(clang, plugin, &given.options, &given.others)?);
    }
    all.extend(given.others);
    Ok(all)
}

fn split(args: Vec<OsString>) -> Given {
    let mut given = Given::default();
    let mut args = args.into_iter().peekable();
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy();
        if text == "-mllvm"
            && let Some(option) = args.next_if(|next| is_ours(next))
        {
            given.options.push(option);
        } else if let Some(option) = text.strip_prefix("-mllvm=")
            && is_ours(option.as_ref())
            && arg.to_str().is_some()
        {
            given.options.push(option.into());
        } else {
            given.never_links |= NO_LINK.contains(&&*text);
            // What follows these is for another tool or is a file, however much it looks like a flag.
            let opaque = match &*text {
                "--" => usize::MAX,
                "-mllvm" | "-o" | "--for-linker" => 1,
                text => usize::from(text.starts_with("-X") && !text.contains('=')),
            };
            given.others.push(arg);
            given.others.extend(args.by_ref().take(opaque));
        }
    }
    given
}

fn is_ours(option: &OsStr) -> bool {
    option.to_string_lossy().trim_start_matches('-').starts_with("chordal-")
}
