package org.apache.spark.sql.ochre

import org.apache.spark.sql.catalyst.parser.ParserInterface
import org.apache.spark.sql.catalyst.plans.logical.V2WriteCommand
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2ScanRelation

/** What differs between the lines of Spark. Each has this file in a source folder of its own. */
object SparkLine {
  val Name = "4.1"

  /** INSERT has no WITH SCHEMA EVOLUTION yet. */
  def evolvesSchema(write: V2WriteCommand): Boolean = false

  abstract class ScanRelation(plain: DataSourceV2ScanRelation)
      extends DataSourceV2ScanRelation(
        plain.relation,
        plain.scan,
        plain.output,
        plain.keyGroupedPartitioning,
        plain.ordering)

  abstract class Parser(val delegate: ParserInterface) extends ParserInterface

  abstract class Catalog extends DelegatingCatalogExtension {
    def createDeltaTableLike(name: Identifier, info: TableInfo, source: Table): Option[Table]
  }
}
