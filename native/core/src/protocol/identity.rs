//! Identity columns: the next value of each, and the mark that keeps their values unique.

use serde_json::{Value as Json, json};

use crate::protocol::Definition;
use crate::protocol::actions::Metadata;
use crate::protocol::features::marker;
use crate::protocol::schema::Field;
use crate::{Error, ErrorClass, Result};

/// Any distinct values `next + n × step`, n ≥ 0, will do.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// The first value that has not been handed out.
    pub next: i64,
    /// The distance between values, which may be negative.
    pub step: i64,
    /// Whether a write may bring values of its own.
    pub allows_explicit: bool,
}

/// The values of an identity column.
pub(crate) struct Sequence {
    start: i64,
    step: i64,
    mark: Option<i64>,
}

impl Sequence {
    pub fn of(field: &Field) -> Option<Self> {
        let number = |key: &str| field.metadata.get(key)?.as_i64();
        Some(Self {
            start: number(marker::IDENTITY_START)?,
            step: number(marker::IDENTITY_STEP).filter(|step| *step != 0)?,
            mark: number(marker::IDENTITY_MARK),
        })
    }

    pub fn identity(&self, field: &Field) -> Result<Identity> {
        let next = self
            .mark
            .map_or(Some(self.start), |mark| self.first_from(i128::from(mark) + i128::from(self.step.signum())));
        let allows_explicit = field.metadata.get(marker::IDENTITY_ALLOWS_EXPLICIT) == Some(&Json::Bool(true));
        Ok(Identity { next: next.ok_or_else(|| overflow(field))?, step: self.step, allows_explicit })
    }

    /// The first value of the sequence that is `value` or lies beyond it.
    fn first_from(&self, value: i128) -> Option<i64> {
        let (start, step) = (i128::from(self.start), i128::from(self.step));
        let steps = ((value - start) * step.signum()).max(0).unsigned_abs().div_ceil(step.unsigned_abs());
        (start + steps as i128 * step).try_into().ok()
    }

    /// Moves a column's mark so that it covers values from `lowest` to `highest`. It never moves back.
    pub fn cover(field: &mut Field, (lowest, highest): (i64, i64)) -> Result<()> {
        let Some(sequence) = Self::of(field) else { return Ok(()) };
        let furthest = if sequence.step > 0 { highest } else { lowest };
        let is_beyond = |other: i64| if sequence.step > 0 { furthest > other } else { furthest < other };
        if sequence.mark.map_or(furthest == sequence.start || is_beyond(sequence.start), is_beyond) {
            field.metadata.insert(
                marker::IDENTITY_MARK.into(),
                json!(sequence.first_from(furthest.into()).ok_or_else(|| overflow(field))?),
            );
        }
        Ok(())
    }
}

/// `metadata` has the schema of `model`, and takes the place of `latest`. No column goes back to values that it has given.
pub(crate) fn keep_marks(metadata: &mut Metadata, model: &Definition, latest: &Definition) {
    let mut schema = model.schema.clone();
    for field in &mut schema.fields {
        let Some(own) = Sequence::of(field) else { continue };
        let name = model.mapping.physical_name(field);
        let now = latest.schema.fields.iter().find(|other| latest.mapping.physical_name(other) == name);
        let now = now.or(latest.schema.field(&field.name)).and_then(Sequence::of);
        let marks = now.and_then(|now| now.mark).into_iter().chain(own.mark);
        let furthest = if own.step > 0 { marks.max() } else { marks.min() };
        field.metadata.extend(furthest.map(|mark| (marker::IDENTITY_MARK.into(), json!(mark))));
    }
    if schema != model.schema {
        metadata.schema_string = schema.to_json();
    }
}

fn overflow(field: &Field) -> Error {
    Error::invalid(
        ErrorClass::ARITHMETIC_OVERFLOW,
        format!("The identity column {} has run out of values.", field.name),
    )
    .about(&[&"long overflow"])
}
