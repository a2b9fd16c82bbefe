"""Archives the classes that Spark loads, which halves the time that each test's JVM takes to start.

A JVM ignores an archive that was made for other jars or by another JDK.
"""

import tempfile

from support.sessions import CLASS_ARCHIVE, QUICK_JVM, start_session


def use_spark(spark, directory):
    rows = spark.range(100).selectExpr("id", "id % 3 AS part", "string(id) AS text")
    rows.write.format("delta").partitionBy("part").save(directory)
    spark.sql(f"DELETE FROM delta.`{directory}` WHERE id = 3")
    spark.read.format("delta").load(directory).groupBy("part").count().collect()


def main():
    options = f"{QUICK_JVM} -XX:ArchiveClassesAtExit={CLASS_ARCHIVE}"
    spark = start_session(conf={"spark.driver.extraJavaOptions": options})
    with tempfile.TemporaryDirectory() as directory:
        use_spark(spark, directory)
    jvm = spark.sparkContext._gateway.proc
    spark.stop()
    # The JVM writes the archive as it exits, which it does when its input ends.
    jvm.communicate()


if __name__ == "__main__" and not CLASS_ARCHIVE.exists():
    main()
