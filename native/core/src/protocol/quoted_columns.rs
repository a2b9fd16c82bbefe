//! CHECK constraints that deltalake stored, whose SQL puts the names of columns in double quotes.
//!
//! Spark takes those for text, and would compare two constants. deltalake quotes a name only where
//! it has to, and then always, which tells its constraints from those that mean text.

use std::collections::HashSet;

use crate::protocol::schema::StructType;

/// Cuts SQL into words, quoted parts with their quotes, and single other characters.
fn pieces(sql: &str) -> Vec<&str> {
    let (mut found, mut rest) = (Vec::new(), sql);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' | '\'' | '`' => {
                let mut is_escaped = false;
                let is_end = |c| {
                    let ends = c == first && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    ends
                };
                rest[1..].find(is_end).map_or(rest.len(), |end| end + 2)
            }
            _ => rest.find(|c| !is_word(c)).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        found.push(&rest[..length]);
        rest = &rest[length..];
    }
    found
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The condition in Spark's SQL.
pub(super) fn in_spark_dialect(sql: &str, schema: &StructType) -> String {
    if !sql.contains('"') {
        return sql.into();
    }
    let mut needs_quotes = HashSet::new();
    schema.visit(&mut |_, field| {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !field.name.chars().all(is_plain) || field.name.starts_with(|c: char| c.is_ascii_digit()) {
            needs_quotes.insert(field.name.as_str());
        }
    });
    let pieces = pieces(sql);
    let is_column = |piece: &&str| schema.position(piece).is_some();
    // A condition that names no column in any other way must mean a column, whatever its name is like.
    let names_no_other = !pieces.iter().any(is_column);
    if pieces.iter().any(|piece| piece.starts_with('`') || needs_quotes.contains(piece)) {
        return sql.into();
    }
    let respelled = |piece: &&str| match piece.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(name) if needs_quotes.contains(name) || (names_no_other && is_column(&name)) => {
            format!("`{}`", name.replace('`', "``"))
        }
        _ => piece.to_string(),
    };
    pieces.iter().map(respelled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::schema::{DataType, Field};

    #[test]
    fn double_quotes_name_a_column_only_where_text_cannot_be_meant() {
        let fields = ["Status", "kind", "unit price", "order"].map(|name| Field::new(name, DataType::String));
        let schema = StructType { fields: fields.into() };
        for (stored, meant) in [
            (r#""Status" != 'void'"#, "`Status` != 'void'"),
            (r#""unit price" > 0 OR kind = '"Status"'"#, r#"`unit price` > 0 OR kind = '"Status"'"#),
            (r#""order" IS NOT NULL"#, "`order` IS NOT NULL"),
        ] {
            assert_eq!(in_spark_dialect(stored, &schema), meant);
        }
        for text in [r#"Status <> "Status""#, r#"kind IN ("order", "Open")"#, r#"`unit price` <> "Status""#, "\""] {
            assert_eq!(in_spark_dialect(text, &schema), text);
        }
    }
}
