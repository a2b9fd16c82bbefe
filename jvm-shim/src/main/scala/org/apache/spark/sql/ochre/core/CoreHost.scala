package org.apache.spark.sql.ochre.core

import com.fasterxml.jackson.databind.JsonNode

import org.apache.spark.TaskContext
import org.apache.spark.internal.Logging
import org.apache.spark.sql.catalyst.util.DateTimeUtils

/** What the core needs of the JVM whatever the table: its log, its time zones, its interrupts. */
private object CoreHost extends JsonUpcall with Logging {
  override def isInterrupted: Boolean =
    Thread.currentThread().isInterrupted || Option(TaskContext.get()).exists(_.isInterrupted())

  override protected def answer(request: JsonNode, payload: Array[Byte]): Any =
    request.get("op").asText() match {
      case "log" =>
        val message = request.get("message").asText()
        if (request.get("isWarning").asBoolean()) logWarning(message) else logInfo(message)
      case _ =>
        val wallClock = DateTimeUtils.microsToLocalDateTime(request.get("micros").asLong())
        val zone = DateTimeUtils.getZoneId(request.get("zone").asText())
        DateTimeUtils.instantToMicros(wallClock.atZone(zone).toInstant)
    }
}
