//! What changes a table. Each is one function of the core.

use ochre_core::Result;
use ochre_core::client::{Queries, write_checkpoint};
use ochre_core::operations::ddl::{self, CloneRequest, CloneSource, Cloned, ConvertRequest, CreateRequest};
use ochre_core::operations::maintenance::{self, OptimizeRequest, RestoreRequest, Restored, VacuumRequest};
use ochre_core::operations::{dml, write};
use ochre_core::protocol::schema::StructType;

use crate::decode::values::{as_of, map, paths};
use crate::decode::{Call, statements};
use crate::encode::{self, amount};
use crate::wire::{self, Empty, chosen};

fn done<T>(_: T) -> Empty {
    Empty {}
}

impl wire::Operations for Call {
    fn write(&self, wire::WriteRequest { client, write, has_read }: wire::WriteRequest) -> Result<Empty> {
        let (request, queries) = statements::write(write)?;
        let has_read = has_read.map(|snapshot| self.snapshot(snapshot)).transpose()?;
        write::write(&self.client(client)?, &request, has_read, &mut self.queries(queries)?).map(done)
    }

    fn change_rows(&self, request: wire::ChangeRowsRequest) -> Result<wire::OptionalRowCounts> {
        let wire::ChangeRowsRequest { client, statement, queries } = request;
        let counts =
            dml::change_rows(&self.client(client)?, &statements::statement(statement)?, &mut self.queries(queries)?)?;
        let counts = counts.map(|dml::Counts { inserted, updated, deleted }| wire::RowCounts {
            inserted: inserted as i64,
            updated: updated as i64,
            deleted: deleted.map(|rows| rows as i64),
        });
        Ok(wire::OptionalRowCounts { counts })
    }

    fn create(&self, request: wire::CreateRequest) -> Result<Empty> {
        let wire::CreateRequest {
            client,
            mode,
            schema,
            partition_by,
            cluster_by,
            properties,
            description,
            is_managed,
            keeps_existing,
            like,
            rows,
        } = request;
        let (mode, schema) = (statements::create_mode(mode)?, StructType::parse(&schema)?);
        let (cluster_by, properties) = (paths(cluster_by), map(properties));
        let request = CreateRequest {
            mode,
            schema,
            partition_by,
            cluster_by,
            properties,
            description,
            is_managed,
            keeps_existing,
        };
        let like = like.map(|snapshot| self.snapshot(snapshot)).transpose()?;
        let (write, queries) = rows.map(statements::write).transpose()?.unzip();
        let mut queries = queries.map(|queries| self.queries(queries)).transpose()?;
        let rows = write.zip(queries.as_mut().map(|queries| queries as &mut dyn Queries));
        ddl::create_table(&self.client(client)?, request, like.as_ref(), rows).map(done)
    }

    fn alter(&self, wire::AlterRequest { client, alterations, queries }: wire::AlterRequest) -> Result<Empty> {
        let alterations = alterations.into_iter().map(statements::alteration).collect::<Result<_>>()?;
        ddl::alter_table(&self.client(client)?, alterations, &mut self.queries(queries)?).map(done)
    }

    fn drop_feature(&self, request: wire::DropFeatureRequest) -> Result<Empty> {
        let wire::DropFeatureRequest { client, feature, truncates_history } = request;
        ddl::drop_feature(&self.client(client)?, &feature, truncates_history).map(done)
    }

    fn clone_table(&self, request: wire::CloneTableRequest) -> Result<wire::Cloned> {
        use wire::clone_source::SealedValue as Case;
        let wire::CloneTableRequest { client, source, source_name, is_deep, may_replace, properties } = request;
        let source = match chosen(source.sealed_value)? {
            Case::Delta(wire::DeltaSource { snapshot }) => CloneSource::Delta(self.snapshot(snapshot)?),
            Case::Parquet(wire::ParquetSource { store, table }) => {
                CloneSource::Parquet(self.table(store)?, statements::parquet_table(table)?)
            }
        };
        let request = CloneRequest { source_name, is_deep, may_replace, properties: map(properties) };
        let Cloned { source, removed, copied } = ddl::clone_table(&self.client(client)?, &source, &request)?;
        Ok(wire::Cloned { source: amount(source), removed: amount(removed), copied: amount(copied) })
    }

