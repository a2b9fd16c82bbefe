-- Each setting of delta-spark's that changes an answer, at the value that is not its default.
CREATE TABLE t (id INT, s STRUCT<a: INT, b: INT>, p INT) USING delta PARTITIONED BY (p)
  TBLPROPERTIES (delta.enableChangeDataFeed = true);
INSERT INTO t VALUES (1, struct(1, 1), 1), (2, struct(2, 2), 2);

-- Tables
SET spark.databricks.delta.allowArbitraryProperties.enabled = true;
ALTER TABLE t SET TBLPROPERTIES (delta.ours = 'kept');
RESET spark.databricks.delta.allowArbitraryProperties.enabled;
SET spark.databricks.delta.constraints.assumesDropIfExists.enabled = true;
ALTER TABLE t DROP CONSTRAINT absent;
RESET spark.databricks.delta.constraints.assumesDropIfExists.enabled;
SET spark.databricks.delta.constraints.allowUnenforcedNotNull.enabled = true;
CREATE TABLE loose (list ARRAY<STRUCT<a: INT NOT NULL>>) USING delta;
RESET spark.databricks.delta.constraints.allowUnenforcedNotNull.enabled;
CREATE TABLE moved (id INT) USING delta LOCATION '$dir/here';
CREATE TABLE delta.`$dir/there` USING delta AS SELECT 'text' AS v;
SET spark.databricks.delta.alterLocation.bypassSchemaCheck = true;
ALTER TABLE moved SET LOCATION '$dir/there';
RESET spark.databricks.delta.alterLocation.bypassSchemaCheck;
SELECT * FROM moved;

-- Writes
SET spark.databricks.delta.replaceWhere.constraintCheck.enabled = false;
INSERT INTO t REPLACE WHERE p = 2 VALUES (3, struct(3, 3), 3);
RESET spark.databricks.delta.replaceWhere.constraintCheck.enabled;
SET spark.databricks.delta.replaceWhere.dataColumns.enabled = false;
INSERT INTO t REPLACE WHERE id = 3 VALUES (3, struct(4, 4), 3);
RESET spark.databricks.delta.replaceWhere.dataColumns.enabled;
SET spark.sql.sources.partitionOverwriteMode = dynamic;
SET spark.databricks.delta.dynamicPartitionOverwrite.enabled = false;
INSERT OVERWRITE t VALUES (5, struct(5, 5), 1), (6, struct(6, 6), 2);
RESET spark.databricks.delta.dynamicPartitionOverwrite.enabled;
RESET spark.sql.sources.partitionOverwriteMode;
SELECT * FROM t;
SET spark.databricks.delta.skipRecordingEmptyCommits = false;
DELETE FROM t WHERE id = 0;
RESET spark.databricks.delta.skipRecordingEmptyCommits;
SET spark.databricks.delta.write.txnAppId = app;
SET spark.databricks.delta.write.txnVersion = 1;
SET spark.databricks.delta.write.txnVersion.autoReset.enabled = true;
INSERT INTO t VALUES (7, struct(7, 7), 1);
SET spark.databricks.delta.write.txnVersion;
RESET spark.databricks.delta.write.txnVersion.autoReset.enabled;
RESET spark.databricks.delta.write.txnAppId;
RESET spark.databricks.delta.write.txnVersion;

-- Changing rows
SET spark.databricks.delta.resolveMergeUpdateStructsByName.enabled = false;
UPDATE t SET s = named_struct('b', 10, 'a', 20) WHERE p = 1;
RESET spark.databricks.delta.resolveMergeUpdateStructsByName.enabled;
SET spark.databricks.delta.updateAndMergeCastingFollowsAnsiEnabledFlag = true;
UPDATE t SET s.a = 3000000000 WHERE p = 2;
RESET spark.databricks.delta.updateAndMergeCastingFollowsAnsiEnabledFlag;
SELECT * FROM t;

-- Reads
SET spark.databricks.delta.changeDataFeed.timestampOutOfRange.enabled = true;
SELECT id FROM table_changes('t', '2101-01-01');
RESET spark.databricks.delta.changeDataFeed.timestampOutOfRange.enabled;

-- Upkeep
CREATE TABLE wide (a INT, b INT) USING delta TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 1);
SET spark.databricks.delta.optimize.zorder.checkStatsCollection.enabled = false;
OPTIMIZE wide ZORDER BY (b);
RESET spark.databricks.delta.optimize.zorder.checkStatsCollection.enabled;
SET spark.databricks.delta.vacuum.lite.enabled = false;
VACUUM wide LITE DRY RUN;
RESET spark.databricks.delta.vacuum.lite.enabled;
