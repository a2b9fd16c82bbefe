//! Builds a predicate from its terms, which list each part before what joins it.

use ochre_core::skipping::{Comparison, MAX_PREDICATE_DEPTH};
use ochre_core::{Error, Predicate, Result};

use crate::wire::comparison::Operator;
use crate::wire::term::SealedValue as Case;
use crate::wire::{self, chosen, known};

pub fn predicate(terms: Vec<wire::Term>) -> Result<Predicate> {
    let malformed = || Error::misuse("The terms do not make one predicate.");
    // Each with its depth, which is bounded here because dropping a predicate recurses.
    let mut stack: Vec<(Predicate, usize)> = Vec::new();
    for term in terms {
        let term = chosen(term.sealed_value)?;
        let count = match term {
            Case::AllOf(wire::AllOf { parts }) | Case::AnyOf(wire::AnyOf { parts }) => parts as usize,
            Case::Negation(_) => 1,
            _ => 0,
        };
        let first = stack.len().checked_sub(count).ok_or_else(malformed)?;
        let (mut parts, depths): (Vec<_>, Vec<_>) = stack.drain(first..).unzip();
        let depth = depths.into_iter().max().map_or(0, |deepest| deepest + 1);
        if depth > MAX_PREDICATE_DEPTH {
            return Err(Error::limit(format!("The predicate is nested more than {MAX_PREDICATE_DEPTH} levels deep.")));
        }
        let built = match term {
            Case::AllOf(_) => Predicate::And(parts),
            Case::AnyOf(_) => Predicate::Or(parts),
            Case::Negation(_) => Predicate::Not(Box::new(parts.pop().ok_or_else(malformed)?)),
            Case::Comparison(wire::Comparison { column, operator, value }) => {
                Predicate::Compare { column, op: comparison(known(operator)?), value }
            }
            Case::InList(wire::InList { column, values }) => Predicate::In { column, values },
            Case::InIntegers(wire::InIntegers { column, values }) => Predicate::InIntegers {
                column,
                values: values.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect(),
            },
            Case::StartsWith(wire::StartsWith { column, prefix }) => Predicate::StartsWith { column, prefix },
            Case::IsNull(wire::IsNull { column }) => Predicate::IsNull { column },
            Case::Unknown(_) => Predicate::Unknown,
        };
        stack.push((built, depth));
    }
    <[_; 1]>::try_from(stack).map(|[(only, _)]| only).map_err(|_| malformed())
}

fn comparison(operator: Operator) -> Comparison {
    match operator {
        Operator::Equal => Comparison::Equal,
        Operator::Less => Comparison::Less,
        Operator::LessOrEqual => Comparison::LessOrEqual,
        Operator::Greater => Comparison::Greater,
        Operator::GreaterOrEqual => Comparison::GreaterOrEqual,
    }
}
