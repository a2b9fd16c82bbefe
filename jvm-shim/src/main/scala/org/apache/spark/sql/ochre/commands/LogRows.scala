package org.apache.spark.sql.ochre.commands

import java.util.{EnumSet, Set => JSet}

import scala.util.Using

import dev.ochre.wire

import org.apache.spark.sql.catalyst.{CatalystTypeConverters, InternalRow}
import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.Alias
import org.apache.spark.sql.catalyst.plans.logical.{Aggregate, LogicalPlan}
import org.apache.spark.sql.connector.catalog.{SupportsRead, TableCapability}
import org.apache.spark.sql.connector.read._
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.{Core, Handle}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.table.{Definition, Plans, Snapshot}
import org.apache.spark.sql.ochre.write.{Jobs, RowBuffer}
import org.apache.spark.sql.types.{StringType, StructType}
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/**
 * What a log says, as a table. The driver makes its rows when a query is planned.
 *
 * @param batches
 *   given the columns that the query reads, the rows as a `RowBuffer` has them
 */
private final class LogRows(
    override val name: String,
    override val schema: StructType,
    batches: Seq[String] => Seq[Array[Byte]])
    extends SupportsRead {
  override def capabilities: JSet[TableCapability] = EnumSet.of(TableCapability.BATCH_READ)

  override def newScanBuilder(options: CaseInsensitiveStringMap): ScanBuilder =
    new SupportsPushDownRequiredColumns with Scan with Batch {
      private var wanted = schema

      override def pruneColumns(columns: StructType): Unit = wanted = columns
      override def build(): Scan = this
      override def readSchema: StructType = schema
      override def description: String = name
      override def toBatch: Batch = this
      override def planInputPartitions(): Array[InputPartition] =
        batches(wanted.fieldNames.toSeq).map(LogRows.Part).toArray
      override def createReaderFactory(): PartitionReaderFactory = LogRows.Readers(schema.length)
    }

  def plan: LogicalPlan = DataSourceV2Relation.create(this, None, None)
}

object LogRows {
  private final case class Part(rows: Array[Byte]) extends InputPartition

  private final case class Readers(columns: Int) extends PartitionReaderFactory {
    override def createReader(part: InputPartition): PartitionReader[InternalRow] =
      new PartitionReader[InternalRow] {
        private val rows = RowBuffer.rows(part.asInstanceOf[Part].rows, columns)
        private var row = InternalRow.empty

        override def next(): Boolean = rows.hasNext && { row = rows.next(); true }
        override def get(): InternalRow = row
        override def close(): Unit = ()
      }
  }

  private def drain(rows: wire.Handle): Seq[Array[Byte]] = Using.resource(new Handle(rows)) { _ =>
    Iterator
      .continually(Core.reads.nextFileRows(rows).value.toByteArray)
      .takeWhile(_.nonEmpty)
      .toVector
  }

  private def named(what: String, snapshot: Snapshot) =
    s"$what of ${snapshot.store} at version ${snapshot.version}"

  def files(snapshot: Snapshot): LogicalPlan = {
    val schema = Definition.parse(Core.reads.describeFileRows(snapshot.encoded(_)).value)
    def open(columns: Seq[String]) = Core.reads.openFileRows { implicit lender =>
      wire.FileRowsRequest(
        snapshot = snapshot.encoded,
        columns = columns,
        timeZone = SQLConf.get.sessionLocalTimeZone)
    }
    new LogRows(named("files", snapshot), schema, columns => drain(open(columns))).plan
  }

  /** Each file's `add` action as JSON. */
  def actions(snapshot: Snapshot): LogicalPlan = {
    val schema = new StructType().add("add", StringType)
    new LogRows(
      named("files", snapshot),
      schema,
      _ => drain(Core.reads.openFileActions(snapshot.encoded(_)))).plan
  }

  def partitions(spark: SparkSession, snapshot: Snapshot): LogicalPlan = {
    val partition = UnresolvedAttribute.quoted("partition")
    val totals = Seq(
      "files" -> "count(*)",
      "size" -> "sum(size)",
      "rows" -> "if(count(`rows`) = count(*), sum(`rows`), NULL)",
      "deleted_rows" -> "sum(deleted_rows)",
      "min_file_size" -> "min(size)",
      "max_file_size" -> "max(size)")
    val columns = totals.map { case (name, sql) =>
      Alias(spark.sessionState.sqlParser.parseExpression(sql), name)()
    }
    Plans.analyze(spark, Aggregate(Seq(partition), partition +: columns, files(snapshot)))
  }

  /** The result of a command that changes nothing. */
  def of(spark: SparkSession, command: OchreCommand): LogicalPlan = {
    def batches = {
      val convert = CatalystTypeConverters.createToCatalystConverter(command.schema)
      val rows = command.run(spark).iterator.map(convert(_).asInstanceOf[InternalRow])
      RowBuffer.batched(Jobs.asUnsafe(rows, command.schema)).toVector
    }
    new LogRows(command.simpleString(1), command.schema, _ => batches).plan
  }
}
