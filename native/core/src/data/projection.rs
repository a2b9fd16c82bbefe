//! Which of a file's leaves hold the columns that are wanted.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType as Arrow, Fields, SchemaRef};

use super::conform::Conformer;
use crate::protocol::arrow::to_arrow_schema;
use crate::protocol::schema::{DataType, Field, StructType};
use crate::storage::ParquetFile;
use crate::{Error, Result};

/// Some columns under their physical names. A struct may have only some of its fields.
pub(super) struct Projection {
    pub schema: StructType,
    pub arrow: SchemaRef,
    conformer: Conformer,
}

impl Projection {
    pub fn new(schema: StructType, by_id: bool) -> Self {
        Self { arrow: to_arrow_schema(&schema), schema, conformer: Conformer { by_id } }
    }

    /// Those of its columns whose positions are `chosen`.
    pub fn part(&self, chosen: impl Fn(usize) -> bool) -> Arc<Self> {
        let fields = self.schema.fields.iter().enumerate().filter(|(at, _)| chosen(*at));
        Arc::new(Self::new(
            StructType { fields: fields.map(|(_, field)| field.clone()).collect() },
            self.conformer.by_id,
        ))
    }

    /// Just the field at a path through structs, if it has that.
    pub fn only(&self, path: &[String]) -> Option<Self> {
        fn pruned(schema: &StructType, path: &[String]) -> Option<StructType> {
            let (name, rest) = path.split_first()?;
            let field = schema.fields.iter().find(|field| field.name == *name)?;
            let data_type = match &field.data_type {
                whole if rest.is_empty() => whole.clone(),
                DataType::Struct(inner) => DataType::Struct(pruned(inner, rest)?),
                _ => return None,
            };
            Some(StructType { fields: vec![Field { data_type, ..field.clone() }] })
        }
        Some(Self::new(pruned(&self.schema, path)?, self.conformer.by_id))
    }

    /// The positions of the leaves that it takes from a file, in order, with the types that they decode to.
    pub fn typed_leaves<'a>(&self, file: &'a ParquetFile) -> Vec<(usize, &'a Arrow)> {
        let mut walk = Walk { conformer: &self.conformer, next: 0, found: Vec::new() };
        walk.fields(file.schema().fields(), &self.schema);
        walk.found
    }

    pub fn leaves(&self, file: &ParquetFile) -> Vec<usize> {
        self.typed_leaves(file).into_iter().map(|(leaf, _)| leaf).collect()
    }

    /// What was decoded of those leaves, in the shape and the types that are wanted.
    pub fn conform(&self, file: &ParquetFile, decoded: &RecordBatch) -> Result<RecordBatch> {
        let conformed = self.conformer.batch(decoded, &self.schema, &self.arrow);
        conformed.map_err(|cause| Error::corrupt(&file.location, cause.message.as_str()).caused_by(cause))
    }
}

struct Walk<'c, 'a> {
    conformer: &'c Conformer,
    /// The position of the next leaf.
    next: usize,
    found: Vec<(usize, &'a Arrow)>,
}

impl<'a> Walk<'_, 'a> {
    fn fields(&mut self, present: &'a Fields, wanted: &StructType) {
        let mut wanted_as = vec![None; present.len()];
        for (field, position) in wanted.fields.iter().zip(self.conformer.positions(present, wanted)) {
            position.into_iter().for_each(|at| wanted_as[at] = Some(&field.data_type));
        }
        present.iter().zip(wanted_as).for_each(|(field, wanted)| self.node(field.data_type(), wanted));
    }

    fn node(&mut self, present: &'a Arrow, wanted: Option<&DataType>) {
        match (present, wanted.map(DataType::stored)) {
            (Arrow::Struct(fields), Some(DataType::Struct(inner))) => self.fields(fields, inner),
            (Arrow::List(field), Some(DataType::Array { element, .. })) => self.node(field.data_type(), Some(element)),
            (Arrow::Map(entries, _), Some(DataType::Map { key, value, .. })) => {
                let Arrow::Struct(parts) = entries.data_type() else { return };
                parts.iter().zip([key, value]).for_each(|(part, own)| self.node(part.data_type(), Some(own)));
            }
            (Arrow::Struct(fields), _) => fields.iter().for_each(|field| self.node(field.data_type(), wanted)),
            (Arrow::List(field) | Arrow::Map(field, _), _) => self.node(field.data_type(), wanted),
            (leaf, _) => {
                self.found.extend(wanted.map(|_| (self.next, leaf)));
                self.next += 1;
            }
        }
    }
}
