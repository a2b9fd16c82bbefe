//! Every class of error. The jar's classes and docs/errors.md are generated from this list.
//!
//! An entry is a class, its SQLSTATE, delta-spark's exception for it and its parameters, then its
//! cause and its remedy. The `DELTA_` classes follow delta-spark 4.4.1 in all but those two.

use super::class::catalogue;

catalogue! {
    ARITHMETIC_OVERFLOW "22003" Arithmetic [message, alternative, config = Fixed("spark.sql.ansi.enabled")]
        ""
        "";
    DELTA_ADDING_COLUMN_WITH_INTERNAL_NAME_FAILED "42000" Runtime [colName]
        ""
        "";
    DELTA_ADD_CONSTRAINTS "0A000" Analysis []
        ""
        "";
    DELTA_AGGREGATE_IN_GENERATED_COLUMN "42621" Analysis [sqlExpr]
        ""
        "";
    DELTA_AGGREGATION_NOT_SUPPORTED "42903" Analysis [operation, predicate]
        ""
        "";
    DELTA_ALTER_TABLE_CLUSTER_BY_ON_PARTITIONED_TABLE_NOT_ALLOWED "42000" Analysis []
        ""
        "";
    DELTA_ALTER_TABLE_SET_CLUSTERING_TABLE_FEATURE_NOT_ALLOWED "42000" Analysis [tableFeature]
        ""
        "";
    DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE "42613" Analysis [
        identifier, location, config = Fixed("spark.databricks.delta.legacy.allowAmbiguousPathsInCreateTable"),
    ]
        ""
        "";
    DELTA_CANNOT_DROP_CHECK_CONSTRAINT_FEATURE "0AKDE" Analysis [constraints]
        ""
        "";
    DELTA_CANNOT_MODIFY_APPEND_ONLY "42809" UnsupportedOperation [table_name, config = Fixed("delta.appendOnly")]
        ""
        "";
    DELTA_CANNOT_MODIFY_TABLE_PROPERTY "42939" UnsupportedOperation [prop]
        ""
        "";
    DELTA_CANNOT_REPLACE_MISSING_TABLE "42P01" ByKind [tableName]
        ""
        "";
    DELTA_CANNOT_RESTORE_TABLE_VERSION "22003" Analysis [version, startVersion, endVersion]
        ""
        "";
    DELTA_CANNOT_RESTORE_TIMESTAMP_EARLIER "22003" Analysis [requestedTimestamp = Time, earliestTimestamp = Time]
        ""
        "";
    DELTA_CANNOT_RESTORE_TIMESTAMP_GREATER "22003" Analysis [requestedTimestamp = Time, latestTimestamp = Time]
        ""
        "";
    DELTA_CANNOT_SET_LOCATION_ON_PATH_IDENTIFIER "42613" Analysis []
        ""
        "";
    DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION "428FT" ByKind []
        ""
        "";
    DELTA_CANNOT_VACUUM_LITE "55000" IllegalState []
        ""
        "";
    DELTA_CAST_OVERFLOW_IN_TABLE_WRITE "22003" Arithmetic [
        sourceType, targetType, columnName, storeAssignmentPolicyFlag = Fixed("spark.sql.storeAssignmentPolicy"),
        updateAndMergeCastingFollowsAnsiEnabledFlag = Fixed("spark.databricks.delta.updateAndMergeCastingFollowsAnsiEnabledFlag"),
        ansiEnabledFlag = Fixed("spark.sql.ansi.enabled"),
    ]
        ""
        "";
    DELTA_CDC_NON_CONSTANT_ARGUMENT "42K0H" Analysis [argumentName, pos, functionName, sqlExpr]
        ""
        "";
    DELTA_CDC_READ_NULL_RANGE_BOUNDARY "22004" IllegalArgument []
        ""
        "";
    DELTA_CDC_START_VERSION_AFTER_LATEST "22003" IllegalArgument [start, latest]
        ""
        "";
    DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE "0AKDC" ByKind [
        start, end, readSchema, readVersion, incompatibleVersion,
    ]
        ""
        "";
    DELTA_CLONE_AMBIGUOUS_TARGET "42613" IllegalArgument [externalLocation, targetIdentifier]
        ""
        "";
    DELTA_CLONE_UNSUPPORTED_SOURCE "0AKDC" Analysis [name, format]
        ""
        "";
    DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED "0A000" Analysis [columnsWithDataTypes]
        ""
        "";
    DELTA_CLUSTERING_COLUMNS_MISMATCH "42P10" Analysis [providedClusteringColumns, existingClusteringColumns]
        ""
        "";
    DELTA_CLUSTERING_COLUMN_MISSING_STATS "22000" Analysis [columns, schema]
        ""
        "";
    DELTA_CLUSTERING_REPLACE_TABLE_WITH_PARTITIONED_TABLE "42000" Analysis []
        ""
        "";
    DELTA_CLUSTERING_WITH_PARTITION_PREDICATE "0A000" UnsupportedOperation [predicates]
        ""
        "";
    DELTA_CLUSTERING_WITH_ZORDER_BY "42613" Analysis [zOrderBy]
        ""
        "";
    DELTA_CLUSTER_BY_INVALID_NUM_COLUMNS "54000" Analysis [numColumnsLimit, actualNumColumns]
        ""
        "";
    DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_PARTITIONED_COLUMN "0AKDC" IllegalArgument [column]
        ""
        "";
    DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_TYPE "0AKDC" IllegalArgument [column, type]
        ""
        "";
    DELTA_COLUMN_MISSING_DATA_TYPE "42601" Analysis [colName]
        ""
        "";
    DELTA_COLUMN_NOT_FOUND_IN_SCHEMA "42703" Analysis [columnName, tableSchema]
        ""
        "";
    DELTA_COMPLEX_TYPE_COLUMN_CONTAINS_NULL_TYPE "22005" Analysis [columName, dataType]
        ""
        "";
    DELTA_CONCURRENT_APPEND__WITHOUT_HINT
        as "DELTA_CONCURRENT_APPEND.WITHOUT_HINT"
        "2D521" ConcurrentAppend [operation, tableName, version, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_CONCURRENT_DELETE_DELETE__WITHOUT_HINT
        as "DELTA_CONCURRENT_DELETE_DELETE.WITHOUT_HINT"
        "2D521" ConcurrentDeleteDelete [operation, tableName, version, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_CONCURRENT_DELETE_READ__WITHOUT_HINT
        as "DELTA_CONCURRENT_DELETE_READ.WITHOUT_HINT"
        "2D521" ConcurrentDeleteRead [operation, tableName, version, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_CONCURRENT_TRANSACTION "2D521" ConcurrentTransaction [conflictingCommit = Message, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_CONCURRENT_WRITE "2D521" ConcurrentWrite [conflictingCommit = Message, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_CONFIGURE_SPARK_SESSION_WITH_EXTENSION_AND_CATALOG "56038" Analysis [
        sparkSessionExtensionName, catalogKey, catalogClassName,
    ]
        ""
        "";
    DELTA_CONFLICT_SET_COLUMN "42701" Analysis [columnList]
        ""
        "";
    DELTA_CONSTRAINT_ALREADY_EXISTS "42710" Analysis [constraintName, oldConstraint]
        ""
        "";
    DELTA_CONSTRAINT_DATA_TYPE_MISMATCH "42K09" Analysis [columnName, columnType, dataType, constraints]
        ""
        "";
    DELTA_CONSTRAINT_DEPENDENT_COLUMN_CHANGE "42K09" Analysis [columnName, constraints]
        ""
        "";
    DELTA_CONSTRAINT_DOES_NOT_EXIST "42704" Analysis [
        constraintName, tableName, config = Fixed("spark.databricks.delta.constraints.assumesDropIfExists.enabled"),
        confValue = Fixed("true"),
    ]
        ""
        "";
    DELTA_CONVERT_NON_PARQUET_TABLE "0AKDC" Analysis [sourceName, tableId]
        ""
        "";
    DELTA_CREATE_EXTERNAL_TABLE_WITHOUT_TXN_LOG "42K03" Analysis [tableName, path, logPath, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_CREATE_TABLE_MISSING_TABLE_NAME_OR_LOCATION "42601" Analysis []
        ""
        "";
    DELTA_CREATE_TABLE_SCHEME_MISMATCH "42KD7" Analysis [
        path, specifiedSchema, existingSchema, schemaDifferences = Message,
    ]
        ""
        "";
    DELTA_CREATE_TABLE_WITH_DIFFERENT_CLUSTERING "42KD7" Analysis [path, specifiedColumns, existingColumns]
        ""
        "";
    DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING "42KD7" Analysis [path, specifiedColumns, existingColumns]
        ""
        "";
    DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY "42KD7" Analysis [path, specifiedProperties, existingProperties]
        ""
        "";
    DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION "42601" Analysis [tableId, tableLocation]
        ""
        "";
    DELTA_DATA_CHANGE_FALSE "0AKDE" Analysis [op]
        ""
        "";
    DELTA_DELETION_VECTOR_CARDINALITY_MISMATCH "XXKDS" Checksum []
        ""
        "";
    DELTA_DELETION_VECTOR_CHECKSUM_MISMATCH "XXKDS" Checksum []
        ""
        "";
    DELTA_DELETION_VECTOR_SIZE_MISMATCH "XXKDS" Checksum []
        ""
        "";
    DELTA_DROP_COLUMN_ON_SINGLE_FIELD_SCHEMA "0AKDC" Analysis [schema]
        ""
        "";
    DELTA_DUPLICATE_COLUMNS_FOUND__DATA as "DELTA_DUPLICATE_COLUMNS_FOUND.DATA" "42711" ByKind [duplicateCols]
        ""
        "";
    DELTA_DUPLICATE_COLUMNS_FOUND__METADATA_UPDATE
        as "DELTA_DUPLICATE_COLUMNS_FOUND.METADATA_UPDATE"
        "42711" ByKind [duplicateCols]
        ""
        "";
    DELTA_DUPLICATE_COLUMNS_FOUND__PARTITION_COLUMNS
        as "DELTA_DUPLICATE_COLUMNS_FOUND.PARTITION_COLUMNS"
        "42711" ByKind [duplicateCols]
        ""
        "";
    DELTA_DUPLICATE_COLUMNS_ON_INSERT "42701" Analysis []
        ""
        "";
    DELTA_DUPLICATE_DATA_SKIPPING_COLUMNS "42701" IllegalArgument [columns]
        ""
        "";
    DELTA_DYNAMIC_PARTITION_OVERWRITE_DISABLED "0A000" IllegalArgument []
        ""
        "";
    DELTA_EMPTY_DATA "428GU" Analysis []
        ""
        "";
    DELTA_EMPTY_DIRECTORY "42K03" FileNotFound [directory]
        ""
        "";
    DELTA_EXCEED_CHAR_VARCHAR_LIMIT "22001" InvariantViolation [value, expr]
        ""
        "";
    DELTA_FAILED_CAST_PARTITION_VALUE "22018" Runtime [value, dataType]
        ""
        "";
    DELTA_FAILED_RECOGNIZE_PREDICATE "42601" Analysis [predicate]
        ""
        "";
    DELTA_FAILED_SCAN_WITH_HISTORICAL_VERSION "KD002" Analysis [historicalVersion]
        ""
        "";
    DELTA_FAILED_TO_MERGE_FIELDS "22005" Analysis [currentField, updateField]
        ""
        "";
    DELTA_FEATURES_REQUIRE_MANUAL_ENABLEMENT "42000" TableFeature [unsupportedFeatures, supportedFeatures]
        ""
        "";
    DELTA_FEATURE_CAN_ONLY_DROP_CHECKPOINT_PROTECTION_WITH_HISTORY_TRUNCATION "55000" TableFeature []
        ""
        "";
    DELTA_FEATURE_DROP_CHECKPOINT_PROTECTION_WAIT_FOR_RETENTION_PERIOD "22KD0" TableFeature [
        truncateHistoryLogRetentionPeriod,
    ]
        ""
        "";
    DELTA_FEATURE_DROP_CONFLICT_REVALIDATION_FAIL "40000" TableFeature [concurrentCommit]
        ""
        "";
    DELTA_FEATURE_DROP_DEPENDENT_FEATURE "55000" TableFeature [feature, dependentFeatures]
        ""
        "";
    DELTA_FEATURE_DROP_FEATURE_NOT_PRESENT "55000" TableFeature [feature]
        ""
        "";
    DELTA_FEATURE_DROP_HISTORICAL_VERSIONS_EXIST "22KD0" TableFeature [
        feature, logRetentionPeriodKey, logRetentionPeriod, truncateHistoryLogRetentionPeriod,
    ]
        ""
        "";
    DELTA_FEATURE_DROP_HISTORY_TRUNCATION_NOT_ALLOWED "42000" TableFeature []
        ""
        "";
    DELTA_FEATURE_DROP_NONREMOVABLE_FEATURE "0AKDC" TableFeature [feature]
        ""
        "";
    DELTA_FEATURE_DROP_UNSUPPORTED_CLIENT_FEATURE "0AKDC" TableFeature [feature]
        ""
        "";
    DELTA_FEATURE_DROP_WAIT_FOR_RETENTION_PERIOD "22KD0" TableFeature [
        feature, logRetentionPeriodKey, logRetentionPeriod, truncateHistoryLogRetentionPeriod,
    ]
        ""
        "";
    DELTA_FILE_NOT_FOUND "42K03" FileNotFound [path]
        ""
        "";
    DELTA_GENERATED_COLUMNS_DATA_TYPE_MISMATCH "42K09" Analysis [columnName, columnType, dataType, generatedColumns]
        ""
        "";
    DELTA_GENERATED_COLUMNS_DEPENDENT_COLUMN_CHANGE "42K09" Analysis [columnName, generatedColumns]
        ""
        "";
    DELTA_GENERATED_COLUMNS_EXPR_TYPE_MISMATCH "42K09" Analysis [columnName, expressionType, columnType]
        ""
        "";
    DELTA_IDENTITY_COLUMNS_ALTER_COLUMN_NOT_SUPPORTED "429BQ" Analysis []
        ""
        "";
    DELTA_IDENTITY_COLUMNS_ALTER_NON_IDENTITY_COLUMN "429BQ" Analysis []
        ""
        "";
    DELTA_IDENTITY_COLUMNS_EXPLICIT_INSERT_NOT_SUPPORTED "42808" Analysis [colName]
        ""
        "";
    DELTA_IDENTITY_COLUMNS_ILLEGAL_STEP "42611" Analysis []
        ""
        "";
    DELTA_IDENTITY_COLUMNS_PARTITION_NOT_SUPPORTED "42601" Analysis [colName]
        ""
        "";
    DELTA_IDENTITY_COLUMNS_REPLACE_COLUMN_NOT_SUPPORTED "429BQ" Analysis []
        ""
        "";
    DELTA_IDENTITY_COLUMNS_UNSUPPORTED_DATA_TYPE "428H2" UnsupportedOperation [dataType]
        ""
        "";
    DELTA_IDENTITY_COLUMNS_UPDATE_NOT_SUPPORTED "42808" Analysis [colName]
        ""
        "";
    DELTA_ILLEGAL_OPTION "42616" IllegalArgument [input, name, explain]
        ""
        "";
    DELTA_ILLEGAL_USAGE "42601" IllegalArgument [option, operation]
        ""
        "";
    DELTA_INCOMPATIBLE_DATAFRAME_OPTIONS "42613" IllegalArgument [firstDeltaOption, secondDeltaOption]
        ""
        "";
    DELTA_INSERT_COLUMN_ARITY_MISMATCH "42802" Analysis [tableName, columnName, numColumns, insertColumns]
        ""
        "";
    DELTA_INVALID_CDC_RANGE "22003" IllegalArgument [start, end]
        ""
        "";
    DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES "42K05" Analysis [invalidColumnNames]
        ""
        "";
    DELTA_INVALID_CONSTRAINT_NAME "42939" Analysis [name]
        ""
        "";
    DELTA_INVALID_GENERATED_COLUMN_REFERENCES "42621" Analysis []
        ""
        "";
    DELTA_INVALID_IDEMPOTENT_WRITES_OPTIONS "42616" IllegalArgument [reason = Message]
        ""
        "";
    DELTA_INVALID_INTERVAL "22006" IllegalArgument [interval]
        ""
        "";
    DELTA_INVALID_INVENTORY_SCHEMA "42000" Analysis [expectedSchema]
        ""
        "";
    DELTA_INVALID_ISOLATION_LEVEL "25000" IllegalArgument [isolationLevel]
        ""
        "";
    DELTA_INVALID_PARTITION_COLUMN_TYPE "42996" Analysis [name, dataType]
        ""
        "";
    DELTA_INVALID_PROTOCOL_VERSION "KD004" InvalidProtocolVersion [
        tableNameOrPath, readerRequired, writerRequired, deltaVersion = Fixed("4.4.1"),
        supportedReaders = Fixed("0,1,2,3"), supportedWriters = Fixed("0,1,2,3,4,5,7"),
    ]
        ""
        "";
    DELTA_INVALID_SOURCE_OFFSET_FORMAT "XXKDS" IllegalState []
        ""
        "";
    DELTA_INVALID_SOURCE_VERSION "XXKDS" IllegalState [version]
        ""
        "";
    DELTA_MAX_COMMIT_RETRIES_EXCEEDED "40000" IllegalState [
        numAttempts, startVersion, failVersion, numActions, timeSpent,
    ]
        ""
        "";
    DELTA_MERGE_MISSING_WHEN "42601" ByKind []
        ""
        "";
    DELTA_MERGE_UNRESOLVED_EXPRESSION "42601" Analysis [sqlExpr, clause, cols]
        ""
        "";
    DELTA_METADATA_CHANGED "2D521" MetadataChanged [tableName, conflictingCommit = Message, docLink = Fixed(DOCS)]
        ""
        "";
    DELTA_METADATA_MISMATCH "42KDG" AnalysisWithSubErrors []
        ""
        "";
    DELTA_MISSING_CHANGE_DATA "KD002" Analysis [
        startVersion, endVersion, version, key = Fixed("delta.enableChangeDataFeed"),
    ]
        ""
        "";
    DELTA_MISSING_COMMIT_TIMESTAMP "KD004" IllegalState [featureName, version]
        ""
        "";
    DELTA_MISSING_DELTA_TABLE "42P01" Analysis [tableName]
        ""
        "";
    DELTA_MISSING_FILES_UNEXPECTED_VERSION "42K03" IllegalState [
        startVersion, earliestVersion, option = Fixed("failOnDataLoss"),
    ]
        ""
        "";
    DELTA_MISSING_NOT_NULL_COLUMN_VALUE "23502" InvariantViolation [columnName]
        ""
        "";
    DELTA_MISSING_SET_COLUMN "42703" Analysis [columnName, columnList]
        ""
        "";
    DELTA_MODE_NOT_SUPPORTED "0AKDC" IllegalArgument [mode, supportedModes]
        ""
        "";
    DELTA_MULTIPLE_CDC_BOUNDARY "42614" Analysis [startingOrEnding]
        ""
        "";
    DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE "21506" UnsupportedOperation [
        usageReference = Fixed("https://docs.delta.io/latest/delta-update.html#upsert-into-a-table-using-merge"),
    ]
        ""
        "";
    DELTA_NESTED_NOT_NULL_CONSTRAINT "0AKDC" Analysis [
        nestType, parent, configKey = Fixed("spark.databricks.delta.constraints.allowUnenforcedNotNull.enabled"),
        nestedPrettyJson,
    ]
        ""
        "";
    DELTA_NEW_CHECK_CONSTRAINT_VIOLATION "23512" Analysis [numRows, tableName, checkConstraint]
        ""
        "";
    DELTA_NON_BOOLEAN_CHECK_CONSTRAINT "42621" Analysis [name, expr]
        ""
        "";
    DELTA_NON_DETERMINISTIC_EXPRESSION_IN_GENERATED_COLUMN "42621" Analysis [expr]
        ""
        "";
    DELTA_NON_DETERMINISTIC_FUNCTION_NOT_SUPPORTED "0AKDC" Analysis [operation, expression]
        ""
        "";
    DELTA_NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION "42601" ByKind []
        ""
        "";
    DELTA_NON_LAST_NOT_MATCHED_BY_SOURCE_CLAUSE_OMIT_CONDITION "42601" ByKind []
        ""
        "";
    DELTA_NON_LAST_NOT_MATCHED_CLAUSE_OMIT_CONDITION "42601" ByKind []
        ""
        "";
    DELTA_NON_PARTITION_COLUMN_REFERENCE "42P10" Analysis [columnName, columnList]
        ""
        "";
    DELTA_NON_PARTITION_COLUMN_SPECIFIED "42P10" Analysis [columnList, fragment]
        ""
        "";
    DELTA_NOT_A_DELTA_TABLE "0AKDD" Analysis [tableName]
        ""
        "";
    DELTA_NOT_NULL_CONSTRAINT_VIOLATED "23502" InvariantViolation [columnName]
        ""
        "";
    DELTA_NO_START_FOR_CDC_READ "42601" Analysis []
        ""
        "";
    DELTA_ONEOF_IN_TIMETRAVEL "42601" IllegalArgument []
        ""
        "";
    DELTA_ONLY_OPERATION "0AKDD" Analysis [operation]
        ""
        "";
    DELTA_OPERATION_NOT_ALLOWED "0AKDC" Analysis [operation]
        ""
        "";
    DELTA_OPERATION_NOT_ALLOWED_DETAIL "0AKDC" Analysis [operation, tableName]
        ""
        "";
    DELTA_OPTIMIZE_FULL_NOT_SUPPORTED "42601" UnsupportedOperation []
        ""
        "";
    DELTA_OVERWRITE_BY_FILTER_INCOMPATIBLE_REPLACE_ON_OR_USING "42613" IllegalArgument []
        ""
        "";
    DELTA_OVERWRITE_SCHEMA_WITH_DYNAMIC_PARTITION_OVERWRITE "42613" IllegalArgument []
        ""
        "";
    DELTA_PARTITION_COLUMN_NOT_FOUND "42703" Analysis [columnName, schemaMap]
        ""
        "";
    DELTA_PATH_EXISTS "42K04" Analysis [path]
        ""
        "";
    DELTA_POST_COMMIT_HOOK_FAILED "2DKD0" ByKind [version, name, message = Message]
        ""
        "";
    DELTA_PROTOCOL_CHANGED "2D521" ProtocolChanged [
        additionalInfo = Message, conflictingCommit = Message, docLink = Fixed(DOCS),
    ]
        ""
        "";
    DELTA_READ_SOURCE_SCHEMA_CONFLICT "42K07" Analysis []
        ""
        "";
    DELTA_READ_TABLE_WITHOUT_COLUMNS "428GU" Analysis [tableName]
        ""
        "";
    DELTA_REGEX_OPT_SYNTAX_ERROR "2201B" IllegalArgument [regExpOption]
        ""
        "";
    DELTA_REPLACE_WHERE_MISMATCH "44000" Analysis [replaceWhere, message = Message]
        ""
        "";
    DELTA_REPLACE_WHERE_WITH_DYNAMIC_PARTITION_OVERWRITE "42613" IllegalArgument []
        ""
        "";
    DELTA_REPLACE_WHERE_WITH_FILTER_DATA_CHANGE_UNSET "42613" Analysis [dataFilters]
        ""
        "";
    DELTA_ROW_ID_ASSIGNMENT_WITHOUT_STATS "22000" IllegalState []
        ""
        "";
    DELTA_ROW_TRACKING_ILLEGAL_PROPERTY_COMBINATION "55000" IllegalState [property1, property2]
        ""
        "";
    DELTA_SCHEMA_CHANGED_WITH_VERSION "KD007" IllegalState [version, readSchema, dataSchema]
        ""
        "";
    DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS "KD007" Analysis [schemaDiff, legacyFlagMessage]
        ""
        "";
    DELTA_SCHEMA_NOT_PROVIDED "42908" Analysis []
        ""
        "";
    DELTA_SCHEMA_NOT_SET "KD008" Analysis []
        ""
        "";
    DELTA_SET_LOCATION_SCHEMA_MISMATCH "42KD7" Analysis [
        original, destination, config = Fixed("spark.databricks.delta.alterLocation.bypassSchemaCheck"),
    ]
        ""
        "";
    DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_COLUMN "42P10" Analysis [badCols]
        ""
        "";
    DELTA_SHOW_PARTITION_IN_NON_PARTITIONED_TABLE "42809" Analysis [tableName]
        ""
        "";
    DELTA_SOURCE_IGNORE_DELETE "0A000" UnsupportedOperation [removedFile, version, dataPath]
        ""
        "";
    DELTA_SOURCE_TABLE_IGNORE_CHANGES "0A000" UnsupportedOperation [changeInfo, version, dataPath]
        ""
        "";
    DELTA_STARTING_VERSION_AND_TIMESTAMP_BOTH_SET "42613" IllegalArgument [version, timestamp]
        ""
        "";
    DELTA_STATE_RECOVER_ERROR "XXKDS" IllegalState [operation, version]
        ""
        "";
    DELTA_STREAMING_CANNOT_CONTINUE_PROCESSING_POST_SCHEMA_EVOLUTION "KD002" Runtime [
        opType, previousSchemaChangeVersion, currentSchemaChangeVersion, columnChangeDetails, unblockChangeOptions,
        unblockStreamOptions, unblockChangeConfs, unblockStreamConfs, unblockAllConfs,
    ]
        ""
        "";
    DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE_USE_SCHEMA_LOG
        as "DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE_USE_SCHEMA_LOG"
        "42KD4" StreamingNonAdditiveSchemaIncompatible [docLink = Fixed(DOCS), readSchema, incompatibleSchema]
        ""
        "";
    DELTA_STREAMING_METADATA_EVOLUTION "22000" Runtime [schema, config, protocol]
        ""
        "";
    DELTA_STREAMING_SCHEMA_LOCATION_NOT_UNDER_CHECKPOINT "22000" Analysis [schemaTrackingLocation, checkpointLocation]
        ""
        "";
    DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS "42711" IllegalState [columnList]
        ""
        "";
    DELTA_TABLE_ALREADY_EXISTS "42P07" Analysis [tableName]
        ""
        "";
    DELTA_TABLE_FOR_PATH_UNSUPPORTED_HADOOP_CONF "0AKDC" IllegalArgument [allowedPrefixes, unsupportedOptions]
        ""
        "";
    DELTA_TABLE_FOUND_IN_EXECUTOR "XXKDS" IllegalState []
        ""
        "";
    DELTA_TABLE_LOCATION_MISMATCH "42613" Analysis [tableName, existingTableLocation, tableLocation]
        ""
        "";
    DELTA_TABLE_NOT_FOUND "42P01" Analysis [tableName]
        ""
        "";
    DELTA_TABLE_ONLY_OPERATION "0AKDD" Analysis [tableName, operation]
        ""
        "";
    DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION "42816" TimestampEarlierThanCommitRetention [
        userTimestamp = Time, commitTs = Time, timestampString = Time,
    ]
        ""
        "";
    DELTA_TIMESTAMP_GREATER_THAN_COMMIT "42816" TemporallyUnstableInput [
        providedTimestamp = Time, lastCommitTimestamp = Time, maximumTimestamp = Time,
    ]
        ""
        "";
    DELTA_TIMESTAMP_INVALID "42816" Analysis [expr]
        ""
        "";
    DELTA_TRUNCATED_TRANSACTION_LOG "42K03" FileNotFound [
        path, version, logRetentionKey, logRetention, checkpointRetentionKey, checkpointRetention,
    ]
        ""
        "";
    DELTA_TRUNCATE_TABLE_PARTITION_NOT_SUPPORTED "0AKDC" Analysis []
        ""
        "";
    DELTA_UNEXPECTED_NUM_PARTITION_COLUMNS_FROM_FILE_NAME "KD009" Analysis [
        expectedColsSize, expectedCols, parsedColsSize, parsedCols, path,
    ]
        ""
        "";
    DELTA_UNEXPECTED_PARTITION_COLUMN_FROM_FILE_NAME "KD009" Analysis [expectedCol, parsedCol, path]
        ""
        "";
    DELTA_UNEXPECTED_PARTITION_SCHEMA_FROM_USER "KD009" Analysis [catalogPartitionSchema, userPartitionSchema]
        ""
        "";
    DELTA_UNKNOWN_CONFIGURATION "F0000" Analysis [
        config, disableCheckConfig = Fixed("spark.databricks.delta.allowArbitraryProperties.enabled"),
    ]
        ""
        "";
    DELTA_UNRECOGNIZED_INVARIANT "56038" ByKind []
        ""
        "";
    DELTA_UNSUPPORTED_ALTER_TABLE_CHANGE_COL_OP "0AKDC" Analysis [fieldPath, oldField, newField]
        ""
        "";
    DELTA_UNSUPPORTED_ALTER_TABLE_REPLACE_COL_OP "0AKDC" Analysis [details = Message, oldSchema, newSchema]
        ""
        "";
    DELTA_UNSUPPORTED_CLONE_REPLACE_SAME_TABLE "0AKDC" IllegalArgument [tableName]
        ""
        "";
    DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE "0AKDC" ColumnMappingUnsupported [oldMode, newMode]
        ""
        "";
    DELTA_UNSUPPORTED_COMMENT_MAP_ARRAY "0AKDC" Analysis [fieldPath]
        ""
        "";
    DELTA_UNSUPPORTED_DATA_TYPES "0AKDC" Analysis [
        dataTypeList, config = Fixed("spark.databricks.delta.schema.typeCheck.enabled"),
    ]
        ""
        "";
    DELTA_UNSUPPORTED_DROP_CLUSTERING_COLUMN "0AKDC" Analysis [columnList]
        ""
        "";
    DELTA_UNSUPPORTED_DROP_COLUMN "0AKDC" Analysis [advice = Message]
        ""
        "";
    DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN "0AKDC" Analysis [columnList]
        ""
        "";
    DELTA_UNSUPPORTED_EXPRESSION "0A000" Analysis [expType, causedBy, supportedTypes]
        ""
        "";
    DELTA_UNSUPPORTED_EXPRESSION_CHECK_CONSTRAINT "42621" Analysis [expression]
        ""
        "";
    DELTA_UNSUPPORTED_EXPRESSION_GENERATED_COLUMN "42621" Analysis [expression]
        ""
        "";
    DELTA_UNSUPPORTED_FEATURES_FOR_READ "56038" UnsupportedTableFeature [
        tableNameOrPath, deltaVersion = Fixed("4.4.1"), unsupported,
    ]
        ""
        "";
    DELTA_UNSUPPORTED_FEATURES_FOR_WRITE "56038" UnsupportedTableFeature [
        tableNameOrPath, deltaVersion = Fixed("4.4.1"), unsupported,
    ]
        ""
        "";
    DELTA_UNSUPPORTED_FEATURES_IN_CONFIG "56038" TableFeature [configs]
        ""
        "";
    DELTA_UNSUPPORTED_FEATURE_STATUS "0AKDE" TableFeature [feature, status]
        ""
        "";
    DELTA_UNSUPPORTED_GENERATE_WITH_DELETION_VECTORS "0A000" CommandUnsupportedWithDeletionVectors []
        ""
        "";
    DELTA_UNSUPPORTED_MANIFEST_GENERATION_WITH_COLUMN_MAPPING "0AKDC" ColumnMappingUnsupported []
        ""
        "";
    DELTA_UNSUPPORTED_NESTED_FIELD_IN_OPERATION "0AKDC" Analysis [operation, fieldName]
        ""
        "";
    DELTA_UNSUPPORTED_NESTED_FIELD_IN_UPDATE "0A000" Analysis [optionalPrefixMessage]
        ""
        "";
    DELTA_UNSUPPORTED_NON_EMPTY_CLONE "0AKDC" IllegalState []
        ""
        "";
    DELTA_UNSUPPORTED_OUTPUT_MODE "0AKDC" Analysis [dataSource, mode]
        ""
        "";
    DELTA_UNSUPPORTED_RENAME_COLUMN "0AKDC" Analysis [advice = Message]
        ""
        "";
    DELTA_UNSUPPORTED_SOURCE "0AKDD" Analysis [operation, plan]
        ""
        "";
    DELTA_UNSUPPORTED_SUBQUERY "0AKDC" Analysis [operation, cond]
        ""
        "";
    DELTA_UNSUPPORTED_SUBQUERY_IN_PARTITION_PREDICATES "0AKDC" Analysis []
        ""
        "";
    DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION "0AKDC" Analysis [deletedFileRetention]
        ""
        "";
    DELTA_UNSUPPORTED_TIME_TRAVEL_MULTIPLE_FORMATS "42613" Analysis []
        ""
        "";
    DELTA_UNSUPPORTED_TIME_TRAVEL_VIEWS "0AKDC" Analysis []
        ""
        "";
    DELTA_UNSUPPORTED_TYPE_CHANGE_IN_SCHEMA "0AKDC" IllegalState [fieldName, fromType, toType]
        ""
        "";
    DELTA_UNSUPPORTED_VACUUM_SPECIFIC_PARTITION "0AKDC" Analysis [baseDeltaPath]
        ""
        "";
    DELTA_UPDATE_SCHEMA_MISMATCH_EXPRESSION "42846" Analysis [fromCatalog, toCatalog]
        ""
        "";
    DELTA_VACUUM_RETENTION_PERIOD_NEGATIVE "22003" IllegalArgument []
        ""
        "";
    DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT "22003" IllegalArgument [configuredRetentionHours]
        ""
        "";
    DELTA_VERSIONS_NOT_CONTIGUOUS "KD00C" IllegalState [versionList, startVersion, endVersion, versionToLoad]
        ""
        "";
    DELTA_VERSION_NOT_FOUND "22003" VersionNotFound [userVersion, earliest, latest]
        ""
        "";
    DELTA_VIOLATE_CONSTRAINT_WITH_VALUES "23001" InvariantViolation [constraintName, expression, values]
        ""
        "";
    DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED__PERSISTENT_DELETION_VECTORS_WITH_INCREMENTAL_MANIFEST_GENERATION
        as "DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED.PERSISTENT_DELETION_VECTORS_WITH_INCREMENTAL_MANIFEST_GENERATION"
        "0A000" TablePropertyValidationFailed [table]
        ""
        "";
    DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST "42703" IllegalArgument [columnName]
        ""
        "";
    DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS "KD00D" Analysis [
        cols, zorderColStatKey = Fixed("spark.databricks.delta.optimize.zorder.checkStatsCollection.enabled"),
    ]
        ""
        "";
    DELTA_ZORDERING_ON_PARTITION_COLUMN "42P10" IllegalArgument [colName]
        ""
        "";
    DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE "55019" IllegalState [newTableId, oldTableId]
        ""
        "";
    INCORRECT_NUMBER_OF_ARGUMENTS "42605" Analysis [failure, functionName, minArgs, maxArgs]
        ""
        "";
    OCHRE_COMMIT_OUTCOME_UNKNOWN "40003" ByKind []
        ""
        "";
    OCHRE_COMMIT_OVERWRITTEN "XXKDS" ByKind []
        ""
        "";
    OCHRE_CONFLICTING_JAR "F0000" ByKind []
        ""
        "";
    OCHRE_CORRUPT_FILE "XX001" ByKind []
        ""
        "";
    OCHRE_ENGINE_FAILURE "38000" ByKind []
        "A step that the core handed to its engine failed. Spark shows the original error instead."
        "Look at the cause of the error.";
    OCHRE_INTERNAL_ERROR "XX000" ByKind []
        ""
        "";
    OCHRE_INTERRUPTED "HY008" ByKind []
        ""
        "";
    OCHRE_INVALID_DATA "22000" ByKind []
        ""
        "";
    OCHRE_INVALID_DEFAULT "42623" ByKind []
        ""
        "";
    OCHRE_INVALID_FILE "22000" ByKind []
        ""
        "";
    OCHRE_INVALID_PARTITION_VALUE "22018" ByKind []
        ""
        "";
    OCHRE_INVALID_PATH "42616" ByKind []
        ""
        "";
    OCHRE_INVALID_PREDICATE "42601" ByKind []
        ""
        "";
    OCHRE_INVALID_REQUEST "22023" ByKind []
        ""
        "";
    OCHRE_INVALID_SETTING "22022" ByKind []
        ""
        "";
    OCHRE_INVALID_TABLE_PROPERTY "22023" ByKind []
        ""
        "";
    OCHRE_JVM_FAILURE "XX000" ByKind []
        ""
        "";
    OCHRE_LIMIT_EXCEEDED "54000" ByKind []
        ""
        "";
    OCHRE_NATIVE_LIBRARY "F0000" ByKind []
        ""
        "";
    OCHRE_NO_NATIVE_ROUTE "0A000" ByKind []
        ""
        "";
    OCHRE_RESTORE_MISSING_FILES "42K03" ByKind []
        ""
        "";
    OCHRE_ROW_COUNT_MISMATCH "XXKDS" ByKind []
        ""
        "";
    OCHRE_SCHEMA_LOG_CONFLICT "2D521" ByKind []
        ""
        "";
    OCHRE_STORAGE_FAILURE "58030" ByKind []
        ""
        "";
    OCHRE_UNSAFE_COMMIT "0A000" ByKind []
        ""
        "";
    OCHRE_UNSUPPORTED "0A000" ByKind []
        ""
        "";
    OCHRE_UNSUPPORTED_SETTING "0A000" ByKind []
        ""
        "";
    OCHRE_WRONG_SPARK_VERSION "F0000" ByKind []
        ""
        "";
    PATH_NOT_FOUND "42K03" ByKind [path]
        ""
        "";
    RESERVED_CDC_COLUMNS_ON_WRITE "42939" IllegalState [columnList, config = Fixed("delta.enableChangeDataFeed")]
        ""
        "";
    UNRESOLVED_INSERT_REPLACE_USING_COLUMN "42703" Analysis [colName, relationType, suggestion]
        ""
        "";
    WRONG_COLUMN_DEFAULTS_FOR_DELTA_ALTER_TABLE_ADD_COLUMN_NOT_SUPPORTED "0AKDC" Analysis []
        ""
        "";
    WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED "0AKDE" Analysis [commandType]
        ""
        "";
}

const DOCS: &str = "https://docs.delta.io/latest/index.html";
