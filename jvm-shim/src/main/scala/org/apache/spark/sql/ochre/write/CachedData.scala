package org.apache.spark.sql.ochre.write

import java.lang.reflect.InvocationTargetException

import org.apache.spark.sql.execution.{CachedData => Entry, CacheManager}
import org.apache.spark.sql.ochre.compat.SparkSession
import org.apache.spark.sql.ochre.read.OchreTable
import org.apache.spark.sql.ochre.storage.Store

/** Lets cached DataFrames and views see a commit. */
object CachedData {

  /** Spark's public ways find an entry by its name or its exact plan; a table has many of both. */
  private lazy val recacheWhere = {
    val method = classOf[CacheManager].getDeclaredMethod(
      "recacheByCondition",
      classOf[SparkSession],
      classOf[Entry => Boolean])
    method.setAccessible(true)
    method
  }

  def refresh(spark: SparkSession, store: Store): Unit = {
    val cache = spark.sharedState.cacheManager
    val isStale: Entry => Boolean = entry => OchreTable.isReadBy(entry.plan, store)
    // An entry whose schema no longer fits cannot be planned again. It is gone by the time this fails.
    try if (!cache.isEmpty) recacheWhere.invoke(cache, spark, isStale)
    catch { case wrapper: InvocationTargetException => throw wrapper.getCause }
  }
}
