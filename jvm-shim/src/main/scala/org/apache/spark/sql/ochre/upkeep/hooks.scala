package org.apache.spark.sql.ochre.upkeep

import org.apache.spark.sql.classic.SparkSession
import org.apache.spark.sql.ochre.catalog.OchreTable

/** What has to be committed before these properties are set or unset. */
object BeforeAlter {

  /** True if that was all there was to do. */
  def run(
      spark: SparkSession,
      table: OchreTable,
      set: Map[String, String],
      unset: Seq[String]): Boolean = (set.nonEmpty || unset.nonEmpty) &&
    new Upkeep(spark, table.store).run("beforeAlter", "set" -> set, "unset" -> unset).tree.asBoolean
}