    fn convert(&self, request: wire::ConvertRequest) -> Result<Empty> {
        let wire::ConvertRequest { client, source, collects_statistics, catalog_table } = request;
        let request = ConvertRequest { source: statements::parquet_table(source)?, collects_statistics, catalog_table };
        ddl::convert(&self.client(client)?, &request).map(done)
    }

    fn optimize(&self, request: wire::OptimizeRequest) -> Result<wire::Optimized> {
        let wire::OptimizeRequest { client, filter, predicates, zorder_by, is_full } = request;
        let request = OptimizeRequest { predicates, zorder_by: paths(zorder_by), full: is_full };
        maintenance::optimize(&self.client(client)?, &self.filter(filter)?, &request).map(encode::optimized)
    }

    fn purge(&self, wire::PurgeRequest { client, filter, predicates }: wire::PurgeRequest) -> Result<wire::Optimized> {
        maintenance::purge(&self.client(client)?, &self.filter(filter)?, &predicates).map(encode::optimized)
    }

    fn upgrade_uniform(
        &self,
        wire::UpgradeUniformRequest { client, version }: wire::UpgradeUniformRequest,
    ) -> Result<wire::Optimized> {
        ddl::upgrade_uniform(&self.client(client)?, version).map(encode::optimized)
    }

    fn vacuum(&self, request: wire::VacuumRequest) -> Result<wire::Texts> {
        let wire::VacuumRequest { client, retain_hours, is_dry_run, is_lite, inventory } = request;
        let inventory = inventory.map(|paths| paths.values);
        let request = VacuumRequest { retain_hours, dry_run: is_dry_run, lite: is_lite, inventory };
        let listed = maintenance::vacuum(&self.client(client)?, &request)?.paths.into_iter().filter(|_| is_dry_run);
        Ok(wire::Texts { values: listed.map(|path| path.to_string()).collect() })
    }

    fn restore(&self, request: wire::RestoreRequest) -> Result<wire::OptionalRestored> {
        let wire::RestoreRequest { client, point, timestamp, ignores_missing_files } = request;
        let request = RestoreRequest { point: as_of(point)?, timestamp, ignore_missing_files: ignores_missing_files };
        let restored =
            maintenance::restore(&self.client(client)?, &request)?.map(|Restored { table, removed, restored }| {
                wire::Restored { table: amount(table), removed: amount(removed), restored: amount(restored) }
            });
        Ok(wire::OptionalRestored { restored })
    }

    fn compute_statistics(&self, client: wire::Client) -> Result<Empty> {
        maintenance::compute_statistics(&self.client(client)?).map(done)
    }

    fn repair(&self, wire::RepairRequest { client, is_dry_run }: wire::RepairRequest) -> Result<wire::Losses> {
        let losses = maintenance::repair(&self.client(client)?, is_dry_run)?.into_iter().map(|loss| wire::Loss {
            data_file: loss.data_file_path,
            is_data_file_missing: loss.data_file_missing,
            vector_file: loss.deletion_vector_path,
            is_vector_file_missing: loss.deletion_vector_file_missing,
        });
        Ok(wire::Losses { losses: losses.collect() })
    }

    fn generate(&self, wire::GenerateRequest { client, mode }: wire::GenerateRequest) -> Result<Empty> {
        maintenance::generate(&self.client(client)?, &mode).map(done)
    }

    fn compact_after(
        &self,
        wire::CompactAfterRequest { client, versions }: wire::CompactAfterRequest,
    ) -> Result<Empty> {
        maintenance::compact_after(&self.client(client)?, &versions);
        Ok(Empty {})
    }

    fn write_checkpoint(&self, wire::SnapshotRef { store, version, table_id }: wire::SnapshotRef) -> Result<Empty> {
        write_checkpoint(&self.table(store)?, version, &table_id);
        Ok(Empty {})
    }
}
