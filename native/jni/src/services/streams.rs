//! A table as the source of a stream.

use ochre_core::snapshot::stream::{Backlog, Offset, SchemaLog, Source, SourceDirectory, SourceOptions};
use ochre_core::{Result, Snapshot};

use crate::decode::Call;
use crate::decode::values::map;
use crate::wire::{self, Empty, Handle, SourceOffset};
use crate::{encode, handles};

fn schema_log(call: &Call, wire::Tracking { store, id }: wire::Tracking, snapshot: &Snapshot) -> Result<SchemaLog> {
    let (storage, location) = call.place(store)?;
    Ok(SchemaLog::new(storage, &location, &snapshot.definition().metadata.id, id.as_deref()))
}

fn parse(offset: Option<String>) -> Result<Option<Offset>> {
    offset.as_deref().map(Offset::parse).transpose()
}

impl wire::Streams for Call {
    fn find_tracked_schema(&self, request: wire::FindTrackedSchemaRequest) -> Result<wire::SnapshotInfo> {
        let wire::FindTrackedSchemaRequest { snapshot, tracking } = request;
        let snapshot = self.snapshot(snapshot)?;
        let tracked = schema_log(self, tracking, &snapshot)?.current()?;
        Ok(encode::snapshot_read_as(
            &snapshot,
            tracked.as_ref().map_or(snapshot.definition(), |tracked| &tracked.definition),
        ))
    }

    fn open_source(&self, request: wire::OpenSourceRequest) -> Result<Handle> {
        let wire::OpenSourceRequest { snapshot, options, settings, starting_time, directory, tracking } = request;
        let (snapshot, (storage, location)) = (self.snapshot(snapshot)?, self.place(directory)?);
        let log = tracking.map(|tracking| schema_log(self, tracking, &snapshot)).transpose()?;
        let options = SourceOptions::new(map(options), map(settings), starting_time)?;
        Source::open(snapshot, options, SourceDirectory { storage, location }, log).map(handles::register)
    }

    fn stop_at_latest(&self, source: Handle) -> Result<Empty> {
        handles::with(source, Source::stop_at_latest).map(|()| Empty {})
    }

    fn next_offset(&self, request: wire::NextOffsetRequest) -> Result<wire::OptionalText> {
        let wire::NextOffsetRequest { source, start, is_limited } = request;
        let next = handles::with(source, |source: &mut Source| source.next_offset(parse(start)?.as_ref(), is_limited))?;
        Ok(wire::OptionalText { value: next.map(|offset| offset.to_json()) })
    }

    fn list_batch(
        &self,
        wire::ListBatchRequest { source, start, end }: wire::ListBatchRequest,
    ) -> Result<wire::DataFiles> {
        handles::with(source, |source: &mut Source| {
            let reads = source.batch(parse(start)?.as_ref(), &Offset::parse(&end)?)?;
            Ok(encode::file_reads(&reads, source.root(), source.definition()))
        })
    }

    fn commit_offset(&self, SourceOffset { source, offset }: SourceOffset) -> Result<Empty> {
        handles::with(source, |source: &mut Source| source.commit(&Offset::parse(&offset)?)).map(|()| Empty {})
    }

    fn measure_backlog(&self, SourceOffset { source, offset }: SourceOffset) -> Result<wire::Backlog> {
        let Backlog { files, bytes } =
            handles::with(source, |source: &mut Source| source.backlog(&Offset::parse(&offset)?))?;
        Ok(wire::Backlog { files, bytes })
    }
}
