package org.apache.spark.sql.ochre.compat

import org.apache.spark.sql.catalyst.parser.{ParserInterface, SqlStatementSplitResult}

abstract class ExtendingParser(delegate: ParserInterface) extends BaseParser(delegate) {
  override def splitStatements(sql: String): SqlStatementSplitResult = delegate.splitStatements(sql)
}
