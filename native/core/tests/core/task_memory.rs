//! Files and batches keep their shape whatever the rows are, and however little memory a task has.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BinaryArray, Int64Array, ListArray};
use ochre_core::data::{DEFAULT_TASK_BYTES, FileKind, FileReader, Layout, RowOrigin, RowWriter, Target};
use ochre_core::protocol::actions::Add;
use ochre_core::protocol::schema::DataType;
use ochre_core::storage::{ParquetFile, Storage};
use ochre_core::{ErrorClass, Table};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use crate::memory::{Memory, root};
use crate::support::*;

const LITTLE: usize = 4 << 20;

fn target(table: &Table, memory: usize) -> Target {
    let mut target = table.target(table.latest().unwrap().definition().clone(), Default::default());
    target.memory = memory;
    target
}

fn write(target: Target, batches: impl IntoIterator<Item = Vec<ArrayRef>>) -> Vec<Add> {
    let mut writer = RowWriter::new(target, RowOrigin::Inserted, false).unwrap();
    for columns in batches {
        let fields = writer.input().1.fields();
        let columns =
            columns.iter().zip(fields).map(|(array, field)| arrow_cast::cast(array, field.data_type()).unwrap());
        let batch = padded(&writer, columns.collect()).unwrap();
        writer.write(&batch).unwrap();
    }
    writer.finish().unwrap().data.into_iter().map(|file| file.add).collect()
}

fn footer(memory: &Memory, add: &Add) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&memory.read(&root().resolve(&add.path)).unwrap()).unwrap()
}

fn longs(values: impl Iterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn noise(id: i64) -> i64 {
    id.wrapping_mul(0x2545_F491_4F6C_DD1D).rotate_left(29).wrapping_mul(0x2545_F491_4F6C_DD1D)
}

#[test]
fn each_partition_gets_one_file_of_one_row_group_with_its_rows_in_order() {
    let partitionings: [fn(i64) -> i64; 3] = [|id| noise(id).rem_euclid(700), |id| id / 9000, |id| (id % 1000).min(3)];
    for (partition_of, memory) in
        partitionings.into_iter().zip([Memory::default(), Memory::distant(), Memory::default()])
    {
        let (started, finished, store) = (AtomicUsize::new(0), AtomicUsize::new(0), memory.clone());
        let table = memory.open_meddled(move |request, _| {
            let done = store.take_requests().iter().filter(|request| request.starts_with("put")).count();
            let (started, finished) =
                (started.fetch_add((request == "put").into(), Relaxed), finished.fetch_add(done, Relaxed) + done);
            assert!(started - finished <= if store.is_distant() { 48 } else { 16 });
            Ok(())
        });
        create_with(&table, schema(["id", "part", "noise"].map(|name| (name, DataType::Long))), &["part"], &[])
            .unwrap();
        let batch =
            |first: i64| [|id| id, partition_of, noise].map(|value| longs((first..first + 5000).map(value))).into();
        let mut all = Vec::new();
        for add in write(target(&table, LITTLE), (0..600_000).step_by(5000).map(batch)) {
            let ids: Vec<i64> = ids_in(&target(&table, LITTLE), &add).unwrap().into_iter().map(|(id, _)| id).collect();
            let part = partition_of(ids[0]);
            assert!(ids.is_sorted() && ids.iter().all(|id| partition_of(*id) == part));
            assert_eq!(
                (add.partition_values["part"].clone(), footer(&memory, &add).num_row_groups()),
                (Some(part.to_string()), 1)
            );
            all.push((part, ids.len()));
        }
        all.sort_unstable();
        assert!(all.is_sorted_by(|a, b| a.0 < b.0) && all.iter().map(|(_, rows)| rows).sum::<usize>() == 600_000);
    }
}

#[test]
fn a_file_is_the_same_whether_its_pages_waited_on_disk_and_is_read_a_window_at_a_time() {
    let memory = Memory::default();
    let table = memory.open();
    create_with(&table, schema(["noise", "id"].map(|name| (name, DataType::Long))), &[], &[]).unwrap();
    let batch = |first: i64| [noise, |id| id].map(|value| longs((first..first + 5000).map(value))).into();
    let [little, much] = [LITTLE, DEFAULT_TASK_BYTES]
        .map(|bytes| write(target(&table, bytes), (0..900_000).step_by(5000).map(batch)).remove(0));
    assert!(little.size as usize > 2 * LITTLE);
    assert!(memory.read(&root().resolve(&little.path)).unwrap() == memory.read(&root().resolve(&much.path)).unwrap());
    let requests = [LITTLE, DEFAULT_TASK_BYTES].map(|bytes| {
        let target = target(&table, bytes);
        memory.take_requests();
        assert!(ids_in(&target, &little).unwrap().into_iter().map(|(value, _)| value).eq((0..900_000).map(noise)));
        memory.take_requests().len()
    });
    assert!(requests[0] > 8 && requests[1] == 2, "{requests:?}");
}

#[test]
fn a_batch_is_bounded_by_what_it_decodes_to_even_if_few_rows_are_large() {
    let length = |row: usize| if (50_000..50_400).contains(&row) { 50_000 } else { 1 };
    let arrays = |rows: std::ops::Range<usize>| -> ArrayRef {
        Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(
            rows.map(|row| Some(vec![Some(0.0); length(row)])),
        ))
    };
    let texts = |rows: std::ops::Range<usize>| -> ArrayRef {
        Arc::new(BinaryArray::from_iter_values(rows.map(|row| vec![b'x'; 8 * length(row)])))
    };
    let array_type = DataType::Array { element: Box::new(DataType::Double), contains_null: true };
    for (data_type, column) in [(array_type, &arrays as &dyn Fn(_) -> _), (DataType::String, &texts)] {
        let table = Memory::default().open();
        create_with(&table, schema([("value", data_type)]), &[], &[]).unwrap();
        let target = target(&table, DEFAULT_TASK_BYTES);
        let add =
            write(target.clone(), (0..100_000).step_by(20).map(|first| vec![column(first..first + 20)])).remove(0);
        let reader = FileReader::open(&Layout::new(target, FileKind::NewRows).unwrap(), &add).unwrap();
        let size = |batch: arrow_array::RecordBatch| {
            (batch.num_rows(), batch.column(0).to_data().get_slice_memory_size().unwrap())
        };
        let sizes: Vec<(usize, usize)> = reader.read_live().unwrap().map(|rows| size(rows.unwrap().0)).collect();
        assert_eq!(sizes.iter().map(|(rows, _)| rows).sum::<usize>(), 100_000);
        assert!(add.size < 1 << 20 && sizes.iter().all(|(_, bytes)| *bytes <= 9 << 20));
    }
}

