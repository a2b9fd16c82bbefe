"""Calls every method of `DeltaTable`. As a program, it does so over Spark Connect."""

import json
import sys

from delta.tables import DeltaTable, IdentityGenerator
from pyspark.sql import SparkSession, functions
from pyspark.sql.types import LongType, StructType


def tour(spark, root):
    """Yields each step's name and result."""
    path, name = f"{root}/table", "toured"

    def plain(frame, *columns):
        return sorted(str(tuple(row)) for row in frame.select(*columns or "*").collect())

    def failure(work):
        try:
            work()
        except Exception as error:
            return str(error).partition("[")[2].partition("]")[0]

    def builder(start):
        return (
            start(spark)
            .tableName(name)
            .location(path)
            .comment("described")
            .addColumn("id", "BIGINT", nullable=False, comment="the key")
            .addColumn("odd", LongType(), generatedAlwaysAs="id % 2")
            .addColumn("v", "STRING")
            .partitionedBy("odd")
            .property("colour", "red")
        )

    builder(DeltaTable.create).execute()
    yield "exists", failure(builder(DeltaTable.create).execute)
    for start in (DeltaTable.createIfNotExists, DeltaTable.replace, DeltaTable.createOrReplace):
        table = builder(start).execute()
    yield "found", [bool(DeltaTable.isDeltaTable(spark, it)) for it in (path, root)]
    yield "absent", failure(lambda: DeltaTable.forPath(spark, root).toDF().collect())

    spark.range(6).selectExpr("id", "'old' AS v").write.format("delta").mode("append").save(path)
    table.delete("id = 0")
    DeltaTable.forPath(spark, path).update(functions.col("id") == 1, {"v": "'updated'"})
    table.update(table.toDF().id == 2, {"v": functions.upper(table.toDF().v)})
    source = (
        spark.range(3, 9).where("id != 5").selectExpr("id", "id % 2 AS odd", "'new' AS v", "1 AS n")
    )
    counts = (
        DeltaTable.forName(spark, name)
        .alias("t")
        .merge(source.alias("s"), "t.id = s.id")
        .withSchemaEvolution()
        .whenMatchedDelete("s.id = 3")
        .whenMatchedUpdateAll()
        .whenNotMatchedInsert("s.id = 6", {"id": "s.id"})
        .whenNotMatchedInsertAll()
        .whenNotMatchedBySourceDelete("t.id = 5")
        .whenNotMatchedBySourceUpdate("t.id = 1", {"v": "concat(t.v, '!')"})
        .execute()
    )
    table = DeltaTable.forName(spark, name)
    yield "merged", [plain(counts), plain(table.toDF())]
    yield "wrong column", failure(lambda: table.update(set={"absent": "1"}))

    yield (
        "compacted",
        plain(table.optimize().where("odd = 1").executeCompaction(), "metrics.numFilesAdded"),
    )
    yield "ordered", table.optimize().executeZOrderBy("id").columns
    yield (
        "restored",
        [table.restoreToVersion(3).columns, plain(DeltaTable.forPath(spark, path).toDF())],
    )
    yield "too early", failure(lambda: table.restoreToTimestamp("2001-01-01"))
    yield "too short", failure(lambda: table.vacuum(0))
    table.vacuum()
    table.generate("symlink_format_manifest")
    table.upgradeTableProtocol(2, 5)
    table.addFeatureSupport("deletionVectors")
    table.dropFeatureSupport("deletionVectors")
    yield "history", [plain(table.history(), "version", "operation"), table.history(2).count()]
    yield "detail", plain(table.detail(), "description", "partitionColumns", "properties.colour")

    table.clone(f"{root}/now", isShallow=True, properties={"colour": "blue"})
    table.cloneAtVersion(0, f"{root}/then", isShallow=True)
    yield (
        "clones",
        [DeltaTable.forPath(spark, f"{root}/{it}").toDF().count() for it in ("now", "then")],
    )

    kinds = {"text": "p BIGINT", "struct": StructType().add("p", LongType())}
    for kind, partitions in kinds.items():
        spark.range(3).selectExpr("id", "id AS p").write.partitionBy("p").parquet(f"{root}/{kind}")
        converted = DeltaTable.convertToDelta(spark, f"parquet.`{root}/{kind}`", partitions)
        yield f"converted with a {kind}", plain(converted.toDF())

    numbered = DeltaTable.create(spark).location(f"{root}/numbered").addColumn("v", "INT")
    numbered.addColumn("id", LongType(), generatedAlwaysAs=IdentityGenerator(10, 5))
    numbered = numbered.clusterBy("v").execute()
    spark.sql(f"INSERT INTO delta.`{root}/numbered` (v) VALUES (1)")
    yield "identity", [plain(numbered.toDF()), plain(numbered.detail(), "clusteringColumns")]
    numbered.delete()
    yield "emptied", numbered.toDF().count()
    spark.sql(f"DROP TABLE {name}")


if __name__ == "__main__":
    session = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
    print(json.dumps(dict(tour(session, sys.argv[2]))))
