//! The benchmark's tables, in Markdown: each side's figures, then chordal's ratios and the means.

use std::fmt;

use comfy_table::{CellAlignment, Table, presets};

use crate::corpus::Program;

/// Figures for some programs, gathered a column at a time.
pub struct Report<'a> {
    /// The allocators' names, chordal's last.
    sides: &'a [&'a str],
    programs: &'a [&'a Program],
    columns: Vec<Column>,
}

struct Column {
    name: &'static str,
    unit: &'static str,
    /// Each side's figure, for each program.
    figures: Vec<Vec<f64>>,
}

impl Column {
    fn ratio(&self, program: usize, peer: usize) -> f64 {
        let figures = &self.figures[program];
        let (stock, chordal) = (figures[peer], figures[figures.len() - 1]);
        if stock == chordal { 1.0 } else { chordal / stock }
    }
}

impl<'a> Report<'a> {
    pub fn new(sides: &'a [&'a str], programs: &'a [&'a Program]) -> Self {
        Report { sides, programs, columns: Vec::new() }
    }

    /// Adds a column with one figure out of each program's `results` on each side.
    pub fn add<T, const SIDES: usize>(
        &mut self,
        name: &'static str,
        unit: &'static str,
        results: &[[T; SIDES]],
        figure: impl Fn(&T) -> f64,
    ) {
        let figures = results.iter().map(|all| all.iter().map(&figure).collect()).collect();
        self.columns.push(Column { name, unit, figures });
    }

    fn cells(&self, cell: impl Fn(&Column) -> String) -> Vec<String> {
        self.columns.iter().map(cell).collect()
    }

    fn figures(&self) -> String {
        let mut rows = Vec::new();
        for (index, program) in self.programs.iter().enumerate() {
            for (side, name) in self.sides.iter().enumerate() {
                let cells = self.cells(|it| {
                    let decimals = match it.unit {
                        "M" => 2,
                        "" => 0,
                        _ => 1,
                    };
                    format!("{:.decimals$}", it.figures[index][side])
                });
                rows.push((format!("{}, {name}", program.name), cells));
            }
        }
        table("", self.cells(|it| format!("{} {}", it.name, it.unit)), rows)
    }

    fn ratios(&self, peer: usize) -> String {
        let all: Vec<_> = (0..self.programs.len()).collect();
        let (tuned, untuned) = all.iter().partition(|&&index| self.programs[index].tuned);
        let mut groups: Vec<(_, Vec<_>)> =
            all.iter().map(|&index| (self.programs[index].name, vec![index])).collect();
        groups.extend([("mean, tuned", tuned), ("mean, untuned", untuned), ("mean, all", all)]);
        groups.retain(|(_, members)| !members.is_empty());

        let rows = groups.into_iter().map(|(name, members)| {
            let mean = |column: &Column| {
                let logs = members.iter().map(|&index| column.ratio(index, peer).ln());
                format!("{:.3}", (logs.sum::<f64>() / members.len() as f64).exp())
            };
            (name.to_owned(), self.cells(mean))
        });
        table(&format!("chordal / {}", self.sides[peer]), self.cells(|it| it.name.to_owned()), rows)
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.figures())?;
        (0..self.sides.len() - 1).try_for_each(|peer| write!(f, "\n\n{}", self.ratios(peer)))
    }
}

/// A table whose rows are each a name and some numbers.
pub fn table(
    corner: &str,
    headings: Vec<String>,
    rows: impl IntoIterator<Item = (String, Vec<String>)>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header([corner.to_owned()].into_iter().chain(headings));
    table.add_rows(rows.into_iter().map(|(name, cells)| [name].into_iter().chain(cells)));
    for column in table.column_iter_mut().skip(1) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::PROGRAMS;

    #[test]
    fn means_are_geometric_and_keep_untuned_programs_apart() {
        let programs = [&PROGRAMS[0], &PROGRAMS[1], PROGRAMS.last().unwrap()];
        let mut report = Report::new(&["stock", "chordal"], &programs);
        report.add("run", "ms", &[[1.0, 2.0], [1.0, 8.0], [2.0, 1.0]], |&figure| figure);
        let ratios = report.ratios(0).replace(' ', "");
        let means = "|mean,tuned|4.000|\n|mean,untuned|0.500|\n|mean,all|2.000|";
        assert!(ratios.ends_with(means), "{ratios}");
    }
}
