package io.delta.tables

import scala.annotation.varargs

import org.apache.spark.sql.DataFrame
import org.apache.spark.sql.ochre.catalog.TableApi
import org.apache.spark.sql.ochre.commands.{OptimizeCommand, TableRef}

/** Builds an OPTIMIZE. */
class DeltaOptimizeBuilder private[tables] (api: TableApi, table: TableRef) {
  private var conditions = Seq.empty[String]

  def where(partitionFilter: String): DeltaOptimizeBuilder = {
    conditions :+= partitionFilter
    this
  }

  def executeCompaction(): DataFrame = executeZOrderBy()

  @varargs
  def executeZOrderBy(columns: String*): DataFrame =
    api.run(OptimizeCommand(table, conditions, columns.map(api.nameParts), isFull = false))
}
