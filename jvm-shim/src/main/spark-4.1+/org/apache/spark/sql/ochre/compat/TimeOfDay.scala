package org.apache.spark.sql.ochre.compat

import java.time.Instant

import org.apache.spark.sql.catalyst.expressions.{CurrentTime, Expression, Literal}
import org.apache.spark.sql.catalyst.util.DateTimeUtils

object TimeOfDay {

  /** From `current_time()` to its value at an instant. */
  def at(now: Instant): PartialFunction[Expression, Expression] = { case time: CurrentTime =>
    val nanos = now.atZone(time.zoneId).toLocalTime.toNanoOfDay
    Literal(DateTimeUtils.truncateTimeToPrecision(nanos, time.precision), time.dataType)
  }
}
