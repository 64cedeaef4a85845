//! Renders the measurements of one load as a Markdown table with ratios.

use super::Figures;

/// Each contender's name, with its measurements from each round.
pub struct Table(Vec<(String, Vec<Figures>)>);

impl Table {
    pub fn new(contenders: impl Iterator<Item = String>) -> Self {
        Self(contenders.map(|name| (name, Vec::new())).collect())
    }

    pub fn add(&mut self, column: usize, figures: Figures) {
        if let Some((_, rounds)) = self.0.get_mut(column) {
            rounds.push(figures);
        }
    }

    pub fn render(&self, title: &str) -> String {
        let Some(((first, of_first), others)) = self.0.split_first() else {
            return String::new();
        };
        let ratios = others.iter().map(|(name, _)| format!("{name} ÷ {first}"));
        let names = self.0.iter().map(|(name, _)| name.clone());
        let head: Vec<_> = names.chain(ratios).collect();
        let mut text = row(title, &head) + &"|---".repeat(head.len() + 1) + "|\n";
        for figure in self.figures() {
            let mut cells = Vec::new();
            for (_, rounds) in &self.0 {
                cells.push(spread(values(rounds, figure).collect()));
            }
            for (_, rounds) in others {
                // Ratios are taken within a round, because the machine's speed may change between
                // rounds.
                let pairs = values(rounds, figure).zip(values(of_first, figure));
                let ratios = pairs.map(|(other, first)| other / first);
                cells.push(spread(ratios.filter(|it| it.is_finite()).collect()));
            }
            text += &row(figure, &cells);
        }
        text + "\n"
    }

    fn figures(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for (name, _) in self.0.iter().flat_map(|(_, rounds)| rounds).flatten() {
            if !names.contains(name) {
                names.push(name);
            }
        }
        names
    }
}

fn values(rounds: &[Figures], figure: &str) -> impl Iterator<Item = f64> {
    let named = rounds.iter().flatten();
    named.filter_map(move |&(name, value)| (name == figure).then_some(value))
}

fn row(label: &str, cells: &[String]) -> String {
    let cells = Vec::from_iter(cells.iter().map(|cell| cell.replace('|', "\\|")));
    format!("| {label} | {} |\n", cells.join(" | "))
}

pub fn line(figures: &Figures) -> String {
    let figures = figures.iter();
    Vec::from_iter(figures.map(|(name, value)| format!("{name} {}", rounded(*value)))).join("; ")
}

/// Formats the median, followed by the minimum and the maximum.
fn spread(values: Vec<f64>) -> String {
    let [median, least, most] = [0.5, 0.0, 1.0].map(|share| rounded(quantile(&values, share)));
    match values.len() {
        0 => "-".to_owned(),
        1 => median,
        _ => format!("{median} ({least} to {most})"),
    }
}

/// Returns a quantile, interpolated between the two nearest values.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = share * sorted.len().saturating_sub(1) as f64;
    let at = |place: f64| sorted.get(place as usize).copied().unwrap_or(f64::NAN);
    at(place.floor()) + place.fract() * (at(place.ceil()) - at(place.floor()))
}

fn rounded(value: f64) -> String {
    let decimals = match value {
        100.0.. => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_taken_within_each_round() {
        let mut table = Table::new(["a", "b|c"].map(String::from).into_iter());
        for (a, b) in [(1.0, 30.0), (4.0, 8.0), (2.0, 200.0)] {
            table.add(0, vec![("time", a), ("memory", 5.0), ("none", 0.0)]);
            table.add(1, vec![("time", b), ("none", 1.0)]);
        }
        assert_eq!(
            table.render("Load"),
            "| Load | a | b\\|c | b\\|c ÷ a |\n\
             |---|---|---|---|\n\
             | time | 2.00 (1.00 to 4.00) | 30.0 (8.00 to 200) | 30.0 (2.00 to 100) |\n\
             | memory | 5.00 (5.00 to 5.00) | - | - |\n\
             | none | 0.00 (0.00 to 0.00) | 1.00 (1.00 to 1.00) | - |\n\n"
        );
    }

    #[test]
    fn the_median_of_two_lies_between_them() {
        assert_eq!(quantile(&[3.0, 1.0], 0.5), 2.0);
    }
}
