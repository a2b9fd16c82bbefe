//! Requests that build up and commit a transaction on the driver.

use ochre_core::data::{EngineNeeds, Written};
use ochre_core::jobs::change_rows::{Marks, RowChangeResult, RowChanges};
use ochre_core::operations::ddl::{self, Alteration, CreateRequest};
use ochre_core::operations::dml::{self, Counts, Statement};
use ochre_core::operations::maintenance::compact_after;
use ochre_core::operations::write::{Write, WriteRequest};
use ochre_core::protocol::dependencies::Dependency;
use ochre_core::protocol::row_rules::RowRules;
use ochre_core::protocol::schema::StructType;
use ochre_core::protocol::{Options, to_json};
use ochre_core::transaction::{Settings, Transaction, record_identity_values, rerun_delay};
use ochre_core::{Error, Result};
use serde::Deserialize;
use serde_json::json;

use super::task::PackedTarget;
use super::{done, reply};
use crate::handles::{self, Handle};
use crate::store::{FilterSpec, PackedDefinition, SnapshotRef, Store};
use crate::upcall::Upcalls;
use crate::views::{DefinitionView, SnapshotView};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    Begin {
        store: Store,
        settings: Settings,
        /// The version that the statement has already read, if it has.
        base: Option<SnapshotRef>,
    },
    Stage {
        transaction: Handle,
        step: Box<Step>,
    },
    /// Null if there was nothing to commit.
    Commit {
        transaction: Handle,
        even_if_empty: bool,
        session: super::upkeep::SessionSpec,
    },
    Checkpoint {
        store: Store,
        version: i64,
        id: String,
    },
    /// Whether the session is to forget its application version, once a statement with these options has had it.
    ResetsAppVersion {
        settings: Settings,
        options: Options,
    },
    /// Milliseconds to wait before a statement that met this conflict runs again, or null.
    RerunDelay {
        class: String,
        failures: u32,
        settings: Settings,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    RecordRead {
        filter: FilterSpec,
    },
    Create {
        request: CreateRequest,
        like: Option<SnapshotRef>,
    },
    Alter {
        alteration: Alteration,
    },
    PlanWrite {
        request: WriteRequest,
    },
    /// The table as it will be, and how to write its rows.
    Target {},
    Rules {},

    FinishWrite {
        written: Vec<Written>,
        generated: Vec<String>,
        deleted_rows: i64,
    },
    BeginStatement {
        statement: Statement,
    },
    EvolveSchema {
        assigned: StructType,
        dependencies: Vec<Dependency>,
    },
    /// Replies with the number of rows, or null.
    RemoveFiles {
        filter: FilterSpec,
    },
    PlanRowChanges {
        marks: Vec<Marks>,
        parallelism: usize,
    },
    StageRowChanges {
        results: Vec<RowChangeResult>,
    },
    FinishStatement {
        statement: Statement,
        written: Vec<Written>,
        generated: Vec<String>,
        counts: Counts,
    },
}

/// A transaction, and what the operation on it keeps between requests.
pub struct Session {
    pub transaction: Transaction,
    pub changes: RowChanges,
    write: Option<Write>,
}

