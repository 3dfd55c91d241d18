//! Puts a function with the attribute `variables` into SSA form, and names its new values.

use chordal::{Id, SsaBuilder};
use foldhash::HashSet;

use crate::ParsedFunction;
use crate::source::{Error, Result};

/// Later values of `%x` are called `%x.1`, `%x.2` and so on, passing over names that are taken.
pub fn into_ssa(mut parsed: ParsedFunction<'_>) -> Result<ParsedFunction<'_>> {
    let (mut builder, names) = (SsaBuilder::default(), &mut parsed.names.values);
    let ssa = builder.build(&parsed.function).cloned().map_err(|error| {
        let value = error.problem.value().map(|value| format!(" (`%{}`)", names[value.index()]));
        let message = format!("{}{}", error.problem, value.unwrap_or_default());
        Error::new(&parsed.source.site(error.site), message)
    })?;
    let mut taken: HashSet<String> = names.iter().map(ToString::to_string).collect();
    let mut counts = vec![0; names.len()];
    for variable in ssa.values().skip(names.len()).map(|value| builder.variable(value).index()) {
        let name = loop {
            counts[variable] += 1;
            let name = format!("{}.{}", names[variable], counts[variable]);
            if taken.insert(name.clone()) {
                break name;
            }
        };
        names.push(name.into());
    }
    parsed.with_variables = Some(std::mem::replace(&mut parsed.function, ssa));
    Ok(parsed)
}
