//! Streams a version's actions into a checkpoint, classic or V2, and points `_last_checkpoint` at it.

use std::sync::Arc;

use arrow_array::RecordBatch;
use serde_json::json;

use super::checkpoint_schema::{CheckpointSchema, Content};
use super::{Log, RowGroup, encode_actions, names};
use crate::data::{ChunkSource, DEFAULT_TASK_BYTES, PageRoom, ParquetWriter, WriterSettings};
use crate::protocol::actions::{Action, CheckpointMetadata, Sidecar};
use crate::protocol::features::Feature;
use crate::protocol::{Definition, Location, properties as property, to_json};
use crate::storage::{ParquetFile, ParquetReader, Visibility};
use crate::{Result, parallel};

const BATCH_ACTIONS: usize = 4096;
/// Readers decode row groups in parallel and cache them one by one. A sidecar holds one.
const ROW_GROUP_ACTIONS: usize = 24 * BATCH_ACTIONS;

pub(crate) struct CheckpointWriter<'a> {
    log: &'a Log,
    version: i64,
    is_v2: bool,
    schema: CheckpointSchema,
    open: Option<(Location, ParquetWriter)>,
    waiting: Vec<Action>,
    rows_in_group: usize,
    sidecars: Vec<Action>,
    file_actions: usize,
    adds: usize,
}

impl<'a> CheckpointWriter<'a> {
    /// Without `types_partitions`, partition values are written as text alone.
    pub fn new(log: &'a Log, version: i64, table: Arc<Definition>, types_partitions: bool) -> Self {
        let policy = table.properties().text(&property::CHECKPOINT_POLICY);
        let is_v2 = table.supports(Feature::V2Checkpoint) && policy.eq_ignore_ascii_case("v2");
        let schema =
            CheckpointSchema::new(table, if is_v2 { Content::Sidecar } else { Content::Classic }, types_partitions);
        Self {
            log,
            version,
            is_v2,
            schema,
            open: None,
            waiting: Vec::new(),
            rows_in_group: 0,
            sidecars: Vec::new(),
            file_actions: 0,
            adds: 0,
        }
    }

    pub fn write_file_action(&mut self, action: Action) -> Result<()> {
        self.adds += usize::from(matches!(action, Action::Add(_)));
        self.file_actions += 1;
        self.waiting.push(action);
        if self.waiting.len() == BATCH_ACTIONS {
            self.write_waiting()?;
        }
        self.end_row_group_if_full()
    }

    /// Writes the `add` actions in these `rows` of an older checkpoint, which ascend, without taking them apart.
    /// False, with nothing written, if that checkpoint does not have what this one is to.
    pub fn carry_over(&mut self, group: &RowGroup, rows: &[usize]) -> Result<bool> {
        if !group.has_adds_as(&self.schema) {
            return Ok(false);
        }
        let (log, is_unchanged) = (self.log, rows.len() == group.rows() && rows.len() >= ROW_GROUP_ACTIONS / 2);
        let reader = ParquetReader::of((&log.environment, &log.storage), ParquetFile::clone(&group.file));
        let source = ChunkSource::new(reader, &self.schema.schema, self.schema.codec(), false);
        let source = source.filter(|_| is_unchanged && group.file.is_own());
        self.write_waiting()?;
        if let Some(chunks) =
            source.map(|it| it.fetch_whole(group.index(), DEFAULT_TASK_BYTES / 4)).transpose()?.flatten()
        {
            self.end_row_group()?;
            self.file()?.begin_copy(chunks)?;
            self.end_row_group()?;
        } else {
            for adds in group.add_rows(&*log.storage, rows)? {
                log.environment.check_interrupt()?;
                self.write_batch(&self.schema.batch_of_adds(&adds?)?)?;
            }
        }
        self.adds += rows.len();
        self.file_actions += rows.len();
        // Here, so that an older row group stays whole or is merged, and is never cut in two.
        self.end_row_group_if_full().map(|()| true)
    }

    fn write_waiting(&mut self) -> Result<()> {
        let actions = std::mem::take(&mut self.waiting);
        if actions.is_empty() { Ok(()) } else { self.write_batch(&self.schema.batch(&actions)?) }
    }

