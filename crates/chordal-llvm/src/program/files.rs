//! Summaries and plans on disk.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use chordal::module::Summary;
use chordal::plan::Part;

use crate::dump::draft;

/// The same in every process that has this build of the plugin.
fn hash(item: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    item.hash(&mut hasher);
    hasher.finish()
}

/// It leaves out the module's name, which under ThinLTO may be that of a temporary file.
pub fn fingerprint(summary: &Summary, digest: u64) -> u64 {
    hash((chordal_text::write_summary(&Summary { name: String::new(), ..summary.clone() }), digest))
}

/// In a directory a module always has the same file, so that a new summary replaces the stale one.
pub fn write_summary(path: &Path, summary: &Summary) -> Result<()> {
    let mut path = path.to_owned();
    if path.is_dir() || path.as_os_str().as_bytes().ends_with(b"/") {
        let module = Path::new(&summary.name);
        let stem: String =
            module.file_stem().unwrap_or_default().to_string_lossy().chars().take(48).collect();
        path.push(format!("{stem}-{:08x}.summary", hash(std::path::absolute(module).ok()) as u32));
    }
    let write = || {
        let directory =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
        draft(directory, &chordal_text::write_summary(summary))?.persist(&path)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write the summary {}", path.display()))
}

/// All that a plan says, however an editor or a checkout has since spaced it and ended its lines.
fn words(text: &str) -> Vec<&str> {
    text.trim_start_matches('\u{feff}').split_whitespace().collect()
}

/// The module's part, and a number that stands for the whole plan.
pub fn read_part(path: &Path, summary: &Summary) -> Result<(Part, u64)> {
    let read = || {
        let text = fs::read_to_string(path)?;
        let part = chordal_text::read_part(&text, summary).map_err(|error| {
            anyhow!(
                "line {}: {}",
                text[..error.span.start].matches('\n').count() + 1,
                error.message
            )
        })?;
        anyhow::Ok((part, hash(words(&text))))
    };
    let (part, id) = read().with_context(|| format!("cannot read the plan {}", path.display()))?;
    let part = part.with_context(|| {
        format!(
            "the plan {} is stale or has no summary of {}: compile it with -chordal-summary and \
             otherwise the same options, and run `chordal plan` again",
            path.display(),
            summary.name
        )
    })?;
    Ok((part, id))
}
