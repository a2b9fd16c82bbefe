package org.apache.spark.sql.ochre.compat

import org.apache.spark.sql.catalyst.plans.logical.V2WriteCommand

object Inserts {
  def evolveSchema(write: V2WriteCommand): Boolean = write.withSchemaEvolution
}