impl Request {
    pub fn handle(self, upcalls: &Upcalls) -> Result<String> {
        match self {
            Self::Begin { store, settings, base } => {
                let transaction = match base {
                    Some(base) => Transaction::begin_at(store.table(upcalls)?, Some(base.get(upcalls)?), settings)?,
                    None => Transaction::begin(store.table(upcalls)?, settings)?,
                };
                let base = transaction.base().map(SnapshotView::of);
                reply(
                    json!({"base": base, "handle": handles::register(Session { transaction, changes: RowChanges::default(), write: None })}),
                )
            }
            Self::Stage { transaction, step } => {
                handles::with(transaction, |session: &mut Session| session.stage(*step, upcalls))
            }
            Self::Commit { transaction, even_if_empty, session } => {
                let (Session { transaction, .. }, client) = (handles::take(transaction)?, session.client(upcalls)?);
                let table = transaction.definition()?.clone();
                let commit = if even_if_empty {
                    Some(client.commit(transaction)?)
                } else {
                    client.commit_if_changed(transaction)?
                };
                commit.iter().for_each(|commit| compact_after(&client, &table, commit.version));
                done()
            }
            Self::Checkpoint { store, version, id } => {
                ochre_core::client::write_checkpoint(&store.table(upcalls)?, version, &id);
                done()
            }
            Self::ResetsAppVersion { settings, options } => reply(settings.resets_app_version(&options)?),
            Self::RerunDelay { class, failures, settings } => {
                let random = crate::host::environment()?.host.new_id().as_u128() as u64;
                let class = ochre_core::ErrorClass::ALL.iter().find(|known| known.entry().name == class);
                reply(
                    class
                        .and_then(|class| rerun_delay(*class, failures, &settings, random))
                        .map(|delay| delay.as_millis() as u64),
                )
            }
        }
    }
}

impl Session {
    fn stage(&mut self, step: Step, upcalls: &Upcalls) -> Result<String> {
        let transaction = &mut self.transaction;
        let data_change = self.write.as_ref().is_none_or(Write::changes_data);
        match step {
            Step::RecordRead { filter } => transaction.record_read(filter.bind(upcalls)?),
            Step::Create { request, like: None } => return reply(ddl::create(transaction, request)?),
            Step::Create { request, like: Some(source) } => {
                return reply(ddl::create(transaction, ddl::like(&source.get(upcalls)?, request)?)?);
            }
            Step::Alter { alteration } => ddl::alter(transaction, alteration)?,
            Step::PlanWrite { request } => {
                self.write = Write::plan(transaction, request)?;
                return reply(&self.write);
            }
            Step::Target {} => {
                let table = transaction.definition()?;
                let packed = to_json(&PackedTarget(PackedDefinition::of(table), transaction.file_options.clone()));
                let needs = EngineNeeds::of(table, table, &transaction.file_options);
                let (definition, rules) = (DefinitionView::of(table), RowRules::of(table)?);
                return reply(json!({"definition": definition, "rules": rules, "needs": needs, "packed": packed}));
            }
            Step::Rules {} => return reply(RowRules::of(transaction.definition()?)?),

            Step::FinishWrite { written, generated, deleted_rows } => {
                let (write, written) =
                    (self.write.as_ref().ok_or_else(|| Error::misuse("No write was planned."))?, joined(written));
                record_identity_values(transaction, &generated, &written)?;
                write.finish(transaction, written, deleted_rows, self.changes.copied_rows)?;
            }
            Step::BeginStatement { statement } => return reply(statement.begin(transaction)?),
            Step::EvolveSchema { assigned, dependencies } => dml::evolve_schema(transaction, assigned, &dependencies)?,
            Step::RemoveFiles { filter } => {
                return reply(transaction.remove_files(&filter.bind(upcalls)?, data_change)?);
            }
            Step::PlanRowChanges { marks, parallelism } => {
                let tasks = self.changes.plan(transaction, marks, parallelism)?;
                return reply(
                    tasks
                        .iter()
                        .map(|task| json!({"packed": to_json(task), "isLight": task.is_light}))
                        .collect::<Vec<_>>(),
                );
            }
            Step::StageRowChanges { results } => self.changes.stage(transaction, results, data_change)?,
            Step::FinishStatement { statement, written, generated, counts } => {
                let written = joined(written);
                record_identity_values(transaction, &generated, &written)?;
                statement.finish(transaction, written, counts, self.changes.copied_rows)?;
            }
        }
        done()
    }
}

pub fn joined(parts: Vec<Written>) -> Written {
    let mut all = Written::default();
    parts.into_iter().for_each(|part| all.extend(part));
    all
}
