//! Symlink manifests follow the commits of every operation.

use ochre_core::Client;
use ochre_core::operations::write::{self, FileChange, NewFile};
use ochre_core::storage::Storage;

use crate::log_edits::counting_to;
use crate::memory::root;
use crate::support::*;

#[test]
fn a_commit_of_finished_files_keeps_the_manifests_current() {
    let (memory, table) = counting_to(1, &[("compatibility.symlinkFormatManifest.enabled", "true")]);
    let content = memory.read(&root().resolve(&adds(&table)[0].path)).unwrap();
    let commit = |path: &str, hundred: &str, removed: &[&str]| {
        memory.put(&root().join(path), content.clone());
        let added = vec![NewFile { path: path.into(), partition: vec![Some(hundred.into())], statistics: None }];
        let removed = removed.iter().map(|path| root().join(path)).collect();
        let change = FileChange { added, removed, ..Default::default() };
        write::commit_files(&Client::new(table.clone()), table.latest().unwrap(), change).unwrap().unwrap();
        [5, 6].map(|hundred| {
            let manifest = memory.read(&root().join(&format!("_symlink_format_manifest/hundred={hundred}/manifest")));
            manifest.ok().map(|text| String::from_utf8(text.into()).unwrap())
        })
    };
    let listing = |paths: &[&str]| Some(paths.iter().map(|path| format!("memory:/table/{path}\n")).collect());
    assert_eq!(commit("a.parquet", "5", &[]), [listing(&["a.parquet"]), None]);
    assert_eq!(commit("b.parquet", "6", &[]), [listing(&["a.parquet"]), listing(&["b.parquet"])]);
    assert_eq!(commit("c.parquet", "6", &["a.parquet", "b.parquet"]), [None, listing(&["c.parquet"])]);
}
