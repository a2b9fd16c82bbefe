//! Every class of error. The jar's classes and docs/errors.md are generated from this list.
//!
//! An entry is a class, its SQLSTATE, delta-spark's exception for it and its parameters, then its
//! cause and its remedy. The `DELTA_` classes follow delta-spark 4.4.1 in all but those two.

use super::class::catalogue;

catalogue! {
    ARITHMETIC_OVERFLOW "22003" Arithmetic [message, alternative, config = Fixed("spark.sql.ansi.enabled")]
        "The next value of an identity column does not fit in a `BIGINT`."
        "Copy the rows to a new table whose identity column has a start and step that leave more room.";
    DELTA_ADDING_COLUMN_WITH_INTERNAL_NAME_FAILED "42000" Runtime [colName]
        "A column has the name of one of the hidden columns that row tracking keeps."
        "Give the column another name.";
    DELTA_ADD_CONSTRAINTS "0A000" Analysis []
        "`SET TBLPROPERTIES` was given a property that starts with `delta.constraints.`."
        "Use `ALTER TABLE … ADD CONSTRAINT`, which also checks the existing rows.";
    DELTA_AGGREGATE_IN_GENERATED_COLUMN "42621" Analysis [sqlExpr]
        "A generated column's expression uses an aggregate function."
        "Compute the column from its own row only, or aggregate in the query that writes it.";
    DELTA_AGGREGATION_NOT_SUPPORTED "42903" Analysis [operation, predicate]
        "A condition of a `MERGE` uses an aggregate function."
        "Aggregate in the source query, and use the resulting column in the condition.";
    DELTA_ALTER_TABLE_CLUSTER_BY_ON_PARTITIONED_TABLE_NOT_ALLOWED "42000" Analysis []
        "Clustering columns were given for a partitioned table, and a table cannot have both."
        "Keep the partitions and use `ZORDER BY`, or copy the rows to a table with only `CLUSTER BY`.";
    DELTA_ALTER_TABLE_SET_CLUSTERING_TABLE_FEATURE_NOT_ALLOWED "42000" Analysis [tableFeature]
        "`SET TBLPROPERTIES` tried to turn on clustering through `delta.feature.clustering`."
        "Use `ALTER TABLE … CLUSTER BY`, which adds the feature.";
    DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE "42613" Analysis [
        identifier, location, config = Fixed("spark.databricks.delta.legacy.allowAmbiguousPathsInCreateTable"),
    ]
        "The table to create is named by one path, and its `LOCATION` is another."
        "Leave out `LOCATION`, or give the table a catalog name.";
    DELTA_CANNOT_DROP_CHECK_CONSTRAINT_FEATURE "0AKDE" Analysis [constraints]
        "`DROP FEATURE checkConstraints` was run on a table that still has `CHECK` constraints."
        "Remove each with `ALTER TABLE … DROP CONSTRAINT`, then drop the feature.";
    DELTA_CANNOT_MODIFY_APPEND_ONLY "42809" UnsupportedOperation [table_name, config = Fixed("delta.appendOnly")]
        "The statement would update, delete or overwrite rows of an append-only table."
        "Append instead, or set the table property `delta.appendOnly` to `false`.";
    DELTA_CANNOT_MODIFY_CATALOG_MANAGED_DEPENDENCIES "42616" IllegalArgument []
        "The statement changes a property that the table's catalog requires."
        "Leave out the property that the message names.";
    DELTA_CANNOT_MODIFY_TABLE_PROPERTY "42939" UnsupportedOperation [prop]
        "The statement sets `delta.columnMapping.maxColumnId`, which Ochre maintains itself."
        "Leave that property out.";
    DELTA_CANNOT_REPLACE_MISSING_TABLE "42P01" ByKind [tableName]
        "`REPLACE TABLE` found no Delta table at the location."
        "Correct the name or path, or use `CREATE OR REPLACE TABLE`.";
    DELTA_CANNOT_RESTORE_TABLE_VERSION "22003" Analysis [version, startVersion, endVersion]
        "`RESTORE` names a version that does not exist yet, or that was cleaned out of the log."
        "Choose a version in the range that the message gives.";
    DELTA_CANNOT_RESTORE_TIMESTAMP_EARLIER "22003" Analysis [requestedTimestamp = Time, earliestTimestamp = Time]
        "`RESTORE` names a time before the oldest version that the log still has."
        "Choose a time no earlier than the one that the message gives, or restore by version.";
    DELTA_CANNOT_RESTORE_TIMESTAMP_GREATER "22003" Analysis [requestedTimestamp = Time, latestTimestamp = Time]
        "`RESTORE` names a time after the table's latest commit."
        "Choose an earlier time or a version from `DESCRIBE HISTORY`, and check the session's time zone.";
    DELTA_CANNOT_SET_LOCATION_ON_PATH_IDENTIFIER "42613" Analysis []
        "`SET LOCATION` was run on a table that is named by its path."
        "Run it on a catalog name. To copy a table to another path, use `DEEP CLONE`.";
    DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION "428FT" ByKind []
        "Every column of the table would be a partition column."
        "Leave at least one column out of `PARTITIONED BY` or `partitionBy`.";
    DELTA_CANNOT_VACUUM_LITE "55000" IllegalState []
        "`VACUUM … LITE` finds unused files in the log, and commits that it needs were cleaned away."
        "Run `VACUUM … FULL`, which lists the table's directory.";
    DELTA_CAST_OVERFLOW_IN_TABLE_WRITE "22003" Arithmetic [
        sourceType, targetType, columnName, storeAssignmentPolicyFlag = Fixed("spark.sql.storeAssignmentPolicy"),
        updateAndMergeCastingFollowsAnsiEnabledFlag = Fixed("spark.databricks.delta.updateAndMergeCastingFollowsAnsiEnabledFlag"),
        ansiEnabledFlag = Fixed("spark.sql.ansi.enabled"),
    ]
        "A value overflows the type of the column that it is written to."
        "Correct the value, use `try_cast` to store null for it, or widen the column's type.";
    DELTA_CDC_NON_CONSTANT_ARGUMENT "42K0H" Analysis [argumentName, pos, functionName, sqlExpr]
        "An argument of `table_changes` or `table_changes_by_path` is not a constant."
        "Compute the value first, and pass it as a literal.";
    DELTA_CDC_READ_NULL_RANGE_BOUNDARY "22004" IllegalArgument []
        "An argument of `table_changes` or `table_changes_by_path` is null."
        "Give each argument a value. To read up to the latest version, leave the end out.";
    DELTA_CDC_START_VERSION_AFTER_LATEST "22003" IllegalArgument [start, latest]
        "A read of the change data feed starts after the table's latest version."
        "Start earlier, or set `spark.databricks.delta.changeDataFeed.timestampOutOfRange.enabled` to `true` to get no rows.";
    DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE "0AKDC" ByKind [
        start, end, readSchema, readVersion, incompatibleVersion,
    ]
        "A version in the change data feed's range has a column that was dropped, renamed or changed incompatibly."
        "Read the changes before and after that schema change in separate queries.";
    DELTA_CLONE_AMBIGUOUS_TARGET "42613" IllegalArgument [externalLocation, targetIdentifier]
        "The clone is named by one path, and its `LOCATION` is another."
        "Leave out `LOCATION`, or give the clone a catalog name.";
    DELTA_CLONE_UNSUPPORTED_SOURCE "0AKDC" Analysis [name, format]
        "The source of `CLONE` is neither Delta nor Parquet, or is a Parquet table with time travel."
        "Leave out the time travel, or copy the rows with `CREATE TABLE … AS SELECT`.";
    DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED "0A000" Analysis [columnsWithDataTypes]
        "A clustering column has a type with no minimum and maximum, such as boolean, binary, array or struct."
        "Cluster by numbers, strings, dates or timestamps, which may be fields of a struct.";
    DELTA_CLUSTERING_COLUMNS_MISMATCH "42P10" Analysis [providedClusteringColumns, existingClusteringColumns]
        "The write's `clusterBy` columns differ from the table's."
        "Leave out `clusterBy`, or first change the table with `ALTER TABLE … CLUSTER BY`.";
    DELTA_CLUSTERING_COLUMN_MISSING_STATS "22000" Analysis [columns, schema]
        "A clustering column has no statistics, or would lose them through this change."
        "List it in `delta.dataSkippingStatsColumns`, or raise `delta.dataSkippingNumIndexedCols`.";
    DELTA_CLUSTERING_REPLACE_TABLE_WITH_PARTITIONED_TABLE "42000" Analysis []
        "A clustered table would be replaced by a partitioned one, or a partitioned one got `CLUSTER BY NONE`."
        "Leave out the clause. To go from clustering to partitions, create a new table.";
    DELTA_CLUSTERING_WITH_PARTITION_PREDICATE "0A000" UnsupportedOperation [predicates]
        "`OPTIMIZE` has a `WHERE` clause, and the table is clustered."
        "Leave out the `WHERE` clause.";
    DELTA_CLUSTERING_WITH_ZORDER_BY "42613" Analysis [zOrderBy]
        "`OPTIMIZE` has `ZORDER BY`, and the table is clustered."
        "Leave out `ZORDER BY`. To order by other columns, use `ALTER TABLE … CLUSTER BY`.";
    DELTA_CLUSTER_BY_INVALID_NUM_COLUMNS "54000" Analysis [numColumnsLimit, actualNumColumns]
        "`CLUSTER BY` lists more than four columns."
        "Keep the four or fewer that queries filter on most.";
    DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_PARTITIONED_COLUMN "0AKDC" IllegalArgument [column]
        "`delta.dataSkippingStatsColumns` lists a partition column."
        "Take it off the list. Filters on a partition column skip files without statistics.";
    DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_TYPE "0AKDC" IllegalArgument [column, type]
        "`delta.dataSkippingStatsColumns` lists an array or a map, which has no statistics."
        "Take that column off the list.";
    DELTA_COLUMN_MISSING_DATA_TYPE "42601" Analysis [colName]
        "A column from `DeltaTable.columnBuilder` was built without a type."
        "Call `dataType` before `build`.";
    DELTA_COLUMN_NOT_FOUND_IN_SCHEMA "42703" Analysis [columnName, tableSchema]
        "The statement or a table property names a column that the table does not have."
        "Check the name against `DESCRIBE`, and put a name that holds a dot in backticks.";
    DELTA_COMPLEX_TYPE_COLUMN_CONTAINS_NULL_TYPE "22005" Analysis [columName, dataType]
        "An array or a map holds the `VOID` type, as an untyped `NULL` or an empty `array()` does."
        "Cast the value to a full type, such as `ARRAY<STRING>`.";
    DELTA_CONCURRENT_APPEND__WITHOUT_HINT
        as "DELTA_CONCURRENT_APPEND.WITHOUT_HINT"
        "2D521" ConcurrentAppend [operation, tableName, version, docLink = Fixed(DOCS)]
        "Another writer added rows that this statement may have needed to read. This statement was not committed."
        "Run it again, and narrow the condition so that writers do not overlap. If it recurs in `DELETE`, `UPDATE` or `MERGE`, raise `spark.ochre.conflicts.maxReruns`.";
    DELTA_CONCURRENT_DELETE_DELETE__WITHOUT_HINT
        as "DELTA_CONCURRENT_DELETE_DELETE.WITHOUT_HINT"
        "2D521" ConcurrentDeleteDelete [operation, tableName, version, docLink = Fixed(DOCS)]
        "Another writer removed a file that this statement also changes. The change was not committed."
        "Run it again. If it recurs, keep writers and `OPTIMIZE` to different partitions or times.";
    DELTA_CONCURRENT_DELETE_READ__WITHOUT_HINT
        as "DELTA_CONCURRENT_DELETE_READ.WITHOUT_HINT"
        "2D521" ConcurrentDeleteRead [operation, tableName, version, docLink = Fixed(DOCS)]
        "Another writer changed or deleted rows in a file that this statement read. This statement was not committed."
        "Run it again, and narrow the condition so that writers do not overlap. If it recurs in `DELETE`, `UPDATE` or `MERGE`, raise `spark.ochre.conflicts.maxReruns`.";
    DELTA_CONCURRENT_TRANSACTION "2D521" ConcurrentTransaction [conflictingCommit = Message, docLink = Fixed(DOCS)]
        "Another writer committed first for the same stream, `txnAppId` or metadata domain, such as clustering. This write was not committed."
        "Give each stream its own `checkpointLocation` and each job its own `txnAppId`, then run it again.";
    DELTA_CONCURRENT_WRITE "2D521" ConcurrentWrite [conflictingCommit = Message, docLink = Fixed(DOCS)]
        "Another writer committed during a whole-table change, so that change was not committed. This concerns `RESTORE`, `CLONE`, `CONVERT TO DELTA` and `DROP FEATURE`."
        "Pause the table's other writers, and run the statement again.";
    DELTA_CONFIGURE_SPARK_SESSION_WITH_EXTENSION_AND_CATALOG "56038" Analysis [
        sparkSessionExtensionName, catalogKey, catalogClassName,
    ]
        "The operation needs Ochre's extension and catalog, and the Spark session lacks one of them."
        "Start the session with `spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension` and `spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog`.";
    DELTA_CONFLICT_SET_COLUMN "42701" Analysis [columnList]
        "`SET` assigns one column twice, or both a struct and one of its fields."
        "Assign each column or field once.";
    DELTA_CONSTRAINT_ALREADY_EXISTS "42710" Analysis [constraintName, oldConstraint]
        "The table already has a constraint of that name."
        "Choose another name, or first remove the old one with `DROP CONSTRAINT`.";
    DELTA_CONSTRAINT_DATA_TYPE_MISMATCH "42K09" Analysis [columnName, columnType, dataType, constraints]
        "Schema evolution would change the type of a column that a `CHECK` constraint uses."
        "Cast the data to the column's type, or drop the constraint and add it again afterwards.";
    DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE "42K09" Analysis [columnName, constraints]
        "`ALTER TABLE` would rename, drop or change the type of a column that a `CHECK` constraint uses."
        "Drop the constraint, change the column, then add the constraint again.";
    DELTA_CONSTRAINT_DOES_NOT_EXIST "42704" Analysis [
        constraintName, tableName, config = Fixed("spark.databricks.delta.constraints.assumesDropIfExists.enabled"),
        confValue = Fixed("true"),
    ]
        "`DROP CONSTRAINT` names a constraint that the table does not have."
        "Look up the name with `SHOW TBLPROPERTIES`, or use `DROP CONSTRAINT IF EXISTS`.";
    DELTA_CONVERT_NON_PARQUET_TABLE "0AKDC" Analysis [sourceName, tableId]
        "The source of `CONVERT TO DELTA` is neither a Parquet table nor a Delta table."
        "Copy its rows with `CREATE TABLE … USING delta AS SELECT`.";
    DELTA_CREATE_EXTERNAL_TABLE_WITHOUT_TXN_LOG "42K03" Analysis [tableName, path, logPath, docLink = Fixed(DOCS)]
        "`CREATE TABLE` without columns points at a location that has files but no Delta log."
        "Correct `LOCATION`, or run `CONVERT TO DELTA` first if the files are Parquet.";
    DELTA_CREATE_TABLE_MISSING_TABLE_NAME_OR_LOCATION "42601" Analysis []
        "A `DeltaTableBuilder` was executed with neither a name nor a location."
        "Call `tableName` or `location` before `execute`.";
    DELTA_CREATE_TABLE_SCHEME_MISMATCH "42KD7" Analysis [
        path, specifiedSchema, existingSchema, schemaDifferences = Message,
    ]
        "`CREATE TABLE` gives other columns than those of the Delta table already at its location."
        "Leave out the columns to register that table as it is, or choose another location.";
    DELTA_CREATE_TABLE_WITH_DIFFERENT_CLUSTERING "42KD7" Analysis [path, specifiedColumns, existingColumns]
        "`CREATE TABLE` gives other clustering than that of the Delta table already at its location."
        "Repeat the table's `CLUSTER BY`, or leave out both it and the column list.";
    DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING "42KD7" Analysis [path, specifiedColumns, existingColumns]
        "`CREATE TABLE` gives other partitioning than that of the Delta table already at its location."
        "Repeat the table's `PARTITIONED BY`, or leave out both it and the column list.";
    DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY "42KD7" Analysis [path, specifiedProperties, existingProperties]
        "`CREATE TABLE` gives other properties than those of the Delta table already at its location."
        "Leave out `TBLPROPERTIES`, and change them afterwards with `ALTER TABLE … SET TBLPROPERTIES`.";
    DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION "42601" Analysis [tableId, tableLocation]
        "The location of a new table or clone already holds files or another table."
        "Choose an empty location. To replace a Delta table that is there, use `CREATE OR REPLACE TABLE`.";
    DELTA_DATA_CHANGE_FALSE "0AKDE" Analysis [op]
        "A write with `dataChange` set to `false` would create the table or change its schema."
        "Leave out the option `dataChange`, which is only for rearranging existing rows.";
    DELTA_DELETION_VECTOR_CARDINALITY_MISMATCH "XXKDS" Checksum []
        "A deletion vector marks a different number of deleted rows than the log says, so one is damaged."
        "Put back the damaged file from a backup, or `RESTORE` a version from before that vector.";
    DELTA_DELETION_VECTOR_CHECKSUM_MISMATCH "XXKDS" Checksum []
        "A deletion vector, which marks a data file's deleted rows, fails its checksum."
        "Put back the named file from a backup, or `RESTORE` a version from before that vector.";
    DELTA_DELETION_VECTOR_SIZE_MISMATCH "XXKDS" Checksum []
        "A deletion vector's size differs from the size in the log, so one is damaged."
        "Put back the damaged file from a backup, or `RESTORE` a version from before that vector.";
    DELTA_DROP_COLUMN_ON_SINGLE_FIELD_SCHEMA "0AKDC" Analysis [schema]
        "`DROP COLUMN` would remove the last column of a table or the last field of a struct."
        "Add another column or field first, or drop the whole struct.";
    DELTA_DUPLICATE_COLUMNS_FOUND__DATA as "DELTA_DUPLICATE_COLUMNS_FOUND.DATA" "42711" ByKind [duplicateCols]
        "The data to write has two columns of one name, ignoring case, as a join often leaves."
        "Rename or drop one of them before the write.";
    DELTA_DUPLICATE_COLUMNS_FOUND__METADATA_UPDATE
        as "DELTA_DUPLICATE_COLUMNS_FOUND.METADATA_UPDATE"
        "42711" ByKind [duplicateCols]
        "The table's new schema would have two columns or fields of one name, ignoring case."
        "Give each a name of its own.";
    DELTA_DUPLICATE_COLUMNS_FOUND__PARTITION_COLUMNS
        as "DELTA_DUPLICATE_COLUMNS_FOUND.PARTITION_COLUMNS"
        "42711" ByKind [duplicateCols]
        "A partition column is listed twice."
        "List each column once in `PARTITIONED BY` or `partitionBy`.";
    DELTA_DUPLICATE_COLUMNS_ON_INSERT "42701" Analysis []
        "The `INSERT` clause of a `MERGE` names a column twice."
        "Name each column once.";
    DELTA_DUPLICATE_DATA_SKIPPING_COLUMNS "42701" IllegalArgument [columns]
        "`delta.dataSkippingStatsColumns` lists a column twice."
        "List each column once.";
    DELTA_DYNAMIC_PARTITION_OVERWRITE_DISABLED "0A000" IllegalArgument []
        "The write asks for a dynamic partition overwrite, which the session has turned off."
        "Set `spark.databricks.delta.dynamicPartitionOverwrite.enabled` to `true`, or use `replaceWhere` in static mode.";
    DELTA_EMPTY_DATA "428GU" Analysis []
        "The data, or a struct in it, has no columns or only columns of the `VOID` type."
        "Select at least one column, and cast a bare `NULL` to a type.";
    DELTA_EMPTY_DIRECTORY "42K03" FileNotFound [directory]
        "`CONVERT TO DELTA` or `CLONE` found no Parquet file to take the schema from."
        "Correct the path. For an empty table, use `CREATE TABLE` with a column list.";
    DELTA_EXCEED_CHAR_VARCHAR_LIMIT "22001" InvariantViolation [value, expr]
        "A string is longer than its `CHAR(n)` or `VARCHAR(n)` column allows. Nothing was committed."
        "Shorten the value, or use `ALTER COLUMN … TYPE` to make the column a longer `VARCHAR` or a `STRING`.";
    DELTA_FAILED_CAST_PARTITION_VALUE "22018" Runtime [value, dataType]
        "A directory name of the Parquet table holds a value that does not fit its partition column's type."
        "Correct the type in `PARTITIONED BY`, or rename the directory.";
    DELTA_FAILED_RECOGNIZE_PREDICATE "42601" Analysis [predicate]
        "The condition of an overwrite, such as `replaceWhere`, is not a valid SQL expression."
        "Correct its syntax, and leave out the word `WHERE`.";
    DELTA_FAILED_SCAN_WITH_HISTORICAL_VERSION "KD002" Analysis [historicalVersion]
        "The statement would change a table that was opened with time travel."
        "Name the table without a version or time. To go back to an old version, use `RESTORE`.";
    DELTA_FAILED_TO_MERGE_FIELDS "22005" Analysis [currentField, updateField]
        "A column's type in the data cannot be merged with its type in the table or in another file."
        "Cast the column to the table's type, or overwrite the whole table with the option `overwriteSchema`.";
    DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT "42000" TableFeature [unsupportedFeatures, supportedFeatures]
        "An existing table would get a `TIMESTAMP_NTZ` column, and lacks the table feature for it."
        "Set the table property `delta.feature.timestampNtz` to `supported`, or use `TIMESTAMP`.";
    DELTA_FEATURE_CAN_ONLY_DROP_CHECKPOINT_PROTECTION_WITH_HISTORY_TRUNCATION "55000" TableFeature []
        "`DROP FEATURE checkpointProtection` was run without `TRUNCATE HISTORY`."
        "Add `TRUNCATE HISTORY`, if you can give up the table's older versions.";
    DELTA_FEATURE_DROP_CHECKPOINT_PROTECTION_WAIT_FOR_RETENTION_PERIOD "22KD0" TableFeature [
        truncateHistoryLogRetentionPeriod,
    ]
        "The versions that `checkpointProtection` guards are too recent to delete. Only an empty commit was made."
        "Run it again after `delta.dropFeatureTruncateHistory.retentionDuration`, 24 hours by default.";
    DELTA_FEATURE_DROP_CONFLICT_REVALIDATION_FAIL "40000" TableFeature [concurrentCommit]
        "Another writer used the feature during `DROP FEATURE`. The feature stays, and so do the steps already committed."
        "Pause the table's other writers, and run the statement again.";
    DELTA_FEATURE_DROP_DEPENDENT_FEATURE "55000" TableFeature [feature, dependentFeatures]
        "Another feature of the table depends on the one to drop."
        "First drop the feature that the message names, if it is one that can be dropped.";
    DELTA_FEATURE_DROP_FEATURE_NOT_PRESENT "55000" TableFeature [feature]
        "`DROP FEATURE` names a feature that the table does not have."
        "Check the table's features with `DESCRIBE DETAIL`. There may be nothing left to do.";
    DELTA_FEATURE_DROP_HISTORICAL_VERSIONS_EXIST "22KD0" TableFeature [
        feature, logRetentionPeriodKey, logRetentionPeriod, truncateHistoryLogRetentionPeriod,
    ]
        "Versions that use the feature are still too recent for `TRUNCATE HISTORY` to delete."
        "Run it again after `delta.dropFeatureTruncateHistory.retentionDuration`, 24 hours by default.";
    DELTA_FEATURE_DROP_HISTORY_TRUNCATION_NOT_ALLOWED "42000" TableFeature []
        "`TRUNCATE HISTORY` was given for a feature that only concerns writers."
        "Run `DROP FEATURE` without `TRUNCATE HISTORY`.";
    DELTA_FEATURE_DROP_NONREMOVABLE_FEATURE "0AKDC" TableFeature [feature]
        "`DROP FEATURE` names a feature that cannot be dropped."
        "Keep the feature, or copy the rows to a new table without it.";
    DELTA_FEATURE_DROP_UNSUPPORTED_CLIENT_FEATURE "0AKDC" TableFeature [feature]
        "`DROP FEATURE` names a feature that Ochre does not know."
        "Check the spelling with `DESCRIBE DETAIL`, or drop it with an engine that supports it.";
    DELTA_FEATURE_DROP_WAIT_FOR_RETENTION_PERIOD "22KD0" TableFeature [
        feature, logRetentionPeriodKey, logRetentionPeriod, truncateHistoryLogRetentionPeriod,
    ]
        "`DROP FEATURE` has committed its first step, but recent versions still use the feature."
        "Run it with `TRUNCATE HISTORY` after `delta.dropFeatureTruncateHistory.retentionDuration`, 24 hours by default.";
    DELTA_FILE_NOT_FOUND "42K03" FileNotFound [path]
        "A file or path that is needed does not exist. `VACUUM` or something outside Ochre may have deleted it."
        "Check the path, or put the file back. `FSCK REPAIR TABLE` drops missing data files from the table, with their rows.";
    DELTA_GENERATED_COLUMNS_DATA_TYPE_MISMATCH "42K09" Analysis [columnName, columnType, dataType, generatedColumns]
        "Schema evolution would change the type of a generated column, or of a column that it uses."
        "Cast the data to the column's present type.";
    DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE "42K09" Analysis [columnName, generatedColumns]
        "`ALTER TABLE` would rename, drop or change the type of a column that a generated column uses."
        "Drop the generated column first, or copy the rows to a new table with the columns that you want.";
    DELTA_GENERATED_COLUMNS_EXPR_TYPE_MISMATCH "42K09" Analysis [columnName, expressionType, columnType]
        "A generated column's expression has another type than the column declares."
        "Wrap the expression in `CAST`, or declare the expression's type.";
    DELTA_ICEBERG_COMPAT_VIOLATION__CHANGE_VERSION_NEED_REWRITE
        as "DELTA_ICEBERG_COMPAT_VIOLATION.CHANGE_VERSION_NEED_REWRITE"
        "KD00E" UnsupportedOperation [version]
        "Some files of the table may lack the ids that Iceberg needs inside arrays and maps."
        "Run `REORG TABLE … APPLY (UPGRADE UNIFORM (…))`, which rewrites them.";
    DELTA_ICEBERG_COMPAT_VIOLATION__COMPAT_VERSION_NOT_SUPPORTED
        as "DELTA_ICEBERG_COMPAT_VIOLATION.COMPAT_VERSION_NOT_SUPPORTED"
        "KD00E" UnsupportedOperation [version, maxVersion]
        "`UPGRADE UNIFORM` names a version that does not exist."
        "Use version 1, 2 or 3.";
    DELTA_ICEBERG_COMPAT_VIOLATION__DELETION_VECTORS_NOT_PURGED
        as "DELTA_ICEBERG_COMPAT_VIOLATION.DELETION_VECTORS_NOT_PURGED"
        "KD00E" UnsupportedOperation [version]
        "A file has a deletion vector, which `icebergCompatV1` and `V2` forbid."
        "Run `REORG TABLE … APPLY (UPGRADE UNIFORM (…))`, or use version 3.";
    DELTA_ICEBERG_COMPAT_VIOLATION__DELETION_VECTORS_SHOULD_BE_DISABLED
        as "DELTA_ICEBERG_COMPAT_VIOLATION.DELETION_VECTORS_SHOULD_BE_DISABLED"
        "KD00E" UnsupportedOperation [version]
        "The table would have deletion vectors together with `icebergCompatV1` or `V2`."
        "Turn deletion vectors off, or use version 3.";
    DELTA_ICEBERG_COMPAT_VIOLATION__REPLACE_TABLE_CHANGE_PARTITION_NAMES
        as "DELTA_ICEBERG_COMPAT_VIOLATION.REPLACE_TABLE_CHANGE_PARTITION_NAMES"
        "KD00E" UnsupportedOperation [version, prevPartitionSpec, newPartitionSpec]
        "The statement replaces a table that has `icebergCompat` by one with other partition columns."
        "Keep the partition columns, or create a new table.";
    DELTA_ICEBERG_COMPAT_VIOLATION__UNSUPPORTED_DATA_TYPE
        as "DELTA_ICEBERG_COMPAT_VIOLATION.UNSUPPORTED_DATA_TYPE"
        "KD00E" UnsupportedOperation [version, dataType, schema]
        "A column has a type or a default that this version of `icebergCompat` does not allow."
        "Change the column, or use a later version.";
    DELTA_ICEBERG_COMPAT_VIOLATION__UNSUPPORTED_TYPE_WIDENING
        as "DELTA_ICEBERG_COMPAT_VIOLATION.UNSUPPORTED_TYPE_WIDENING"
        "KD00E" UnsupportedOperation [version, prevType, newType, fieldPath]
        "A column is widened in a way that Iceberg lacks."
        "Add a new column of the wider type, and copy the values to it.";
    DELTA_ICEBERG_COMPAT_VIOLATION__VERSION_MUTUAL_EXCLUSIVE
        as "DELTA_ICEBERG_COMPAT_VIOLATION.VERSION_MUTUAL_EXCLUSIVE"
        "KD00E" UnsupportedOperation [version]
        "Two versions of `icebergCompat` would be on at once."
        "Run `REORG TABLE … APPLY (UPGRADE UNIFORM (…))` to change the version.";
    DELTA_ICEBERG_COMPAT_VIOLATION__WRONG_REQUIRED_TABLE_PROPERTY
        as "DELTA_ICEBERG_COMPAT_VIOLATION.WRONG_REQUIRED_TABLE_PROPERTY"
        "KD00E" UnsupportedOperation [version, key, requiredValue, actualValue]
        "A property lacks the value that `icebergCompat` needs."
        "Give it the value in the message. Run `REORG TABLE … APPLY (UPGRADE UNIFORM (…))` to upgrade a table.";
    DELTA_IDENTITY_COLUMNS_ALTER_COLUMN_NOT_SUPPORTED "429BQ" Analysis []
        "`ALTER COLUMN` would change the type or the default of an identity column."
        "Leave the column as it is, or copy the rows to a new table.";
    DELTA_IDENTITY_COLUMNS_ALTER_NON_IDENTITY_COLUMN "429BQ" Analysis []
        "`SYNC IDENTITY` names a column that is not an identity column."
        "Name the identity column, which `SHOW CREATE TABLE` shows.";
    DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED "42808" Analysis [colName]
        "The write gives values for a column that is `GENERATED ALWAYS AS IDENTITY`."
        "Leave the column out. To supply values, create it as `GENERATED BY DEFAULT AS IDENTITY`.";
    DELTA_IDENTITY_COLUMNS_ILLEGAL_STEP "42611" Analysis []
        "An identity column has a step of 0."
        "Give `INCREMENT BY` a positive or negative number.";
    DELTA_IDENTITY_COLUMNS_PARTITION_NOT_SUPPORTED "42601" Analysis [colName]
        "An identity column is listed as a partition column."
        "Partition by another column.";
    DELTA_IDENTITY_COLUMNS_REPLACE_COLUMN_NOT_SUPPORTED "429BQ" Analysis []
        "`REPLACE COLUMNS` was run on a table with an identity column."
        "Use `ADD COLUMNS`, `ALTER COLUMN` or `DROP COLUMN` for each change.";
    DELTA_IDENTITY_COLUMNS_UNSUPPORTED_DATA_TYPE "428H2" UnsupportedOperation [dataType]
        "An identity column has a type other than `BIGINT`."
        "Declare it as `BIGINT`.";
    DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED "42808" Analysis [colName]
        "`UPDATE` or `MERGE` assigns to an identity column."
        "Leave it out of `SET`. In place of `UPDATE SET *`, list the other columns.";
    DELTA_ILLEGAL_OPTION "42616" IllegalArgument [input, name, explain]
        "An option, a version number, a compression codec or a retention period has an invalid value."
        "Correct the value that the message names.";
    DELTA_ILLEGAL_USAGE "42601" IllegalArgument [option, operation]
        "A table is being replaced with the option `overwriteSchema` set to `false`."
        "Leave out the option. To keep the schema, use `INSERT OVERWRITE`.";
    DELTA_INCOMPATIBLE_DATAFRAME_OPTIONS "42613" IllegalArgument [firstDeltaOption, secondDeltaOption]
        "The write has both `replaceOn` and `replaceUsing`."
        "Keep one of the two options.";
    DELTA_INSERT_COLUMN_ARITY_MISMATCH "42802" Analysis [tableName, columnName, numColumns, insertColumns]
        "An insert by position gives fewer columns or struct fields than the table has."
        "Give a value for each, or name the columns with a column list or `BY NAME`.";
    DELTA_INVALID_CDC_RANGE "22003" IllegalArgument [start, end]
        "The range of a change data feed read ends before it starts."
        "Give an end that is no earlier than the start, or leave the end out.";
    DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES "42K05" Analysis [invalidColumnNames]
        "A column's name has a space, a tab, a newline or one of `,;{}()=`, and column mapping is off."
        "Rename the column, or set the table property `delta.columnMapping.mode` to `name`.";
    DELTA_INVALID_CONSTRAINT_NAME "42939" Analysis [name]
        "The constraint has the reserved name `__CHAR_VARCHAR_STRING_LENGTH_CHECK__`."
        "Choose another name.";
    DELTA_INVALID_GENERATED_COLUMN_REFERENCES "42621" Analysis []
        "A generated column's expression uses an unknown column or function, or another generated column."
        "Use only built-in functions and the table's columns that are not generated.";
    DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS "42616" IllegalArgument [reason = Message]
        "Only one of `txnAppId` and `txnVersion` is set."
        "Set both options, or both `spark.databricks.delta.write.txnAppId` and `spark.databricks.delta.write.txnVersion`.";
    DELTA_INVALID_INTERVAL "22006" IllegalArgument [interval]
        "A table property that takes a duration, such as `delta.logRetentionDuration`, has an invalid one."
        "Write it like `interval 30 days`, in weeks or smaller units.";
    DELTA_INVALID_INVENTORY_SCHEMA "42000" Analysis [expectedSchema]
        "The inventory of `VACUUM … USING INVENTORY` lacks a column, or has one of the wrong type."
        "Give it the columns and types that the message lists.";
    DELTA_INVALID_ISOLATION_LEVEL "25000" IllegalArgument [isolationLevel]
        "`delta.isolationLevel` was given a value other than `Serializable`, the only one that can be set."
        "Set it to `Serializable`, or leave it out.";
    DELTA_INVALID_PARTITION_COLUMN_TYPE "42996" Analysis [name, dataType]
        "A partition column has a type that cannot partition a table, such as a struct, array or map."
        "Partition by a column of a simple type, such as a date, string or integer.";
    DELTA_INVALID_PROTOCOL_VERSION "KD004" InvalidProtocolVersion [
        tableNameOrPath, readerRequired, writerRequired, deltaVersion = Fixed("4.4.1"),
        supportedReaders = Fixed("0,1,2,3"), supportedWriters = Fixed("0,1,2,3,4,5,7"),
    ]
        "The table needs a reader version above 3 or a writer version above 7."
        "Use an engine that supports that version of the Delta protocol.";
    DELTA_INVALID_SOURCE_OFFSET_FORMAT "XXKDS" IllegalState []
        "An offset in the stream's checkpoint is malformed or out of range."
        "Put the checkpoint back from a backup, or use a new `checkpointLocation` with `startingVersion`.";
    DELTA_INVALID_SOURCE_VERSION "XXKDS" IllegalState [version]
        "An offset in the stream's checkpoint has a format version that Ochre does not know."
        "Resume with the engine that wrote it, or use a new `checkpointLocation` with `startingVersion`.";
    DELTA_MAX_COMMIT_RETRIES_EXCEEDED "40000" IllegalState [
        numAttempts, startVersion, failVersion, numActions, timeSpent,
    ]
        "Other writers took the next version at every attempt to commit. This write was not committed."
        "Run it again with fewer writers at once, or raise `spark.databricks.delta.maxCommitAttempts`.";
    DELTA_MERGE_MISSING_WHEN "42601" ByKind []
        "A `MERGE` has no `WHEN` clause."
        "Add at least one, such as `WHEN MATCHED` or the builder's `whenMatched`.";
    DELTA_MERGE_UNRESOLVED_EXPRESSION "42601" Analysis [sqlExpr, clause, cols]
        "A `MERGE` clause uses a column that does not exist, or that this kind of clause cannot see."
        "Use the columns that the message lists. `NOT MATCHED` sees only the source, and `NOT MATCHED BY SOURCE` only the target.";
    DELTA_METADATA_CHANGED "2D521" MetadataChanged [tableName, conflictingCommit = Message, docLink = Fixed(DOCS)]
        "Another writer changed the schema or properties, or the version that was read is gone. This write was not committed."
        "Make the DataFrame again, and run the statement again or restart the stream.";
    DELTA_METADATA_MISMATCH "42KDG" AnalysisWithSubErrors []
        "The write has columns that the table lacks, or other partition columns than the table."
        "Set the option `mergeSchema` to add columns, or overwrite the whole table with `overwriteSchema`.";
    DELTA_MISSING_CHANGE_DATA "KD002" Analysis [
        startVersion, endVersion, version, key = Fixed("delta.enableChangeDataFeed"),
    ]
        "The range includes a version at which the change data feed was off."
        "Read only versions at which `delta.enableChangeDataFeed` was `true`. Setting it records later changes only.";
    DELTA_MISSING_COMMIT_TIMESTAMP "KD004" IllegalState [featureName, version]
        "The table uses in-commit timestamps, and one of its commits has none."
        "Put the named commit back from a backup if it was altered, and fix the writer that left it so.";
    DELTA_MISSING_DELTA_TABLE "42P01" Analysis [tableName]
        "The name or path is not that of a Delta table."
        "Correct it, or create the table. For Parquet files, run `CONVERT TO DELTA`.";
    DELTA_MISSING_FILES_UNEXPECTED_VERSION "42K03" IllegalState [
        startVersion, earliestVersion, option = Fixed("failOnDataLoss"),
    ]
        "A stream needs a commit that is gone, usually because it fell behind `delta.logRetentionDuration`."
        "Start over with a new `checkpointLocation`, or set `failOnDataLoss` to `false` to skip what is lost.";
    DELTA_MISSING_NOT_NULL_COLUMN_VALUE "23502" InvariantViolation [columnName]
        "The data lacks a `NOT NULL` column that has no default and is not generated."
        "Add the column to the data, or run `ALTER COLUMN … DROP NOT NULL`.";
    DELTA_MISSING_SET_COLUMN "42703" Analysis [columnName, columnList]
        "`UPDATE` or `MERGE` assigns to a column or field that the table does not have."
        "Correct the name, or add the column with `ADD COLUMNS` or `MERGE WITH SCHEMA EVOLUTION`.";
    DELTA_MODE_NOT_SUPPORTED "0AKDC" IllegalArgument [mode, supportedModes]
        "The mode of `GENERATE`, or the value of `delta.columnMapping.mode`, is unknown."
        "Use `symlink_format_manifest` for `GENERATE`, and `none`, `name` or `id` for column mapping.";
    DELTA_MULTIPLE_CDC_BOUNDARY "42614" Analysis [startingOrEnding]
        "A change data feed read has both a version and a timestamp for its start or for its end."
        "Give one of `startingVersion` and `startingTimestamp`, and at most one of `endingVersion` and `endingTimestamp`.";
    DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE "21506" UnsupportedOperation [
        usageReference = Fixed("https://docs.delta.io/latest/delta-update.html#upsert-into-a-table-using-merge"),
    ]
        "Several source rows of a `MERGE` would change the same target row. Nothing was committed."
        "Reduce the source to one row for each key, or tighten the `ON` condition.";
    DELTA_NESTED_NOT_NULL_CONSTRAINT "0AKDC" Analysis [
        nestType, parent, configKey = Fixed("spark.databricks.delta.constraints.allowUnenforcedNotNull.enabled"),
        nestedPrettyJson,
    ]
        "A field inside an array or a map is declared `NOT NULL`."
        "Remove the `NOT NULL`, or set `spark.databricks.delta.constraints.allowUnenforcedNotNull.enabled` to `true` to have it dropped.";
    DELTA_NEW_CHECK_CONSTRAINT_VIOLATION "23512" Analysis [numRows, tableName, checkConstraint]
        "Existing rows break the new `CHECK` constraint, so it was not added."
        "Update or delete the rows for which the condition is false or null, then add it again.";
    DELTA_NON_BOOLEAN_CHECK_CONSTRAINT "42621" Analysis [name, expr]
        "The expression of a `CHECK` constraint is not boolean."
        "Write it as a condition, such as `amount > 0`.";
    DELTA_NON_DETERMINISTIC_EXPRESSION_IN_GENERATED_COLUMN "42621" Analysis [expr]
        "A generated column uses a non-deterministic function, such as `rand()` or `uuid()`."
        "Make it an ordinary column, and compute the value in the query that writes it.";
    DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED "0AKDC" Analysis [operation, expression]
        "A condition of a `MERGE` uses a non-deterministic function, such as `rand()`."
        "Compute the value as a column of the source, and use that column in the condition.";
    DELTA_NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION "42601" ByKind []
        "A `WHEN MATCHED` clause without a condition comes before another of its kind."
        "Give it a condition, or make it the last `WHEN MATCHED` clause.";
    DELTA_NON_LAST_NOT_MATCHED_BY_SOURCE_CLAUSE_OMIT_CONDITION "42601" ByKind []
        "A `WHEN NOT MATCHED BY SOURCE` clause without a condition comes before another of its kind."
        "Give it a condition, or make it the last `WHEN NOT MATCHED BY SOURCE` clause.";
    DELTA_NON_LAST_NOT_MATCHED_CLAUSE_OMIT_CONDITION "42601" ByKind []
        "A `WHEN NOT MATCHED` clause without a condition comes before another of its kind."
        "Give it a condition, or make it the last `WHEN NOT MATCHED` clause.";
    DELTA_NON_PARTITION_COLUMN_REFERENCE "42P10" Analysis [columnName, columnList]
        "The `WHERE` of `OPTIMIZE` or `REORG`, or a `replaceWhere` limited to partitions, uses a data column."
        "Use only partition columns. For `replaceWhere`, you can instead set `spark.databricks.delta.replaceWhere.dataColumns.enabled` to `true`.";
    DELTA_NON_PARTITION_COLUMN_SPECIFIED "42P10" Analysis [columnList, fragment]
        "The path ends in a `column=value` directory whose column does not partition the table."
        "Load the table's root path, and filter with `where`.";
    DELTA_NOT_A_DELTA_TABLE "0AKDD" Analysis [tableName]
        "The table to write or replace is in the catalog with another format."
        "Choose another name, drop that table first, or run `CONVERT TO DELTA` if it is Parquet.";
    DELTA_NOT_NULL_CONSTRAINT_VIOLATED "23502" InvariantViolation [columnName]
        "A row has null in a `NOT NULL` column, or an empty string in such a partition column. Nothing was committed."
        "Fill in or filter out those rows, or run `ALTER COLUMN … DROP NOT NULL`.";
    DELTA_NO_START_FOR_CDC_READ "42601" Analysis []
        "A batch read with `readChangeFeed` has no starting point."
        "Add the option `startingVersion` or `startingTimestamp`.";
    DELTA_ONEOF_IN_TIMETRAVEL "42601" IllegalArgument []
        "A read has both `versionAsOf` and `timestampAsOf`."
        "Keep one of the two options.";
    DELTA_ONLY_OPERATION "0AKDD" Analysis [operation]
        "A command for Delta tables was run on a view or on a table of another format."
        "Name a Delta table. For a Parquet table, run `CONVERT TO DELTA` first.";
    DELTA_OPERATION_NOT_ALLOWED "0AKDC" Analysis [operation]
        "Delta tables do not support the operation, such as adding a `NOT NULL` column or partitioning by an expression."
        "Leave out what the message names. A `CHECK` constraint can forbid nulls, and a generated column can be a partition.";
    DELTA_OPERATION_NOT_ALLOWED_DETAIL "0AKDC" Analysis [operation, tableName]
        "The table's definition asks for buckets, which Delta tables do not have."
        "Replace `CLUSTERED BY … INTO n BUCKETS` or `bucketBy` with `CLUSTER BY` or partitions.";
    DELTA_OPTIMIZE_FULL_NOT_SUPPORTED "42601" UnsupportedOperation []
        "`OPTIMIZE … FULL` was run on a table without clustering columns."
        "Leave out `FULL`, or first run `ALTER TABLE … CLUSTER BY`.";
    DELTA_OVERWRITE_BY_FILTER_INCOMPATIBLE_REPLACE_ON_OR_USING "42613" IllegalArgument []
        "The write has `replaceWhere` together with `replaceOn` or `replaceUsing`."
        "Keep one of these options.";
    DELTA_OVERWRITE_SCHEMA_WITH_DYNAMIC_PARTITION_OVERWRITE "42613" IllegalArgument []
        "The write has `overwriteSchema`, but its dynamic overwrite replaces only some partitions."
        "Leave out `overwriteSchema`, or set `partitionOverwriteMode` to `static` to replace every row.";
    DELTA_PARTITION_COLUMN_NOT_FOUND "42703" Analysis [columnName, schemaMap]
        "A partition column is not in the table's schema."
        "Correct the name in `PARTITIONED BY` or `partitionBy`, or add the column to the data.";
    DELTA_PATH_BASED_ACCESS_TO_CATALOG_MANAGED_TABLE_BLOCKED "KD00G" IllegalState [path]
        "A catalog manages the table, and its path may not have its latest commits."
        "Use the table by its name in that catalog.";
    DELTA_PATH_EXISTS "42K04" Analysis [path]
        "A Delta table is already at the path, and the save mode is the default, `errorifexists`."
        "Use the mode `append`, `overwrite` or `ignore`, or write to another path.";
    DELTA_POST_COMMIT_HOOK_FAILED "2DKD0" ByKind [version, name, message = Message]
        "The statement was committed, but the work that follows, such as updating manifests, failed."
        "Do not run the statement again. If the table has manifests, fix the cause and run `GENERATE symlink_format_manifest`.";
    DELTA_PROTOCOL_CHANGED "2D521" ProtocolChanged [
        additionalInfo = Message, conflictingCommit = Message, docLink = Fixed(DOCS),
    ]
        "Another writer created the table first, or changed its protocol. This write was not committed."
        "Run the statement again. Create a table before starting several writers on it.";
    DELTA_READ_SOURCE_SCHEMA_CONFLICT "42K07" Analysis []
        "`readStream` was given a schema that differs from the table's."
        "Leave out the call to `schema`.";
    DELTA_READ_TABLE_WITHOUT_COLUMNS "428GU" Analysis [tableName]
        "The table was created without columns, and has none yet."
        "Write to it with the option `mergeSchema`, or run `ALTER TABLE … ADD COLUMNS`.";
    DELTA_REGEX_OPT_SYNTAX_ERROR "2201B" IllegalArgument [regExpOption]
        "The stream option `excludeRegex` is not a valid regular expression."
        "Correct the pattern, which follows Java's syntax.";
    DELTA_REPLACE_WHERE_MISMATCH "44000" Analysis [replaceWhere, message = Message]
        "A new row does not meet the overwrite's condition, such as `replaceWhere`. Nothing was committed."
        "Filter the data or widen the condition. To allow such rows, set `spark.databricks.delta.replaceWhere.constraintCheck.enabled` to `false`.";
    DELTA_REPLACE_WHERE_WITH_DYNAMIC_PARTITION_OVERWRITE "42613" IllegalArgument []
        "The option `partitionOverwriteMode` is `dynamic` in a write with `replaceWhere`, `replaceOn` or `replaceUsing`."
        "Keep one of these options.";
    DELTA_REPLACE_WHERE_WITH_FILTER_DATA_CHANGE_UNSET "42613" Analysis [dataFilters]
        "A write with `dataChange` set to `false` has a `replaceWhere` that uses a data column."
        "Use only partition columns in `replaceWhere`, or leave out `dataChange`.";
    DELTA_ROW_ID_ASSIGNMENT_WITHOUT_STATS "22000" IllegalState []
        "Row tracking needs each file's row count, and a file to commit has none. It was not committed."
        "Write the file with statistics, leaving `spark.databricks.delta.stats.collect` at `true`.";
    DELTA_ROW_TRACKING_ILLEGAL_PROPERTY_COMBINATION "55000" IllegalState [property1, property2]
        "`delta.enableRowTracking` and `delta.rowTrackingSuspended` would both be `true`."
        "Set one of them to `false`.";
    DELTA_SCHEMA_CHANGED_WITH_VERSION "KD007" IllegalState [version, readSchema, dataSchema]
        "The schema of a stream's source table changed, and no longer matches the stream's."
        "Make the DataFrame again and restart the stream. If that fails too, use a new `checkpointLocation`.";
    DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS "KD007" Analysis [schemaDiff, legacyFlagMessage]
        "The table's schema or partitioning changed after the DataFrame was made."
        "Make the DataFrame, `DeltaTable` or temporary view again.";
    DELTA_SCHEMA_NOT_PROVIDED "42908" Analysis []
        "The statement replaces a table, and gives neither columns nor a query."
        "Add a column list or `AS SELECT`.";
    DELTA_SCHEMA_NOT_SET "KD008" Analysis []
        "A stream was pointed at the directory of one partition."
        "Stream from the table's root path, and filter on the partition column.";
    DELTA_SET_LOCATION_SCHEMA_MISMATCH "42KD7" Analysis [
        original, destination, config = Fixed("spark.databricks.delta.alterLocation.bypassSchemaCheck"),
    ]
        "The table at the new location of `SET LOCATION` has another schema or partitioning."
        "Check the path. If it is right, set `spark.databricks.delta.alterLocation.bypassSchemaCheck` to `true`.";
    DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_COLUMN "42P10" Analysis [badCols]
        "`SHOW PARTITIONS` names a column that is not a partition column."
        "Name only partition columns, which `DESCRIBE DETAIL` lists.";
    DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_TABLE "42809" Analysis [tableName]
        "`SHOW PARTITIONS` was run on a table that is not partitioned."
        "Use `DESCRIBE DETAIL` to see how the table is laid out.";
    DELTA_SOURCE_IGNORE_DELETE "0A000" UnsupportedOperation [removedFile, version, dataPath]
        "A stream met a commit that deleted rows from its source table."
        "Set the option `ignoreDeletes` to pass over such commits, or `readChangeFeed` to receive deletions.";
    DELTA_SOURCE_TABLE_IGNORE_CHANGES "0A000" UnsupportedOperation [changeInfo, version, dataPath]
        "A stream met a commit that updated, overwrote or deleted rows of its source table."
        "Set the option `skipChangeCommits` to pass over such commits, or `readChangeFeed` to receive the changes.";
    DELTA_STARTING_VERSION_AND_TIMESTAMP_BOTH_SET "42613" IllegalArgument [version, timestamp]
        "A stream has both `startingVersion` and `startingTimestamp`."
        "Keep one of the two options.";
    DELTA_STATE_RECOVER_ERROR "XXKDS" IllegalState [operation, version]
        "The table's log has no protocol or no metadata, so it is damaged."
        "Put back the files of `_delta_log` from a backup. `ochre doctor` reports faults in the log.";
    DELTA_STREAMING_CANNOT_CONTINUE_PROCESSING_POST_SCHEMA_EVOLUTION "KD002" Runtime [
        opType, previousSchemaChangeVersion, currentSchemaChangeVersion, columnChangeDetails, unblockChangeOptions,
        unblockStreamOptions, unblockChangeConfs, unblockStreamConfs, unblockAllConfs,
    ]
        "A column of a stream's source was renamed, dropped or widened, and you have not confirmed the change."
        "Set `allowSourceColumnRename`, `allowSourceColumnDrop` or `allowSourceColumnTypeChange` as the message says, and restart.";
    DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE_USE_SCHEMA_LOG
        as "DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE_USE_SCHEMA_LOG"
        "42KD4" StreamingNonAdditiveSchemaIncompatible [docLink = Fixed(DOCS), readSchema, incompatibleSchema]
        "A column of a stream's source was renamed, dropped or widened, and the stream does not track schemas."
        "Set the option `schemaTrackingLocation` to a directory inside the checkpoint, and restart.";
    DELTA_STREAMING_METADATA_EVOLUTION "22000" Runtime [schema, config, protocol]
        "The stream recorded a change of its source's schema in `schemaTrackingLocation`, and stopped on purpose."
        "Make the DataFrame again, and restart the stream on the same checkpoint.";
    DELTA_STREAMING_SCHEMA_LOCATION_NOT_UNDER_CHECKPOINT "22000" Analysis [schemaTrackingLocation, checkpointLocation]
        "`schemaTrackingLocation` is outside the stream's checkpoint."
        "Choose a directory inside `checkpointLocation`.";
    DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS "42711" IllegalState [columnList]
        "The change data feed is being turned on, and a column is named `_change_type`, `_commit_version` or `_commit_timestamp`."
        "Rename or drop that column before you set `delta.enableChangeDataFeed`.";
    DELTA_TABLE_ALREADY_EXISTS "42P07" Analysis [tableName]
        "The target of `CLONE` is already a table in the catalog."
        "Choose another name, or use `CREATE OR REPLACE TABLE` or `IF NOT EXISTS`.";
    DELTA_TABLE_FOR_PATH_UNSUPPORTED_HADOOP_CONF "0AKDC" IllegalArgument [allowedPrefixes, unsupportedOptions]
        "`DeltaTable.forPath` was given an option that is not a Hadoop file system setting."
        "Pass only keys that start with `fs.` or `dfs.`, without the prefix `spark.hadoop.`.";
    DELTA_TABLE_FOUND_IN_EXECUTOR "XXKDS" IllegalState []
        "A `DeltaTable` was used inside a task, such as in a user-defined function or `foreach`."
        "Use it on the driver only. In a stream, use `foreachBatch`.";
    DELTA_TABLE_LOCATION_MISMATCH "42613" Analysis [tableName, existingTableLocation, tableLocation]
        "The table is in the catalog at another location than the one given."
        "Leave out `LOCATION` or the option `path`, or choose another table name.";
    DELTA_TABLE_NOT_FOUND "42P01" Analysis [tableName]
        "The directory holds no Delta table, or the table was deleted and created again while in use."
        "Check the path. If the table was created again, make the DataFrame or `DeltaTable` again.";
    DELTA_TABLE_ONLY_OPERATION "0AKDD" Analysis [tableName, operation]
        "An operation for Delta tables, such as `table_changes`, was given another format or a path with no table."
        "Correct the name or path. For a Parquet table, run `CONVERT TO DELTA` first.";
    DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION "42816" TimestampEarlierThanCommitRetention [
        userTimestamp = Time, commitTs = Time, timestampString = Time,
    ]
        "The timestamp is before the oldest version that the log still has."
        "Use a time no earlier than the message gives. `delta.logRetentionDuration` sets how much is kept.";
    DELTA_TIMESTAMP_GREATER_THAN_COMMIT "42816" TemporallyUnstableInput [
        providedTimestamp = Time, lastCommitTimestamp = Time, maximumTimestamp = Time,
    ]
        "The timestamp is after the table's latest commit."
        "Use a time no later than the message gives, or leave it out to read the latest version.";
    DELTA_TIMESTAMP_INVALID "42816" Analysis [expr]
        "The text given as a time cannot be read as a timestamp."
        "Write it as `yyyy-MM-dd` or `yyyy-MM-dd HH:mm:ss`.";
    DELTA_TRUNCATED_TRANSACTION_LOG "42K03" FileNotFound [
        path, version, logRetentionKey, logRetention, checkpointRetentionKey, checkpointRetention,
    ]
        "The log's first commits are gone, and no usable checkpoint stands in for them."
        "Read a later version. If the latest fails too, put back the files of `_delta_log` from a backup.";
    DELTA_TRUNCATE_TABLE_PARTITION_NOT_SUPPORTED "0AKDC" Analysis []
        "`TRUNCATE TABLE` has a `PARTITION` clause."
        "Use `DELETE FROM … WHERE` with a condition on the partition columns.";
    DELTA_UNEXPECTED_NUM_PARTITION_COLUMNS_FROM_FILE_NAME "KD009" Analysis [
        expectedColsSize, expectedCols, parsedColsSize, parsedCols, path,
    ]
        "A Parquet file to convert or clone has more or fewer partition directories than expected."
        "List every partition column in `PARTITIONED BY`, and move stray files out of the directory.";
    DELTA_UNEXPECTED_PARTITION_COLUMN_FROM_FILE_NAME "KD009" Analysis [expectedCol, parsedCol, path]
        "The directories of a Parquet file to convert or clone name other partition columns than expected."
        "Make the names in `PARTITIONED BY` match the `column=value` directories.";
    DELTA_UNEXPECTED_PARTITION_SCHEMA_FROM_USER "KD009" Analysis [catalogPartitionSchema, userPartitionSchema]
        "The `PARTITIONED BY` of `CONVERT TO DELTA` differs from the table's partitioning in the catalog."
        "Leave out `PARTITIONED BY`, so that the catalog's is used.";
    DELTA_UNIVERSAL_FORMAT_CONVERSION_FAILED "KD00E" Runtime [version, format, message]
        "The Iceberg metadata that a catalog needs with each commit could not be made."
        "Mend the cause that the message gives, and run the statement again. Nothing was committed.";
    DELTA_UNIVERSAL_FORMAT_VIOLATION "KD00E" UnsupportedOperation [format, violation = Message]
        "Iceberg metadata was asked of a table that it cannot describe."
        "Run `REORG TABLE … APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = 2))`.";
    DELTA_UNKNOWN_CONFIGURATION "F0000" Analysis [
        config, disableCheckConfig = Fixed("spark.databricks.delta.allowArbitraryProperties.enabled"),
    ]
        "A table property starts with `delta.`, and Ochre does not know it."
        "Correct its name, or set `spark.databricks.delta.allowArbitraryProperties.enabled` to `true` to store it anyway.";
    DELTA_UNRECOGNIZED_INVARIANT "56038" ByKind []
        "A column's `delta.invariants` metadata holds a rule that Ochre cannot read, and so cannot enforce."
        "Write with the engine that made the rule, or copy the rows to a new table with a `CHECK` constraint.";
    DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP "0AKDC" Analysis [fieldPath, oldField, newField]
        "`ALTER COLUMN` asks for a change that is not allowed, such as another type or `SET NOT NULL`."
        "To widen a type, set `delta.enableTypeWidening` to `true`. For other types, rewrite the table with `overwriteSchema`, and to forbid nulls add a `CHECK` constraint.";
    DELTA_UNSUPPORTED_ALTER_TABLE_REPLACE_COL_OP "0AKDC" Analysis [details = Message, oldSchema, newSchema]
        "`REPLACE COLUMNS` would drop a column or change a type in a way that the table does not allow."
        "Follow the message's reason. Dropping needs `delta.columnMapping.mode`, and widening needs `delta.enableTypeWidening`.";
    DELTA_UNSUPPORTED_CATALOG_MANAGED_TABLE_CREATION "0AKDC" UnsupportedOperation []
        "The feature `catalogManaged` was asked of a table that no catalog manages."
        "Create a table in Unity Catalog with no `LOCATION`, and copy the rows to it.";
    DELTA_UNSUPPORTED_CATALOG_MANAGED_TABLE_OPERATION "0AKDC" UnsupportedOperation [operation]
        "The table's catalog does not allow this upkeep, such as `OPTIMIZE` or `VACUUM`."
        "Leave the upkeep to the catalog, or have its administrator allow it.";
    DELTA_UNSUPPORTED_CLONE_REPLACE_SAME_TABLE "0AKDC" IllegalArgument [tableName]
        "The source and the target of `CLONE` are at the same location."
        "Use `RESTORE` to go back to an old version, or `CONVERT TO DELTA` to convert Parquet in place.";
    DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE "0AKDC" ColumnMappingUnsupported [oldMode, newMode]
        "`delta.columnMapping.mode` cannot make this change on an existing table, such as from `name` to `id`."
        "Use `name` to turn column mapping on. For `id`, create a new table.";
    DELTA_UNSUPPORTED_COMMENT_MAP_ARRAY "0AKDC" Analysis [fieldPath]
        "A comment was set on an array's element, or on a map's key or value."
        "Put the comment on the array or map column itself.";
    DELTA_UNSUPPORTED_DATA_TYPES "0AKDC" Analysis [
        dataTypeList, config = Fixed("spark.databricks.delta.schema.typeCheck.enabled"),
    ]
        "A column has a type or a string collation that Ochre cannot write."
        "Cast it to a supported type, such as a `STRING` without a collation.";
    DELTA_UNSUPPORTED_DROP_CLUSTERING_COLUMN "0AKDC" Analysis [columnList]
        "`DROP COLUMN` names a clustering column, or a struct that holds one."
        "First run `ALTER TABLE … CLUSTER BY` with other columns or `NONE`.";
    DELTA_UNSUPPORTED_DROP_COLUMN "0AKDC" Analysis [advice = Message]
        "`DROP COLUMN` needs column mapping, which the table does not have."
        "Set the table property `delta.columnMapping.mode` to `name` first.";
    DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN "0AKDC" Analysis [columnList]
        "`DROP COLUMN` names a partition column."
        "Rewrite the table without it, by an overwrite with `overwriteSchema` and a new `partitionBy`.";
    DELTA_UNSUPPORTED_EXPRESSION "0A000" Analysis [expType, causedBy, supportedTypes]
        "The start or end of `table_changes` or `table_changes_by_path` is neither a version nor a time."
        "Pass an integer for a version, or a string or timestamp for a time.";
    DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT "42621" Analysis [expression]
        "A `CHECK` constraint is non-deterministic, or has an aggregate, subquery or user-defined function."
        "Use only the row's columns and deterministic built-in functions.";
    DELTA_UNSUPPORTED_EXPRESSION_GENERATED_COLUMN "42621" Analysis [expression]
        "A generated column uses the current time or the like, a subquery or a user-defined function."
        "Use only the row's columns and built-in functions. For the current time, use a `DEFAULT`.";
    DELTA_UNSUPPORTED_FEATURES_FOR_READ "56038" UnsupportedTableFeature [
        tableNameOrPath, deltaVersion = Fixed("4.4.1"), unsupported,
    ]
        "The table has a feature that Ochre cannot read, such as `geospatial`."
        "Read it with an engine that supports the feature, or drop the feature with that engine.";
    DELTA_UNSUPPORTED_FEATURES_FOR_WRITE "56038" UnsupportedTableFeature [
        tableNameOrPath, deltaVersion = Fixed("4.4.1"), unsupported,
    ]
        "The table has a feature that Ochre cannot write, or asks for Hudi metadata."
        "Write it with an engine that supports the feature, or copy the rows to a table without it.";
    DELTA_UNSUPPORTED_FEATURES_IN_CONFIG "56038" TableFeature [configs]
        "A `delta.feature.NAME` property names a feature that Ochre does not know or cannot write."
        "Correct the feature's name, or leave the property out.";
    DELTA_UNSUPPORTED_FEATURE_STATUS "0AKDE" TableFeature [feature, status]
        "A `delta.feature.NAME` property has a value other than `supported` or `enabled`."
        "Set it to `supported`. To remove a feature, use `ALTER TABLE … DROP FEATURE`.";
    DELTA_UNSUPPORTED_GENERATE_WITH_DELETION_VECTORS "0A000" CommandUnsupportedWithDeletionVectors []
        "Some files have deletion vectors, so readers of a manifest would see deleted rows."
        "Run `REORG TABLE … APPLY (PURGE)`, then `GENERATE` again.";
    DELTA_UNSUPPORTED_MANIFEST_GENERATION_WITH_COLUMN_MAPPING "0AKDC" ColumnMappingUnsupported []
        "The table has column mapping, so readers of a manifest would not find its columns."
        "Do without manifests, or set `delta.columnMapping.mode` to `none`, which rewrites every file.";
    DELTA_UNSUPPORTED_NESTED_FIELD_IN_OPERATION "0AKDC" Analysis [operation, fieldName]
        "The `INSERT` clause of a `MERGE` names a field inside a struct."
        "Insert the whole struct, built with `named_struct`.";
    DELTA_UNSUPPORTED_NESTED_FIELD_IN_UPDATE "0A000" Analysis [optionalPrefixMessage]
        "`UPDATE` sets something other than a column or a struct's field, such as an array's element."
        "Set the whole column to a new value, built with a function such as `transform`.";
    DELTA_UNSUPPORTED_NON_EMPTY_CLONE "0AKDC" IllegalState []
        "`SHALLOW CLONE` would replace a table that still has data files."
        "Run `TRUNCATE TABLE` on the target first, or use `DEEP CLONE`.";
    DELTA_UNSUPPORTED_OUTPUT_MODE "0AKDC" Analysis [dataSource, mode]
        "A stream writes to a Delta table in the output mode `update`."
        "Use `append` or `complete`, or run a `MERGE` in `foreachBatch`.";
    DELTA_UNSUPPORTED_RENAME_COLUMN "0AKDC" Analysis [advice = Message]
        "`RENAME COLUMN` needs column mapping, which the table does not have."
        "Set the table property `delta.columnMapping.mode` to `name` first.";
    DELTA_UNSUPPORTED_SOURCE "0AKDD" Analysis [operation, plan]
        "The target is a permanent view, or a `MERGE` would evolve the schema through a view that renames columns."
        "Run the statement on the table itself.";
    DELTA_UNSUPPORTED_SUBQUERY "0AKDC" Analysis [operation, cond]
        "A condition of a `MERGE` has a subquery."
        "Move the subquery into the source query.";
    DELTA_UNSUPPORTED_SUBQUERY_IN_PARTITION_PREDICATES "0AKDC" Analysis []
        "The `WHERE` of `OPTIMIZE` or `REORG` has a subquery."
        "Run the subquery first, and put its values in the condition as literals.";
    DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION "0AKDC" Analysis [deletedFileRetention]
        "The version was superseded more than `delta.deletedFileRetentionDuration` ago, so its files may be gone."
        "Use a later version. If the files are still there, set `spark.databricks.delta.vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration` to `false`.";
    DELTA_UNSUPPORTED_TIME_TRAVEL_MULTIPLE_FORMATS "42613" Analysis []
        "Time travel is given twice, such as by `@v3` in the path and by `versionAsOf`."
        "Give the version or time once.";
    DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS "0AKDC" Analysis []
        "Time travel was used in a stream or in a read of the change data feed."
        "Use the option `startingVersion` or `startingTimestamp` instead.";
    DELTA_UNSUPPORTED_TYPE_CHANGE_IN_SCHEMA "0AKDC" IllegalState [fieldName, fromType, toType]
        "The schema records a change of a column's type that Ochre does not know as a widening."
        "Use the engine that made the change to read the table, or to copy its rows to a new one.";
    DELTA_UNSUPPORTED_VACUUM_SPECIFIC_PARTITION "0AKDC" Analysis [baseDeltaPath]
        "`VACUUM` was given a directory inside a table, such as a partition."
        "Give it the table's name or root path.";
    DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION "42846" Analysis [fromCatalog, toCatalog]
        "`UPDATE` or `MERGE` assigns a struct whose fields differ from the column's."
        "Give the struct the column's fields, set single fields, or use `MERGE WITH SCHEMA EVOLUTION`.";
    DELTA_VACUUM_RETENTION_PERIOD_NEGATIVE "22003" IllegalArgument []
        "The retention given to `VACUUM` is negative or not a number."
        "Give zero or more hours, or leave it out to use `delta.deletedFileRetentionDuration`.";
    DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT "22003" IllegalArgument [configuredRetentionHours]
        "`RETAIN` is shorter than `delta.deletedFileRetentionDuration`, so `VACUUM` could delete files in use."
        "Retain longer. If no write or query is running, you can set `spark.databricks.delta.retentionDurationCheck.enabled` to `false`.";
    DELTA_VERSIONS_NOT_CONTIGUOUS "KD00C" IllegalState [versionList, startVersion, endVersion, versionToLoad]
        "A commit is missing from the middle of the table's log."
        "Put back the file that the message names from a backup or the store's version history.";
    DELTA_VERSION_NOT_FOUND "22003" VersionNotFound [userVersion, earliest, latest]
        "The version does not exist yet, or was cleaned out of the log."
        "Choose a version in the range that the message gives.";
    DELTA_VIOLATE_CONSTRAINT_WITH_VALUES "23001" InvariantViolation [constraintName, expression, values]
        "A row breaks a `CHECK` constraint, or disagrees with a generated column's expression. Nothing was committed."
        "Correct or filter out the row, or drop the constraint. Leave a generated column out to have it computed.";
    DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED__PERSISTENT_DELETION_VECTORS_WITH_INCREMENTAL_MANIFEST_GENERATION
        as "DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED.PERSISTENT_DELETION_VECTORS_WITH_INCREMENTAL_MANIFEST_GENERATION"
        "0A000" TablePropertyValidationFailed [table]
        "The table would have both deletion vectors and manifests, whose readers would see deleted rows."
        "Set `delta.enableDeletionVectors` or `delta.compatibility.symlinkFormatManifest.enabled` to `false`.";
    DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST "42703" IllegalArgument [columnName]
        "`ZORDER BY` names a column that the table does not have."
        "Check the name against `DESCRIBE`.";
    DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS "KD00D" Analysis [
        cols, zorderColStatKey = Fixed("spark.databricks.delta.optimize.zorder.checkStatsCollection.enabled"),
    ]
        "A `ZORDER BY` column has no statistics, or has a complex type such as a struct, array or map."
        "Choose a column of a simple type, and list it in `delta.dataSkippingStatsColumns`.";
    DELTA_ZORDERING_ON_PARTITION_COLUMN "42P10" IllegalArgument [colName]
        "`ZORDER BY` names a partition column."
        "Leave it out. To optimize only some partitions, use `WHERE`.";
    DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE "55019" IllegalState [newTableId, oldTableId]
        "The stream's source is not the table that it has read so far. It may have been dropped and created again."
        "Point the stream at the original table, or start it with a new `checkpointLocation`.";
    INCORRECT_NUMBER_OF_ARGUMENTS "42605" Analysis [failure, functionName, minArgs, maxArgs]
        "`table_changes` or `table_changes_by_path` has fewer than two arguments, or more than three."
        "Pass the table, the start and, if you need one, the end.";
    OCHRE_CATALOG_FAILURE "58030" ByKind []
        "Unity Catalog could not be reached, or refused a request."
        "Check the catalog's `uri`, its token and your privileges. The message has the server's answer.";
    OCHRE_COMMIT_OUTCOME_UNKNOWN "40003" ByKind []
        "The store gave no clear answer to a commit, so the statement may or may not have been committed."
        "Look for the message's `txnId` in the commit file that it names. Run the statement again only if it is not there.";
    OCHRE_COMMIT_OVERWRITTEN "XXKDS" ByKind []
        "A writer without conditional puts, such as delta-spark on S3, replaced a commit, whose changes are lost."
        "Stop that writer and redo the lost change. Until `VACUUM` runs, `ochre doctor` lists the files with the lost rows.";
    OCHRE_CONFLICTING_JAR "F0000" ByKind []
        "Both Ochre and delta-spark are on the class path."
        "Remove delta-spark from `--packages`, `--jars` and Spark's `jars` directory, and restart.";
    OCHRE_CORRUPT_FILE "XX001" ByKind []
        "A file of the table is cut short, is malformed or disagrees with its checksum."
        "Put back the file that the message names from a backup. `ochre doctor` reports faults in the log.";
    OCHRE_ENGINE_FAILURE "38000" ByKind []
        "A step that the core handed to its engine failed. Spark shows the original error instead."
        "Look at the cause of the error.";
    OCHRE_INTERNAL_ERROR "XX000" ByKind []
        "Ochre's native code hit a bug of its own."
        "Report it with the message and the log. Check `DESCRIBE HISTORY` before you repeat a write.";
    OCHRE_INTERRUPTED "HY008" ByKind []
        "The call was interrupted, as when a job is cancelled or a stream is stopped."
        "Run it again if it is still needed. For a write, first check `DESCRIBE HISTORY`.";
    OCHRE_INVALID_DATA "22000" ByKind []
        "The values of a column, in a data file or in rows to write, do not fit the table's schema."
        "Cast new rows to the table's types. If a stored file is at fault, put back the original.";
    OCHRE_INVALID_DEFAULT "42623" ByKind []
        "A `VARIANT` column has a default other than `NULL`."
        "Leave out the default, and give the value in each write.";
    OCHRE_INVALID_FILE "22000" ByKind []
        "A file to add through the C API does not fit the table or is in it already, or one to remove is not in it."
        "Correct the path, schema, partition values or statistics as the message says, and commit again.";
    OCHRE_INVALID_PARTITION_VALUE "22018" ByKind []
        "A value of a partition column is not valid UTF-8, or is a date out of range."
        "Correct or filter out those rows. Encode binary values as text, such as with `hex`.";
    OCHRE_INVALID_PATH "42616" ByKind []
        "A read or write has no path, an empty path or several paths."
        "Give the table's root as the only path. To read several partitions, filter on them.";
    OCHRE_INVALID_PREDICATE "42601" ByKind []
        "A predicate such as that of `ochre files --where` cannot be understood."
        "Compare columns with constants, and join the comparisons with `AND`, `OR` and `NOT`.";
    OCHRE_INVALID_REQUEST "22023" ByKind []
        "Ochre's core got a call that is not valid, such as one with a null argument or a closed handle."
        "If you use the C API, correct the call as the message says. From Spark, report it as a bug.";
    OCHRE_INVALID_SETTING "22022" ByKind []
        "A setting is misspelt or has an invalid value, or the `ochre` command cannot read its settings file."
        "Correct the setting or the file that the message names.";
    OCHRE_INVALID_TABLE_PROPERTY "22023" ByKind []
        "A table property has an invalid value, or the log's retention would be shorter than that of deleted files."
        "Correct the value. Keep `delta.logRetentionDuration` at least as long as `delta.deletedFileRetentionDuration`.";
    OCHRE_JVM_FAILURE "XX000" ByKind []
        "A call from Ochre's native code into the JVM failed, as it can when the JVM is out of memory."
        "Look for the cause in the driver's or executor's log. Check `DESCRIBE HISTORY` before you repeat a write.";
    OCHRE_LIMIT_EXCEEDED "54000" ByKind []
        "The work passed a limit on native memory, threads, nesting depth, or the size of a file or row."
        "For memory, raise `spark.ochre.native.maxBytes` or lower `spark.ochre.cache.maxBytes`. Otherwise reduce what the message names.";
    OCHRE_NATIVE_LIBRARY "F0000" ByKind []
        "Ochre's native library cannot be unpacked or loaded, or the jar has none for this platform."
        "Set `spark.ochre.native.directory` to a writable directory not mounted `noexec`, or `spark.ochre.native.library` to an installed library.";
    OCHRE_NO_NATIVE_ROUTE "0A000" ByKind []
        "Ochre's own cloud client is required, and it has no credentials, or the store or one of its settings needs Hadoop's client."
        "Change the setting that the message names, or use Spark with `spark.ochre.storage.route` set to `auto`.";
    OCHRE_RESTORE_MISSING_FILES "42K03" ByKind []
        "Files of the version to restore are gone, usually through `VACUUM`. Nothing was committed."
        "Restore a later version, or set `spark.sql.files.ignoreMissingFiles` to `true` to accept the loss of their rows.";
    OCHRE_ROW_COUNT_MISMATCH "XXKDS" ByKind []
        "A rewrite, as in `OPTIMIZE` or `MERGE`, produced the wrong number of rows, so it was not committed."
        "Check the table with `ochre doctor`. If its files are sound, report this as a bug.";
    OCHRE_SCHEMA_LOG_CONFLICT "2D521" ByKind []
        "Another stream wrote to the same `schemaTrackingLocation` at the same time."
        "Stop any second copy of the stream. Give two sources on one table each a `streamingSourceTrackingId`.";
    OCHRE_SOURCE_LOST "58030" ByKind []
        "Executors that held a statement's source were lost in each of its attempts, and computing the source again gave other rows or another order. Nothing was committed."
        "Run the statement again, or raise `spark.databricks.delta.merge.materializeSource.maxAttempts`.";
    OCHRE_STORAGE_FAILURE "58030" ByKind []
        "A request to the file system or object store failed, such as for permissions, the network or a full disk."
        "Fix the cause that the message gives, and run the statement again.";
    OCHRE_UNSAFE_COMMIT "0A000" ByKind []
        "The store cannot create a file atomically, or `spark.delta.logStore.*` names a class that is not on the class path. Nothing was committed."
        "Use a store with conditional puts, or add the log store's jars. If a file system's rename is atomic and never overwrites, list it in `spark.ochre.storage.atomicRenameSchemes`.";
    OCHRE_UNSUPPORTED "0A000" ByKind []
        "The operation needs something that Ochre lacks, or that it can only do inside Spark."
        "If the message says that only Spark can do it, run it there. Otherwise avoid what the message names.";
    OCHRE_UNSUPPORTED_SETTING "0A000" ByKind []
        "A `spark.databricks.delta.*` setting asks for behaviour that Ochre does not have."
        "Unset the setting that the message names.";
    OCHRE_WRONG_SPARK_VERSION "F0000" ByKind []
        "The Ochre jar was built for another version of Spark or Scala."
        "Use the coordinate that the message names, such as `dev.ochre:ochre-spark_3.5_2.12`.";
    PATH_NOT_FOUND "42K03" ByKind [path]
        "Nothing exists at the table's path."
        "Check the path with its scheme and bucket, or create the table first.";
    RESERVED_CDC_COLUMNS_ON_WRITE "42939" IllegalState [columnList, config = Fixed("delta.enableChangeDataFeed")]
        "A table with the change data feed would get a column `_change_type`, `_commit_version` or `_commit_timestamp`."
        "Drop or rename those columns in the data, or set `delta.enableChangeDataFeed` to `false`.";
    UNRESOLVED_INSERT_REPLACE_USING_COLUMN "42703" Analysis [colName, relationType, suggestion]
        "A column of `replaceUsing` is missing from the table or from the new data."
        "List only columns that both have.";
    WRITE_ANCIENT_DATETIME "42K0B" ByKind []
        "A date is before 1582-10-15 or a timestamp before 1900, and the session's rebase mode is `EXCEPTION`."
        "Set `spark.sql.parquet.datetimeRebaseModeInWrite` and `int96RebaseModeInWrite` to `CORRECTED` or `LEGACY`.";
    WRONG_COLUMN_DEFAULTS_FOR_DELTA_ALTER_TABLE_ADD_COLUMN_NOT_SUPPORTED "0AKDC" Analysis []
        "A column is being added to an existing table with a `DEFAULT`."
        "Add it without one, then run `ALTER COLUMN … SET DEFAULT`. Existing rows keep null.";
    WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED "0AKDE" Analysis [commandType]
        "A column has a `DEFAULT`, in a table without that feature or in a Parquet table being converted."
        "Set `delta.feature.allowColumnDefaults` to `supported`. Copy a Parquet table with `CREATE TABLE … AS SELECT`.";
}

const DOCS: &str = "https://docs.delta.io/latest/index.html";
