package org.apache.spark.sql.connect.delta

import java.util.Optional

import scala.jdk.OptionConverters._

import com.google.protobuf.ByteString
import dev.ochre.connect.{Assigning, ConvertToDelta, DeltaRelation, DeltaTable, Merge}
import dev.ochre.connect.DeltaRelation.Kind

import org.apache.spark.connect.proto
import org.apache.spark.sql.Row
import org.apache.spark.sql.catalyst.InternalRow
import org.apache.spark.sql.catalyst.expressions.{Attribute, Expression, Literal}
import org.apache.spark.sql.catalyst.plans.logical._
import org.apache.spark.sql.catalyst.util.quoteIdentifier
import org.apache.spark.sql.connect.planner.SparkConnectPlanner
import org.apache.spark.sql.connect.plugin.RelationPlugin
import org.apache.spark.sql.ochre.catalog.TableApi
import org.apache.spark.sql.ochre.commands.{
  AsOf,
  ConvertCommand,
  DescribeDetailCommand,
  DescribeHistoryCommand,
  OchreCommand,
  OptimizeCommand,
  RestoreCommand
}
import org.apache.spark.sql.ochre.compat.{Catalyst, SparkSession}
import org.apache.spark.sql.ochre.table.Plans
import org.apache.spark.sql.types.StructType

/** The value of `spark.connect.extensions.relation.classes`, as in delta-spark: the methods of `DeltaTable` that give rows. */
class DeltaRelationPlugin extends RelationPlugin {
  override def transform(packed: Array[Byte], planner: SparkConnectPlanner): Optional[LogicalPlan] =
    Decoding
      .contentOf(packed, "DeltaRelation")
      .map(it => new Relations(planner).plan(DeltaRelation.parseFrom(it).kind))
      .toJava
}

/** Spark asks for a plan also to learn its columns, so nothing may be changed here. */
private final class Relations(planner: SparkConnectPlanner) {
  private val api = new TableApi(planner.session)

  def plan(relation: Kind): LogicalPlan = api.prepared(relation match {
    case Kind.Scan(asked) => api.plan(table(asked.table)._1)
    case Kind.DescribeHistory(asked) => DescribeHistoryCommand(table(asked.table)._2, None)
    case Kind.DescribeDetail(asked) => DescribeDetailCommand(table(asked.table)._2)
    case Kind.ConvertToDelta(asked) => convert(asked)
    case Kind.RestoreTable(asked) =>
      val point = asked.version
        .map(AsOf.Version)
        .orElse(asked.timestamp.map(time => AsOf.Time(Literal(time).sql)))
      RestoreCommand(
        table(asked.table)._2,
        point.getOrElse(throw Decoding.unknown("point in time")))
    case Kind.IsDeltaTable(asked) =>
      LocalRelation(
        OchreCommand.columns("value boolean"),
        Seq(InternalRow(api.isDeltaPath(asked.path))))
    case Kind.DeleteFromTable(asked) =>
      DeleteFromTable(
        rows(asked.target),
        asked.condition.fold[Expression](Literal.TrueLiteral)(expression))
    case Kind.UpdateTable(asked) =>
      UpdateTable(
        rows(asked.target),
        assignments(asked.assignments),
        asked.condition.map(expression))
    case Kind.MergeIntoTable(asked) =>
      val merge = Catalyst
        .merge(rows(asked.target), rows(asked.source), expression(asked.condition))
        .copy(
          matchedActions = asked.matchedActions.map(action),
          notMatchedActions = asked.notMatchedActions.map(action),
          notMatchedBySourceActions = asked.notMatchedBySourceActions.map(action))
      api.merge(merge, asked.withSchemaEvolution)
    case Kind.OptimizeTable(asked) =>
      OptimizeCommand(
        table(asked.table)._2,
        asked.partitionFilters,
        asked.zorderColumns.map(api.nameParts),
        isFull = false)
    case Kind.Empty => throw Decoding.unknown("request")
  })

  private def table(named: Option[DeltaTable]) = Decoding.table(named)(api.byPath, api.byName)

  private def rows(encoded: ByteString): LogicalPlan =
    Plans.analyze(
      planner.session,
      planner.transformRelation(proto.Relation.parseFrom(encoded.toByteArray)))

  private def expression(encoded: ByteString): Expression =
    planner.transformExpression(proto.Expression.parseFrom(encoded.toByteArray))

  private def assignments(all: Seq[Assigning]): Seq[Assignment] =
    all.map(it => Assignment(expression(it.column), expression(it.value)))

  private def action(asked: Merge.Action): MergeAction = {
    val condition = asked.condition.map(expression)
    asked.kind match {
      case Merge.Action.Kind.Delete(_) => DeleteAction(condition)
      case Merge.Action.Kind.Update(values) =>
        UpdateAction(condition, assignments(values.assignments))
      case Merge.Action.Kind.UpdateStar(_) => UpdateStarAction(condition)
      case Merge.Action.Kind.Insert(values) =>
        InsertAction(condition, assignments(values.assignments))
      case Merge.Action.Kind.InsertStar(_) => InsertStarAction(condition)
      case Merge.Action.Kind.Empty => throw Decoding.unknown("clause")
    }
  }

  private def convert(asked: ConvertToDelta): LogicalPlan = {
    val partitions = asked.partitionSchemaString
      .map(StructType.fromDDL)
      .orElse(asked.partitionSchemaStruct.map(Decoding.dataType(_).asInstanceOf[StructType]))
    ConvertAndName(api.nameParts(asked.identifier), partitions)
  }
}

/** CONVERT TO DELTA, and the name by which the client finds the table afterwards. */
private final case class ConvertAndName(name: Seq[String], partitions: Option[StructType])
    extends OchreCommand {
  override val output: Seq[Attribute] = OchreCommand.columns("value string")

  override protected def summary: String = name.last

  override protected def execute(spark: SparkSession): Seq[Row] = {
    ConvertCommand(name, partitions, collectsStatistics = true).run(spark)
    val found = if (name.last.contains('/')) Seq("delta", name.last) else name
    Seq(Row(found.map(quoteIdentifier).mkString(".")))
  }
}
