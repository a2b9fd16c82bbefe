package org.apache.spark.sql.ochre.bridge

import com.codahale.metrics.{Counter, Gauge, MetricRegistry}
import dev.ochre.wire

import org.apache.spark.SparkEnv
import org.apache.spark.metrics.source.Source

/** This process's figures in Spark's metrics system, under `ochre`. */
object ProcessMetrics extends Source {
  override val sourceName: String = "ochre"
  override val metricRegistry: MetricRegistry = new MetricRegistry

  val commits: Counter = metricRegistry.counter("commits")

  /** How often another writer took a version first. */
  val commitRetries: Counter = metricRegistry.counter("commitRetries")

  /** How often a statement ran again after a conflict. */
  val statementReruns: Counter = metricRegistry.counter("statementReruns")

  /** How often a call went on from a failure, such as that of a checkpoint. Each is in the log. */
  val toleratedFailures: Counter = metricRegistry.counter("toleratedFailures")

  private def gauge(name: String)(value: wire.Usage => Long): Unit =
    metricRegistry.register(name, (() => value(Core.usage)): Gauge[Long])

  gauge("nativeBytes")(_.nativeBytes)
  gauge("nativeCacheBytes")(_.cacheBytes)

  FastPath.all.foreach { path =>
    metricRegistry.register(s"fastPath.${path.name}.taken", path.taken)
    metricRegistry.register(s"fastPath.${path.name}.declined", path.declined)
  }

  FastPath.ofCore.foreach { case (name, of) =>
    gauge(s"fastPath.$name.taken")(of(_).taken)
    gauge(s"fastPath.$name.declined")(of(_).declined)
  }

  @volatile private var registeredIn: SparkEnv = _

  /** A process can outlive its Spark context and start another. */
  private[bridge] def register(): Unit = if (SparkEnv.get ne registeredIn) synchronized {
    val environment = SparkEnv.get
    if (environment ne registeredIn) {
      registeredIn = environment

      Option(environment).foreach(_.metricsSystem.registerSource(this))
    }
  }
}