    fn write_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.rows_in_group >= 2 * ROW_GROUP_ACTIONS {
            self.end_row_group()?;
        }
        self.rows_in_group += batch.num_rows();
        self.file()?.write(batch)
    }

    fn file(&mut self) -> Result<&mut ParquetWriter> {
        let open = match self.open.take() {
            Some(open) => open,
            None if self.is_v2 => {
                let name = format!("{}.parquet", self.log.environment.host.new_id());
                self.log.create_parquet(
                    self.log.file(names::SIDECAR_DIRECTORY).join(&name),
                    Visibility::Unlisted,
                    &self.schema,
                )?
            }
            None => self.log.create_parquet(
                self.log.file(&names::classic_checkpoint(self.version)),
                Visibility::Whole,
                &self.schema,
            )?,
        };
        Ok(&mut self.open.insert(open).1)
    }

    fn end_row_group_if_full(&mut self) -> Result<()> {
        if self.rows_in_group + self.waiting.len() >= ROW_GROUP_ACTIONS { self.end_row_group() } else { Ok(()) }
    }

    fn end_row_group(&mut self) -> Result<()> {
        self.write_waiting()?;
        self.rows_in_group = 0;
        if let Some((file, writer)) = self.open.take_if(|_| self.is_v2) {
            let closed = writer.close()?;
            let modification_time = closed.modified.unwrap_or_else(|| self.log.environment.host.now_millis());
            self.sidecars.push(Action::Sidecar(Sidecar {
                path: file.name().into(),
                size_in_bytes: closed.size as i64,
                modification_time,
            }));
        }
        self.open.as_mut().map_or(Ok(()), |(_, writer)| writer.end_row_group())
    }

    /// `table_actions` get a row group of their own, so that opening the table reads nothing else.
    /// `is_still_valid` is asked at the last moment before the checkpoint appears.
    pub fn finish(mut self, table_actions: Vec<Action>, is_still_valid: impl FnOnce() -> Result<()>) -> Result<()> {
        self.end_row_group()?;
        let mut hint = json!({"version": self.version, "size": self.file_actions + table_actions.len(), "numOfAddFiles": self.adds});
        if self.is_v2 {
            let marker = Action::CheckpointMetadata(CheckpointMetadata { version: self.version });
            let content = encode_actions([&marker].into_iter().chain(&self.sidecars).chain(&table_actions));
            let name =
                format!("{}.checkpoint.{}.json", names::prefix(self.version), self.log.environment.host.new_id());
            let mut upload = self.log.storage.upload(&self.log.file(&name), Visibility::Whole)?;
            upload.write(&content)?;
            is_still_valid()?;
            let modified = upload.finish()?.unwrap_or_else(|| self.log.environment.host.now_millis());
            hint["v2Checkpoint"] = json!({"path": name, "sizeInBytes": content.len(), "modificationTime": modified});
        } else {
            self.waiting = table_actions;
            self.write_waiting()?;
            is_still_valid()?;
            hint["sizeInBytes"] =
                json!(self.open.take().map(|(_, writer)| writer.close()).transpose()?.map(|closed| closed.size));
        }
        if self.log.checkpoint_hint()?.is_some_and(|newer| newer > self.version) {
            return Ok(());
        }
        self.log.storage.replace(&self.log.file(names::LAST_CHECKPOINT), (to_json(&hint) + "\n").as_bytes())
    }
}

impl Log {
    fn create_parquet(
        &self,
        file: Location,
        visibility: Visibility,
        schema: &CheckpointSchema,
    ) -> Result<(Location, ParquetWriter)> {
        let schemas = (&schema.schema, schema.arrow.clone());
        let settings = WriterSettings {
            codec: schema.codec(),
            threads: self.storage.threads().min(parallel::cores()),
            ..WriterSettings::default()
        };
        let room = PageRoom::new(self.environment.clone(), DEFAULT_TASK_BYTES / 2);
        Ok((file.clone(), ParquetWriter::create(&*self.storage, file, visibility, schemas, settings, room)?))
    }

    /// Repeats a V2 checkpoint's top level under the classic name. Clients too old for V2 then find
    /// the protocol that tells them so, where they would have found a log with no beginning.
    pub(super) fn write_classic_name(
        &self,
        version: i64,
        table: Arc<Definition>,
        mut actions: Vec<Action>,
    ) -> Result<()> {
        actions.retain(|action| !matches!(action, Action::CheckpointMetadata(_)));
        actions.push(Action::CheckpointMetadata(CheckpointMetadata { version }));
        let schema = CheckpointSchema::new(table, Content::V2TopLevel, true);
        let (_, mut writer) =
            self.create_parquet(self.file(&names::classic_checkpoint(version)), Visibility::Whole, &schema)?;
        writer.write(&schema.batch(&actions)?)?;
        writer.close().map(drop)
    }
}
