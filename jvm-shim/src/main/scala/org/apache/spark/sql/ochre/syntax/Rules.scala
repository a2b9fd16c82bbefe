package org.apache.spark.sql.ochre.syntax

import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan
import org.apache.spark.sql.ochre.bridge.{NativeLibrary, Preload}
import org.apache.spark.sql.ochre.compat.{Resolution, SparkSession}
import org.apache.spark.sql.ochre.lineage.ShowFlows
import org.apache.spark.sql.ochre.read.{AllowLogAggregates, LateRules}

/** What Ochre adds to a session. */
object Rules {

  /** These must see a plan before Spark's own resolution does. */
  private val early =
    Seq(DropStreamSchema, ResolveMentionsApart, ShieldDataFrameTargets, ShieldViewTargets)

  def inject(extensions: SparkSessionExtensions): Unit = {
    Preload.start()
    extensions.injectParser((_, delegate) => new OchreParser(delegate, beforeAnalysis))
    Resolution.injectEarly(extensions, early)
    extensions.injectResolutionRule { session =>
      // At the first query. Any earlier, Spark would log this error or hide it in one of its own.
      NativeLibrary.checkClassPath()
      LateRules.install(session.asInstanceOf[SparkSession])
      ShowFlows.install(session.asInstanceOf[SparkSession])
      ApplyReadOptions
    }
    extensions.injectResolutionRule(_ => ShieldViewTargets)
    extensions.injectResolutionRule(_ => ResolveUpdateVariables)
    extensions.injectPostHocResolutionRule(_ => TakeOverCommands)
    extensions.injectPreCBORule(_ => AllowLogAggregates)
    TableFunctions.all.foreach(extensions.injectTableFunction)
  }

  /** For each statement that is parsed or built, since not every analyzer has a place for the early rules. */
  def beforeAnalysis(plan: LogicalPlan): LogicalPlan = Resolution.applyEarly(plan, early)
}