#[test]
fn a_wide_table_gets_whole_row_groups() {
    let (memory, names) = (Memory::default(), Vec::from_iter((0..2000).map(|at| format!("c{at}"))));
    create_with(&memory.open(), schema(names.iter().map(|name| (name.as_str(), DataType::Long))), &[], &[]).unwrap();
    let files =
        write(target(&memory.open(), LITTLE), std::iter::repeat_n(vec![longs((0..64).map(|row| row % 7)); 2000], 80));
    assert_eq!(files.iter().map(|add| footer(&memory, add).num_row_groups()).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_footer_stays_small_whatever_the_values() {
    for value in [vec![0xFF; 1 << 20], "\u{10FFFF}".repeat(1 << 18).into(), vec![b'x'; 1 << 20]] {
        let memory = Memory::default();
        create_with(&memory.open(), schema([("text", DataType::String), ("bytes", DataType::Binary)]), &[], &[])
            .unwrap();
        let add =
            write(target(&memory.open(), LITTLE), [vec![Arc::new(BinaryArray::from_iter_values([&value])) as _; 2]])
                .remove(0);
        assert!(add.size - footer(&memory, &add).row_group(0).compressed_size() < 4000);
        assert!(add.stats.unwrap().len() < 1000);
    }
}

#[test]
fn a_footer_that_nests_without_end_is_refused() {
    let (memory, file) = (Memory::default(), root().join("deep.parquet"));
    // A Thrift list of 50,002 schema elements, each but the last with one child, and then no row groups.
    let [start, top, group, leaf, end]: [&[u8]; 5] = [
        b"\x15\x02\x19\xfc\xd2\x86\x03",
        b"\x48\x01r\x15\x02\x00",
        b"\x35\x02\x18\x01a\x15\x02\x00",
        b"\x15\x02\x25\x02\x18\x01a\x00",
        b"\x16\x00\x19\x0c\x00",
    ];
    let footer = [start, top, &group.repeat(50_000), leaf, end].concat();
    memory.put(&file, [&b"PAR1"[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat());
    let opened = ParquetFile::open(&memory, &file, memory.info(&file).unwrap().size);
    assert_eq!(class_of(opened), Some(ErrorClass::OCHRE_LIMIT_EXCEEDED));
}
