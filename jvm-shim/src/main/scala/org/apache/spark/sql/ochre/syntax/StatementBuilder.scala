package org.apache.spark.sql.ochre.syntax

import scala.collection.compat._
import scala.jdk.CollectionConverters._

import dev.ochre.grammar.DeltaStatementsBaseVisitor
import dev.ochre.grammar.DeltaStatementsParser._
import dev.ochre.wire
import dev.ochre.wire.ErrorClass
import org.antlr.v4.runtime.{ParserRuleContext, Token}
import org.antlr.v4.runtime.misc.Interval

import org.apache.spark.sql.catalyst.expressions.Literal
import org.apache.spark.sql.catalyst.parser.ParserInterface
import org.apache.spark.sql.catalyst.plans.logical.{LogicalPlan, V2CreateTablePlan}
import org.apache.spark.sql.ochre.bridge.{Errors, Wire}
import org.apache.spark.sql.ochre.commands.{
  AddConstraintCommand,
  AlterCommand,
  AnalyzeCommand,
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
  UpgradeUniformCommand,
  RestoreCommand,
  SyncIdentityCommand,
  TableRef,
  VacuumCommand
}
import org.apache.spark.sql.ochre.compat.Clustering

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
    zOrderBy = paths(statement.names),
    isFull = statement.FULL != null)

  override def visitVacuum(statement: VacuumContext): LogicalPlan = {
    val options = statement.vacuumOption.asScala.toSeq
    VacuumCommand(
      table(statement.tableOrPath),
      retainHours = options
        .filter(_.hours != null)
        .lastOption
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
    val properties = options.flatMap(_.property.asScala).map(entry)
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
    ReorgCommand(table(statement.name), where = Option(statement.condition).map(text).toSeq)

  override def visitUpgradeUniform(statement: UpgradeUniformContext): LogicalPlan =
    UpgradeUniformCommand(
      table(statement.name),
      BigInt(statement.version.getText).min(Long.MaxValue).toLong)

  override def visitGenerate(statement: GenerateContext): LogicalPlan =
    GenerateCommand(table(statement.name), statement.kind.getText)

  override def visitFsck(statement: FsckContext): LogicalPlan =
    FsckCommand(table(statement.name), isDryRun = statement.DRY != null)

  override def visitAnalyze(statement: AnalyzeContext): LogicalPlan =
    AnalyzeCommand(table(statement.name))

  override def visitCreateBloomFilter(statement: CreateBloomFilterContext): LogicalPlan = {
    def options(clause: IndexOptionsContext) =
      Wire.entries(Option(clause).toSeq.flatMap(_.property.asScala).map(entry))
    val columns = statement.indexed.asScala.toSeq.map { column =>
      wire.CreateBloomFilters.Column(
        path = parts(column.name),
        options = options(column.indexOptions))
    }
    AlterCommand(
      table(statement.name),
      "CREATE BLOOMFILTER INDEX",
      wire.CreateBloomFilters(columns = columns, options = options(statement.indexOptions)))
  }

  override def visitDropBloomFilter(statement: DropBloomFilterContext): LogicalPlan = AlterCommand(
    table(statement.name),
    "DROP BLOOMFILTER INDEX",
    wire.DropBloomFilters(Wire.paths(paths(statement.names))))

  override def visitAddConstraint(statement: AddConstraintContext): LogicalPlan =
    AddConstraintCommand(
      table(statement.name),
      part(statement.identifier),
      text(statement.condition))

  override def visitDropConstraint(statement: DropConstraintContext): LogicalPlan = AlterCommand(
    table(statement.name),
    "ALTER TABLE ... DROP CONSTRAINT",
    wire.DropConstraint(name = part(statement.identifier), ifExists = statement.EXISTS != null))

  override def visitAlterCluster(statement: AlterClusterContext): LogicalPlan = AlterCommand(
    table(statement.name),
    "ALTER TABLE ... CLUSTER BY",
    wire.ClusterBy(Wire.paths(paths(statement.names))))

  /** Spark parses the rest. Spaces stand for the clause, so that its errors point to the right place. */
  override def visitCreateClustered(statement: CreateClusteredContext): LogicalPlan = {
    val (input, clause) = (statement.start.getInputStream, statement.clusterBy)
    val rest = input.getText(Interval.of(0, clause.start.getStartIndex - 1)) +
      text(clause).replaceAll(".", " ") +
      input.getText(Interval.of(clause.stop.getStopIndex + 1, input.size - 1))
    spark.parsePlan(rest) match {
      case create: V2CreateTablePlan =>
        create.withPartitioning(create.partitioning :+ Clustering(paths(clause.names)))
      case other => throw Errors.notAllowed(s"CLUSTER BY in ${other.nodeName}")
    }
  }

  /** As written, with its spaces and comments. */
  private def text(rule: ParserRuleContext): String =
    rule.start.getInputStream.getText(Interval.of(rule.start.getStartIndex, rule.stop.getStopIndex))

  private def value(token: Token): String = token.getType match {
    case STRING => spark.parseExpression(token.getText).asInstanceOf[Literal].value.toString
    case _ => token.getText
  }

  private def entry(property: PropertyContext): (String, String) =
    Option(property.key).fold(parts(property.name).mkString("."))(value) -> value(property.value)

  private def part(name: IdentifierContext): String =
    if (name.QUOTED == null) name.getText else name.getText.drop(1).dropRight(1).replace("``", "`")

  private def parts(name: NameContext): Seq[String] = name.identifier.asScala.toSeq.map(part)

  /** None where the list is left out. */
  private def paths(names: NamesContext): Seq[Seq[String]] =
    Option(names).toSeq.flatMap(_.name.asScala).map(parts)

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
