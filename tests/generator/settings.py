"""Session settings."""

from .draws import command

PARQUET = "spark.sql.parquet"

# These decide what a stored value means, so they hold for a whole case.
LASTING = {
    "spark.sql.ansi.enabled": ["true", "false"],
    "spark.sql.session.timeZone": ["America/Los_Angeles", "Asia/Kolkata", "Europe/Berlin"],
    f"{PARQUET}.datetimeRebaseModeInRead": ["LEGACY", "LEGACY", "CORRECTED"],
    f"{PARQUET}.int96RebaseModeInRead": ["LEGACY", "LEGACY", "CORRECTED"],
    f"{PARQUET}.int96TimestampConversion": ["true", "false"],
}
# The codecs are those that docs/moving.md lists.
PASSING = {
    f"{PARQUET}.datetimeRebaseModeInWrite": ["LEGACY", "CORRECTED"],
    f"{PARQUET}.int96RebaseModeInWrite": ["LEGACY", "CORRECTED"],
    f"{PARQUET}.compression.codec": ["none", "snappy", "gzip", "lz4", "lz4_raw", "zstd"],
    f"{PARQUET}.writeLegacyFormat": ["true", "false"],
    f"{PARQUET}.outputTimestampType": ["INT96", "TIMESTAMP_MICROS"],
    f"{PARQUET}.enableVectorizedReader": ["true", "false"],
    f"{PARQUET}.enableNestedColumnVectorizedReader": ["true", "false"],
    f"{PARQUET}.columnarReaderBatchSize": ["3", "4096"],
    "parquet.bloom.filter.enabled": ["true", "false"],
    "parquet.block.size": ["262144"],
    "parquet.enable.dictionary": ["false"],
    "spark.sql.files.maxPartitionBytes": ["500000"],
    "spark.sql.codegen.wholeStage": ["true", "false"],
    "spark.sql.codegen.factoryMode": ["NO_CODEGEN", "FALLBACK"],
    "spark.sql.adaptive.enabled": ["true", "false"],
    "spark.sql.autoBroadcastJoinThreshold": ["-1", "10MB"],
    "spark.sql.columnVector.offheap.enabled": ["true", "false"],
    "spark.sql.sources.partitionOverwriteMode": ["dynamic", "static"],
    "spark.databricks.delta.schema.autoMerge.enabled": ["true", "false"],
}


def assign(draw, key, choices):
    return command(f"SET {key} = {draw.choice(choices)}")


def initial_settings(draw):
    for choices, probability in ((LASTING, 0.6), (PASSING, 0.15)):
        yield from (assign(draw, *it) for it in choices.items() if draw.chance(probability))


def change_setting(draw):
    yield assign(draw, *draw.choice(list(PASSING.items())))
