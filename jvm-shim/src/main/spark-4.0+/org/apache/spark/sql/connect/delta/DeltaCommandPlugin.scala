package org.apache.spark.sql.connect.delta

import dev.ochre.connect.{CloneTable, CreateDeltaTable, DeltaCommand, DeltaTable => Named}
import dev.ochre.connect.CreateDeltaTable.Mode
import dev.ochre.connect.DeltaCommand.Kind
import io.delta.tables.DeltaTable

import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.connect.planner.SparkConnectPlanner
import org.apache.spark.sql.connect.plugin.CommandPlugin
import org.apache.spark.sql.types.StructField

/** The value of `spark.connect.extensions.command.classes`, as in delta-spark: the methods of `DeltaTable` that give no rows. */
class DeltaCommandPlugin extends CommandPlugin {
  override def process(packed: Array[Byte], planner: SparkConnectPlanner): Boolean = {
    val command = Decoding.contentOf(packed, "DeltaCommand").map(DeltaCommand.parseFrom)
    command.foreach(it => run(planner.session, it.kind))
    command.isDefined
  }

  private def run(spark: SparkSession, command: Kind): Unit = {
    def table(named: Option[Named]) =
      Decoding.table(named)(DeltaTable.forPath(spark, _, _), DeltaTable.forName(spark, _))
    command match {
      case Kind.CloneTable(asked) => cloneOf(table(asked.table), asked)
      case Kind.VacuumTable(asked) =>
        asked.retentionHours.fold(table(asked.table).vacuum())(table(asked.table).vacuum(_))
      case Kind.UpgradeTableProtocol(asked) =>
        table(asked.table).upgradeTableProtocol(asked.readerVersion, asked.writerVersion)
      case Kind.Generate(asked) => table(asked.table).generate(asked.mode)
      case Kind.CreateDeltaTable(asked) => create(spark, asked)
      case Kind.AddFeatureSupport(asked) => table(asked.table).addFeatureSupport(asked.featureName)
      case Kind.DropFeatureSupport(asked) =>
        table(asked.table).dropFeatureSupport(asked.featureName, asked.truncateHistory)
      case Kind.Empty => throw Decoding.unknown("command")
    }
  }

  private def cloneOf(source: DeltaTable, asked: CloneTable): Unit = {
    import asked.{isShallow, properties, replace, target}
    (asked.version, asked.timestamp) match {
      case (Some(version), _) =>
        source.cloneAtVersion(version, target, isShallow, replace, properties)
      case (_, Some(time)) => source.cloneAtTimestamp(time, target, isShallow, replace, properties)
      case _ => source.clone(target, isShallow, replace, properties)
    }
  }

  private def create(spark: SparkSession, asked: CreateDeltaTable): Unit = {
    val builder = asked.mode match {
      case Mode.Create => DeltaTable.create(spark)
      case Mode.CreateIfNotExists => DeltaTable.createIfNotExists(spark)
      case Mode.Replace => DeltaTable.replace(spark)
      case Mode.CreateOrReplace => DeltaTable.createOrReplace(spark)
      case _ => throw Decoding.unknown("way to create a table")
    }
    asked.tableName.foreach(builder.tableName)
    asked.location.foreach(builder.location)
    asked.comment.foreach(builder.comment)
    asked.columns.map(field).foreach(builder.addColumn)
    asked.properties.foreach { case (key, value) => builder.property(key, value) }
    builder
      .partitionedBy(asked.partitioningColumns: _*)
      .clusterBy(asked.clusteringColumns: _*)
      .execute()
  }

  private def field(column: CreateDeltaTable.Column): StructField = {
    val builder = DeltaTable
      .columnBuilder(column.name)
      .dataType(Decoding.dataType(column.dataType))
      .nullable(column.nullable)
    column.generatedAlwaysAs.foreach(builder.generatedAlwaysAs)
    column.comment.foreach(builder.comment)
    column.identity.foreach { it =>
      if (it.allowExplicitInsert) builder.generatedByDefaultAsIdentity(it.start, it.step)
      else builder.generatedAlwaysAsIdentity(it.start, it.step)
    }
    builder.build()
  }
}
