//! Keeps a snapshot's files in manifests of bounded size, so that a commit reads and writes only a few.
//!
//! Files are in the order of their modification times, which is about that of their arrival. A manifest's name tells
//! the range that it covers.

use std::collections::HashSet;

use super::changes::{Change, Changes};
use super::manifests::{Content, Entry, Key, Listed, Status, Writer, key_of};
use crate::protocol::Location;
use crate::protocol::actions::Add;
use crate::skipping::Filter;
use crate::{Error, Result};

const FILES_PER_MANIFEST: usize = 500;
/// The newest small manifests are merged once there are so many.
const MAX_SMALL_MANIFESTS: usize = 16;

pub(super) struct Shelf<'a> {
    writer: &'a Writer<'a>,
    manifests: Vec<Listed>,
}

impl<'a> Shelf<'a> {
    pub fn new(writer: &'a Writer<'a>, manifests: Vec<Listed>) -> Self {
        Self { writer, manifests }
    }

    /// With the files of the source's snapshot that are not among the `changes`. Only a manifest's worth of statistics is in memory.
    pub fn of_base(writer: &'a Writer<'a>, changes: &Changes) -> Result<Self> {
        let mut shelf = Self::new(writer, Vec::new());
        let Some(base) = writer.source.base else { return Ok(shelf) };
        let mut files = base.files(&Filter::all())?;
        files.retain(|file| !changes.files.contains_key(&base.table.root.resolve(&file.add.path)));
        files.sort_by_cached_key(|file| shelf.key(&file.add));
        for files in files.chunks(FILES_PER_MANIFEST) {
            let adds = base.with_statistics(files)?;
            shelf.add(Content::Data, adds.iter().collect())?;
            shelf.add(Content::Deletes, adds.iter().filter(|add| add.deletion_vector.is_some()).collect())?;
        }
        Ok(shelf)
    }

    fn key(&self, add: &Add) -> Key {
        key_of(add.modification_time, &self.writer.source.table.root.resolve(&add.path))
    }

    /// Drops the manifests that only tell what an earlier snapshot removed. True if there was none.
    pub fn drop_spent(&mut self) -> bool {
        self.manifests.extract_if(.., |manifest| manifest.live_files == 0).count() == 0
    }

    pub fn apply(mut self, changes: &Changes) -> Result<Vec<Listed>> {
        let mut removed = Vec::new();
        for content in [Content::Data, Content::Deletes] {
            let concerns = |(_, change): &(&Location, &Change)| content == Content::Deletes || !change.keeps_data();
            let changed: Vec<_> = changes.files.iter().filter(concerns).collect();
            removed.extend(self.remove(content, &changed)?);
            let added = changed.iter().filter_map(|(_, change)| change.after.as_deref());
            self.add(content, added.filter(|add| content == Content::Data || add.deletion_vector.is_some()).collect())?;
            self.merge(content)?;
        }
        Ok([self.manifests, removed].concat())
    }

    fn add(&mut self, content: Content, mut adds: Vec<&Add>) -> Result<()> {
        adds.sort_by_cached_key(|add| self.key(add));
        let write = |adds: &[&Add]| {
            let keys = (self.key(adds[0]), self.key(adds[adds.len() - 1]));
            self.writer.write(content, keys, self.writer.entries(content, adds)?)
        };
        let written = self.each(adds.chunks(FILES_PER_MANIFEST).collect(), write)?;
        self.manifests.extend(written);
        Ok(())
    }

    /// Takes these files out. It gives manifests that record their removal, and that the next snapshot drops.
    fn remove(&mut self, content: Content, changed: &[(&Location, &Change)]) -> Result<Vec<Listed>> {
        let times = |change: &Change| {
            [change.before.map(|it| it.modified), change.after.as_ref().map(|it| it.modification_time)]
        };
        let keys = changed
            .iter()
            .flat_map(|(file, change)| times(change).into_iter().flatten().map(|time| key_of(time, file)));
        let mut keys: Vec<Key> = keys.collect();
        keys.sort_unstable();
        let may_hold_any = |it: &mut Listed| {
            it.content == content
                && keys.get(keys.partition_point(|key| *key < it.keys.0)).is_some_and(|key| *key <= it.keys.1)
        };
        let candidates: Vec<Listed> = self.manifests.extract_if(.., may_hold_any).collect();
        let files: HashSet<&Location> = changed.iter().map(|(file, _)| *file).collect();
        let rewrite = |manifest: Listed| {
            let entries = self.writer.read(&manifest)?.into_iter();
            let (mut gone, kept): (Vec<Entry>, Vec<Entry>) =
                entries.partition(|entry| files.contains(&entry.data_file));
            if gone.is_empty() {
                return Ok((Some(manifest), None, Vec::new()));
            }
            let names = gone.iter().map(|entry| entry.data_file.clone()).collect();
            gone.iter_mut().for_each(|entry| entry.status = Status::Deleted);
            let kept = (!kept.is_empty()).then(|| self.writer.write(content, manifest.keys, kept)).transpose()?;
            Ok((kept, Some(self.writer.write(content, manifest.keys, gone)?), names))
        };
        let (mut records, mut found) = (Vec::new(), HashSet::new());
        for (kept, record, names) in self.each(candidates, rewrite)? {
            self.manifests.extend(kept);
            records.extend(record);
            found.extend(names);
        }
        let is_lost = |(file, change): &&(&Location, &Change)| change.before.is_some() && !found.contains(*file);
        match changed.iter().find(is_lost).filter(|_| content == Content::Data) {
            Some((file, _)) => Err(Error::corrupt("the Iceberg manifests", format!("they lack {file}"))),
            None => Ok(records),
        }
    }

    /// Merges neighbours that fit in one manifest.
    fn merge(&mut self, content: Content) -> Result<()> {
        let mut own: Vec<Listed> = self.manifests.extract_if(.., |manifest| manifest.content == content).collect();
        own.sort_by_key(|manifest| manifest.keys);
        let mut groups: Vec<Vec<Listed>> = Vec::new();
        for manifest in own {
            let files = |group: &[Listed]| group.iter().chain([&manifest]).map(|it| it.live_files).sum::<i64>();
            match groups.last_mut() {
                Some(group) if files(group) <= FILES_PER_MANIFEST as i64 => group.push(manifest),
                _ => groups.push(vec![manifest]),
            }
        }
        let newest = groups.pop_if(|group| group.len() < MAX_SMALL_MANIFESTS);
        let (merged, alone): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.len() > 1);
        self.manifests.extend(alone.into_iter().chain(newest).flatten());
        for group in merged {
            let keys = group.iter().fold(group[0].keys, |all, it| (all.0.min(it.keys.0), all.1.max(it.keys.1)));
            let entries = self.each(group, |manifest| self.writer.read(&manifest))?;
            self.manifests.push(self.writer.write(content, keys, entries.into_iter().flatten().collect())?);
        }
        Ok(())
    }

    fn each<T: Send, R: Send>(&self, items: Vec<T>, work: impl Fn(T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let log = &self.writer.source.table.log;
        log.environment.map(log.storage.threads_for_requests(items.len()), items, work)
    }
}
