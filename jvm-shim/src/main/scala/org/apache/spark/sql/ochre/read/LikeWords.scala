package org.apache.spark.sql.ochre.read

import scala.collection.compat._

import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.internal.SQLConf
import org.apache.spark.sql.ochre.bridge.FastPath
import org.apache.spark.sql.ochre.compat.Catalyst
import org.apache.spark.sql.types.StringType
import org.apache.spark.unsafe.types.UTF8String

/** For LIKE, Spark copies each string out of the core's memory and decodes it. A search for bytes does neither. */
private object LikeWords {

  /** What bytes that are not UTF-8 are decoded to. */
  private val Replacement = 0xfffd

  /** The same filter, in which each LIKE is tried only on strings that have its pattern's longest word. */
  def searchedFirst(filter: Expression, conf: SQLConf): Expression = filter.transformUp {
    case like: Like =>
      FastPath.LikeWords.attempt(conf)(longestWord(like)).fold[Expression](like) { word =>
        And(Contains(like.left, Literal(word)), like)
      }
  }

  private def longestWord(like: Like): Option[String] = (like.left.dataType, like.right) match {
    case (kind: StringType, Literal(pattern: UTF8String, other))
        if kind == other && Catalyst.comparesAsBytes(kind) && Harmless(like.left) =>
      Option(pattern.toString)
        .filterNot(_.exists(it => it == like.escapeChar || it == Replacement))
        .flatMap(_.split("[%_]").filter(_.nonEmpty).toSeq.maxByOption(_.length))
    case _ => None
  }
}
