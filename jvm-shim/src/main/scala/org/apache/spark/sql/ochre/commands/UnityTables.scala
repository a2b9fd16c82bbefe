package org.apache.spark.sql.ochre.commands

import java.util.{Collections, Map => JMap}

import dev.ochre.wire.ErrorClass

import org.apache.spark.sql.catalyst.analysis.{
  NoSuchFunctionException,
  NoSuchNamespaceException,
  NoSuchTableException
}
import org.apache.spark.sql.connector.catalog._
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction
import org.apache.spark.sql.connector.expressions.Transform
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.Errors
import org.apache.spark.sql.ochre.table.Unity
import org.apache.spark.sql.types.StructType
import org.apache.spark.sql.util.CaseInsensitiveStringMap

/** The names in one catalog of a Unity Catalog server, for Ochre's catalog to be put around. */
final class UnityTables(findName: () => String)
    extends TableCatalog
    with SupportsNamespaces
    with FunctionCatalog {
  override lazy val name: String = findName()

  def unity: Unity = {
    val unity = new Unity(name, SQLConf.get)
    unity.options.keys
      .find(key => !Unity.isOfConnection(key) && !key.equalsIgnoreCase(Unity.VendCredentials))
      .foreach { key =>
        throw Errors.illegalArgument(
          ErrorClass.OCHRE_INVALID_SETTING,
          s"The catalog $name has no option $key.")
      }
    unity
  }

  private def lacks(what: String): Nothing =
    throw Errors.unsupported(
      ErrorClass.OCHRE_UNSUPPORTED,
      s"Ochre's class for Unity Catalog cannot $what.")

  override def initialize(name: String, options: CaseInsensitiveStringMap): Unit = ()

  override def defaultNamespace: Array[String] = Array("default")

  override def loadTable(table: Identifier): Table = V1Table(
    unity.find(table, None).getOrElse(throw new NoSuchTableException(table)))

  override def listTables(namespace: Array[String]): Array[Identifier] = namespace match {
    case Array(schema) => unity.list(Some(schema)).map(Identifier.of(namespace, _)).toArray
    case _ => throw new NoSuchNamespaceException(namespace)
  }

  override def dropTable(table: Identifier): Boolean = unity.drop(table)

  override def renameTable(from: Identifier, to: Identifier): Unit =
    if (Seq(Nil, from.namespace.toSeq, name +: from.namespace.toSeq).contains(to.namespace.toSeq))
      unity.rename(from, to.name)
    else lacks("move a table to another schema")

  override def createTable(
      table: Identifier,
      schema: StructType,
      by: Array[Transform],
      properties: JMap[String, String]): Table =
    lacks("create a table of another format. Add USING delta")

  override def alterTable(table: Identifier, changes: TableChange*): Table = lacks(
    "alter this table")

  override def listNamespaces(): Array[Array[String]] = unity.list(None).map(Array(_)).toArray

  override def listNamespaces(namespace: Array[String]): Array[Array[String]] =
    if (namespace.isEmpty) listNamespaces() else Array.empty

  override def loadNamespaceMetadata(namespace: Array[String]): JMap[String, String] =
    if (unity
        .list(None)
        .exists(schema => namespace.length == 1 && schema.equalsIgnoreCase(namespace.head)))
      Collections.emptyMap()
    else throw new NoSuchNamespaceException(namespace)

  override def createNamespace(namespace: Array[String], metadata: JMap[String, String]): Unit =
    lacks("create a schema")

  override def alterNamespace(namespace: Array[String], changes: NamespaceChange*): Unit = lacks(
    "alter a schema")

  override def dropNamespace(namespace: Array[String], cascade: Boolean): Boolean = lacks(
    "drop a schema")

  override def listFunctions(namespace: Array[String]): Array[Identifier] = Array.empty

  override def loadFunction(function: Identifier): UnboundFunction =
    throw new NoSuchFunctionException(function)
}
