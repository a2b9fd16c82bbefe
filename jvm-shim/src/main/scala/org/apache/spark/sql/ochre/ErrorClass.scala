package org.apache.spark.sql.ochre

import scala.io.Source
import scala.util.Using

/**
 * What delta-spark's errors of one class carry.
 *
 * @param exception
 *   the simple name of the type, where the class has one of its own
 * @param parameters
 *   each one's name, and its value where that is the same for every error
 */
final case class ErrorClass(
    sqlState: String,
    exception: Option[String],
    parameters: Seq[(String, Option[String])]) {

  /** `about` are the values of the parameters that have none yet, in their order. */
  def parameterValues(message: String, about: Seq[Any]): Map[String, String] = {
    val values = about.iterator.map(String.valueOf)
    parameters.map {
      case (name, Some("*")) => name -> message
      case (name, Some("@")) =>
        name -> values
          .nextOption()
          .fold("")(millis => new java.sql.Timestamp(millis.toLong).toString)
      case (name, fixed) => name -> fixed.orElse(values.nextOption()).getOrElse("")
    }.toMap
  }
}

object ErrorClass {
  private lazy val all: Map[String, ErrorClass] =
    Using.resource(
      Source
        .fromInputStream(getClass.getResourceAsStream("/dev/ochre/error-classes.txt"), "UTF-8")) {
      _.getLines()
        .filterNot(_.startsWith("#"))
        .map(_.split(' '))
        .map { words =>
          val parameters =
            words.toSeq.drop(3).map(_.split("=", 2)).map(parts => parts(0) -> parts.lift(1))
          words(0) -> ErrorClass(words(1), Some(words(2)).filter(_ != "-"), parameters)
        }
        .toMap
    }

  /** None for Ochre's own classes. */
  def named(condition: String): Option[ErrorClass] = all.get(condition)
}
