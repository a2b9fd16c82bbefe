package org.apache.spark.sql.ochre.write

import org.apache.spark.sql.catalyst.analysis.UnresolvedAttribute
import org.apache.spark.sql.catalyst.expressions.{
  Expression,
  LambdaFunction,
  UnresolvedNamedLambdaVariable
}
import org.apache.spark.sql.ochre.core.Json.obj
import org.apache.spark.sql.ochre.core.Transaction

/** Finds the columns in SQL for the core, which cannot parse it. */
object Dependencies {

  /** The core's `Dependency` of each constraint and generated column. */
  def of(transaction: Transaction): Seq[Any] = transaction.base.toSeq.flatMap { _ =>
    def dependency(name: String, sql: String, isGenerated: Boolean) = {
      val used = columns(transaction.spark.sessionState.sqlParser.parseExpression(sql))
      obj("name" -> name, "sql" -> sql, "isGeneratedColumn" -> isGenerated, "columns" -> used)
    }
    val rules = transaction.stage("rules").as[RowRules]
    rules.checks.map(check => dependency(check.name, check.sql, isGenerated = false)) ++
      rules.fills.flatMap(fill =>
        fill.generated.map(dependency(fill.column, _, isGenerated = true)))
  }

  /** Inside a lambda, a column and a parameter look alike until they are resolved. */
  def columns(parsed: Expression): Seq[Seq[String]] = parsed match {
    case UnresolvedAttribute(path) => Seq(path)
    case name: UnresolvedNamedLambdaVariable => Seq(name.nameParts)
    case LambdaFunction(body, parameters, _) =>
      columns(body).filterNot(path => parameters.exists(_.name.equalsIgnoreCase(path.head)))
    case _ => parsed.children.flatMap(columns)
  }
}
