package org.apache.spark.sql.ochre.write

import scala.collection.compat._
import scala.util.Using

import com.google.protobuf.ByteString

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.execution._
import org.apache.spark.sql.ochre.bridge.Errors

/**
 * A query that only passes on the columns of batches, and perhaps computes some more. Those that it passes on reach the
 * core as columns.
 *
 * @param columns
 *   bound to the output of `batches`
 */
private final class ColumnarQuery(
    execution: QueryExecution,
    batches: SparkPlan,
    columns: Seq[Expression]) {

  /** What each task's sink made, and how many rows it took. */
  def write(target: TaskTarget): Seq[(Option[ByteString], Long)] = {
    val forTasks = columns
    Errors.unwrapping(SQLExecution.withNewExecutionId(execution, Some("ochre")) {
      Jobs.onEachPartition(batches.executeColumnar()) { partition =>
        Using.resource(new BatchSink(target, forTasks)) { sink =>
          partition.foreach(sink.write)
          (sink.finish(), sink.rows)
        }
      }
    })
  }
}

private object ColumnarQuery {
  def of(execution: QueryExecution): Option[ColumnarQuery] = {
    val (shown, input) = bare(execution.executedPlan) match {
      case project: ProjectExec => (project.projectList, bare(project.child))
      case other => (other.output, other)
    }
    Some(input).collect { case rows: ColumnarToRowExec => rows.child }.flatMap { batches =>
      val columns = shown.map {
        case Alias(value, _) => BindReferences.bindReference(value, batches.output)
        case other => BindReferences.bindReference[Expression](other, batches.output)
      }
      val standsAlone =
        columns.forall(it => it.deterministic && !it.exists(_.isInstanceOf[PlanExpression[_]]))
      Option.when(standsAlone && columns.exists(BatchSink.takesAsColumn))(
        new ColumnarQuery(execution, batches, columns))
    }
  }

  private def bare(plan: SparkPlan): SparkPlan = plan match {
    case _: WholeStageCodegenExec | _: InputAdapter => bare(plan.children.head)
    case other => other
  }
}
