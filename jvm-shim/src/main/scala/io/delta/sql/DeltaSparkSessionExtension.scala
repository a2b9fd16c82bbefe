package io.delta.sql

import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.ochre.bridge.NativeLibrary
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.{AllowLogAggregates, LateRules}
import org.apache.spark.sql.ochre.syntax.{
  ApplyReadOptions,
  DropStreamSchema,
  OchreParser,
  ResolveMentionsApart,
  ResolveUpdateVariables,
  ShieldDataFrameTargets,
  ShieldViewTargets,
  TableChanges,
  TakeOverCommands
}

/** The value of `spark.sql.extensions`, as in delta-spark. */
class DeltaSparkSessionExtension extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = {
    extensions.injectParser((_, delegate) => new OchreParser(delegate))
    extensions.injectHintResolutionRule(_ => DropStreamSchema)
    extensions.injectHintResolutionRule(_ => ResolveMentionsApart)
    extensions.injectHintResolutionRule(_ => ShieldDataFrameTargets)
    extensions.injectHintResolutionRule(_ => ShieldViewTargets)
    extensions.injectResolutionRule { session =>
      // At the first query. Any earlier, Spark would log this error or hide it in one of its own.
      NativeLibrary.checkClassPath()
      LateRules.install(session.asInstanceOf[SparkSession])
      ApplyReadOptions
    }
    extensions.injectResolutionRule(_ => ShieldViewTargets)
    extensions.injectResolutionRule(_ => ResolveUpdateVariables)
    extensions.injectPostHocResolutionRule(_ => TakeOverCommands)
    extensions.injectPreCBORule(_ => AllowLogAggregates)
    TableChanges.functions.foreach(extensions.injectTableFunction)
  }
}
