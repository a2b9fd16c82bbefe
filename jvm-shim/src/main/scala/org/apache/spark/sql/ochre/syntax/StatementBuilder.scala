package org.apache.spark.sql.ochre.syntax

import scala.jdk.CollectionConverters._

import dev.ochre.grammar.DeltaStatementsBaseVisitor
import dev.ochre.grammar.DeltaStatementsParser._
import dev.ochre.wire.ErrorClass
import org.antlr.v4.runtime.{ParserRuleContext, Token}
import org.antlr.v4.runtime.misc.Interval

import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.catalyst.parser.ParserInterface
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.commands.{
  AsOf,
  CloneCommand,
  ConvertCommand,
  DescribeDetailCommand,
  DescribeHistoryCommand,
  DropFeatureCommand,
  FsckCommand,
  GenerateCommand,
  OptimizeCommand,
  ReorgCommand,
  RestoreCommand,
  SyncIdentityCommand,
  TableRef,
  VacuumCommand
}

/** Makes a command of each of Delta's statements. */
private final class StatementBuilder(spark: ParserInterface)
    extends DeltaStatementsBaseVisitor[LogicalPlan] {

  override def visitHistory(statement: HistoryContext): LogicalPlan = DescribeHistoryCommand(
    table(statement.tableOrPath),
    Option(statement.limit).map(_.getText.toIntOption.getOrElse(Int.MaxValue)))

  override def visitDetail(statement: DetailContext): LogicalPlan =
    DescribeDetailCommand(table(statement.tableOrPath))

  override def visitOptimize(statement: OptimizeContext): LogicalPlan = OptimizeCommand(
    table(statement.tableOrPath),
    where = Option(statement.condition).map(text).toSeq,
    zOrderBy = Option(statement.names).toSeq.flatMap(_.name.asScala).map(parts),
    isFull = statement.FULL != null)

  override def visitVacuum(statement: VacuumContext): LogicalPlan = {
    val options = statement.vacuumOption.asScala.toSeq
    VacuumCommand(
      table(statement.tableOrPath),
      retainHours = options
        .findLast(_.hours != null)
        .map(option => option.hours.getText.toDouble * (if (option.minus == null) 1 else -1)),
      isDryRun = options.exists(_.DRY != null),
      isLite = options.collectFirst {
        case mode if mode.LITE != null || mode.FULL != null => mode.LITE != null
      },
      inventoryQuery = options.find(_.INVENTORY != null).map { option =>
        Option(option.query).fold(s"SELECT * FROM ${text(option.name)}")(text)
      })
  }

  override def visitRestore(statement: RestoreContext): LogicalPlan =
    RestoreCommand(table(statement.name), asOf(statement.asOf))

  override def visitConvert(statement: ConvertContext): LogicalPlan = ConvertCommand(
    parts(statement.name),
    partitionSchema =
      Option(statement.columns).map(columns => spark.parseTableSchema(text(columns))),
    collectsStatistics = statement.STATISTICS == null)

  override def visitClone(statement: CloneContext): LogicalPlan = {
    val options = statement.cloneOption.asScala.toSeq
    val properties = options.flatMap(_.property.asScala).map { property =>
      Option(property.key).fold(parts(property.name).mkString("."))(value) -> value(property.value)
    }
    CloneCommand(
      target = parts(statement.target),
      source = table(statement.source),
      asOf = Option(statement.asOf).map(asOf),
      isShallow = statement.SHALLOW != null,
      mayCreate = statement.CREATE != null,
      mayReplace = statement.REPLACE != null,
      ifNotExists = statement.EXISTS != null,
      properties = properties.toMap,
      location = options
        .flatMap(option => Option(option.STRING))
        .lastOption
        .map(path => value(path.getSymbol)))
  }

  override def visitDropFeature(statement: DropFeatureContext): LogicalPlan = {
    val feature = text(statement.feature).replaceAll("^[`'\"]|[`'\"]$", "")
    DropFeatureCommand(
      table(statement.name),
      feature,
      truncatesHistory = statement.TRUNCATE != null)
  }

  override def visitSyncIdentity(statement: SyncIdentityContext): LogicalPlan =
    SyncIdentityCommand(table(statement.table), parts(statement.column).mkString("."))

  override def visitReorg(statement: ReorgContext): LogicalPlan =
    if (statement.PURGE == null)
      throw Errors.unsupported(
        ErrorClass.OCHRE_UNSUPPORTED,
        "Ochre cannot upgrade a table to UniForm.")
    else ReorgCommand(table(statement.name), where = Option(statement.condition).map(text).toSeq)

  override def visitGenerate(statement: GenerateContext): LogicalPlan =
    GenerateCommand(table(statement.name), statement.kind.getText)

  override def visitFsck(statement: FsckContext): LogicalPlan =
    FsckCommand(table(statement.name), isDryRun = statement.DRY != null)

  /** As written, with its spaces and comments. */
  private def text(rule: ParserRuleContext): String =
    rule.start.getInputStream.getText(Interval.of(rule.start.getStartIndex, rule.stop.getStopIndex))

  private def value(token: Token): String = token.getType match {
    case STRING => spark.parseExpression(token.getText).asInstanceOf[Literal].value.toString
    case _ => token.getText
  }

  private def parts(name: NameContext): Seq[String] = name.identifier.asScala.toSeq.map { part =>
    if (part.QUOTED == null) part.getText else part.getText.drop(1).dropRight(1).replace("``", "`")
  }

  private def table(name: NameContext): TableRef = TableRef.ByName(parts(name))

  private def table(either: TableOrPathContext): TableRef =
    Option(either.name).fold[TableRef](TableRef.ByPath(value(either.STRING.getSymbol)))(table)

  private def asOf(clause: AsOfContext): AsOf = Option(clause.version).map(value) match {
    case None => AsOf.Time(text(clause.time))
    case Some(version) =>
      AsOf.Version(
        version.toLongOption.getOrElse(
          throw Errors.invalid(
            ErrorClass.DELTA_ILLEGAL_OPTION,
            s"A version is a number, not '$version'.",
            version,
            "version")))
  }
}
