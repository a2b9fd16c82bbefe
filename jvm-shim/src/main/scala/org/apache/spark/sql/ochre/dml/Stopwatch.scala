package org.apache.spark.sql.ochre.dml

private[dml] final class Stopwatch {
  private val started = System.nanoTime()
  private var lapStarted = started

  def total: Long = (System.nanoTime() - started) / 1000000

  /** Milliseconds since the last lap. */
  def lap(): Long = {
    val before = lapStarted
    lapStarted = System.nanoTime()
    (lapStarted - before) / 1000000
  }
}
