//! Writes a generated scenario as Gherkin.

use std::fmt::Write;

use serde_json::Value;

use crate::text;

/// A step without its keyword.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DraftStep {
    pub text: String,
    pub table: Vec<Vec<String>>,
    pub doc: Vec<String>,
}

/// The cells of a row, by column.
pub type Cells<Column = String> = Vec<(Column, String)>;

impl DraftStep {
    pub fn new(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            ..Self::default()
        }
    }

    /// A step with a table, whose header has every column that occurs in some row.
    pub fn rows<Column: AsRef<str>>(text: impl ToString, rows: &[Cells<Column>]) -> Self {
        let mut header = Vec::new();
        for (column, _) in rows.iter().flatten() {
            if !header.contains(&column.as_ref()) {
                header.push(column.as_ref());
            }
        }
        let cell = |row: &Cells<Column>, column: &str| {
            let found = row.iter().find(|(name, _)| name.as_ref() == column);
            found.map(|(_, cell)| cell.clone()).unwrap_or_default()
        };
        let body = rows
            .iter()
            .map(|row| header.iter().map(|column| cell(row, column)).collect());
        let header = header.iter().map(ToString::to_string).collect();
        Self {
            table: [header].into_iter().chain(body).collect(),
            ..Self::new(text)
        }
    }

    /// A step that changes one field. `object` is written as in a step, such as `Job "a"`.
    pub fn change(object: &str, path: &str, value: impl ToString) -> Self {
        Self::pairs(
            format!("{object} is changed:"),
            [(path.to_owned(), value.to_string())],
        )
    }

    /// A step with a table of field path and value.
    pub fn pairs(text: impl ToString, rows: impl IntoIterator<Item = (String, String)>) -> Self {
        Self {
            table: rows
                .into_iter()
                .map(|(path, value)| vec![path, value])
                .collect(),
            ..Self::new(text)
        }
    }

    /// A step that creates objects. Each takes one line, because a feature file has a limit on
    /// lines.
    pub fn create(objects: &[Value]) -> Self {
        let items = objects.iter().map(|object| format!("  - {object}"));
        let head = ["kind: List", "items:"].map(str::to_owned);
        Self {
            doc: head.into_iter().chain(items).collect(),
            ..Self::new("this is created:")
        }
    }

    fn write(&self, keyword: &str, page: &mut String) -> std::fmt::Result {
        writeln!(page, "    {keyword} {}", self.text)?;
        let width = |column: usize| {
            let cells = self.table.iter().filter_map(|row| row.get(column));
            cells.map(String::len).max().unwrap_or_default()
        };
        for row in &self.table {
            page.push_str("      |");
            for (column, cell) in row.iter().enumerate() {
                write!(page, " {cell:0$} |", width(column))?;
            }
            page.push('\n');
        }
        if !self.doc.is_empty() {
            writeln!(
                page,
                "      \"\"\"\n      {}\n      \"\"\"",
                self.doc.join("\n      ")
            )?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keyword {
    Given,
    When,
    Then,
}

/// A feature with one scenario.
#[derive(Default)]
pub struct Draft {
    pub feature: String,
    /// Comments above the scenario.
    pub comments: Vec<String>,
    /// The scenario's tags, without `@`.
    pub tags: Vec<String>,
    pub scenario: String,
    pub steps: Vec<(Keyword, DraftStep)>,
}

impl Draft {
    pub fn text(&self) -> String {
        format!("Feature: {}\n\n{}", self.feature, self.scenario_text())
    }

    /// The text without the heading of the feature.
    pub fn scenario_text(&self) -> String {
        let mut page = String::new();
        for comment in &self.comments {
            page += &format!("  # {}\n", text::one_line(comment));
        }
        page += &format!(
            "  @{}\n  Scenario: {}\n",
            self.tags.join(" @"),
            self.scenario
        );
        let mut previous = None;
        for (keyword, line) in &self.steps {
            let word = match previous.replace(keyword) {
                Some(same) if same == keyword => "And".to_owned(),
                _ => format!("{keyword:?}"),
            };
            // Writing to a string cannot fail.
            line.write(&word, &mut page).ok();
        }
        page
    }
}
