package org.apache.spark.sql.ochre.core

import com.codahale.metrics.{Counter, Gauge, MetricRegistry}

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

  Seq("nativeBytes", "nativeCacheBytes").foreach { name =>
    val gauge: Gauge[Long] = () => Core.call("process", "usage").tree.get(name).asLong()
    metricRegistry.register(name, gauge)
  }

  FastPath.all.foreach { path =>
    metricRegistry.register(s"fastPath.${path.name}.taken", path.taken)
    metricRegistry.register(s"fastPath.${path.name}.declined", path.declined)
  }

  for (path <- Seq(FastPath.NativeRead, FastPath.NativeWrite); choice <- Seq("taken", "declined")) {
    val gauge: Gauge[Long] = () => Core.call("process", "usage").tree.get(path).get(choice).asLong()
    metricRegistry.register(s"fastPath.$path.$choice", gauge)
  }

  @volatile private var registeredIn: SparkEnv = _

  /** A process can outlive its Spark context and start another. */
  private[core] def register(): Unit = if (SparkEnv.get ne registeredIn) synchronized {
    val environment = SparkEnv.get
    if (environment ne registeredIn) {
      registeredIn = environment

      Option(environment).foreach(_.metricsSystem.registerSource(this))
    }
  }
}
