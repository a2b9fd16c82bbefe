package org.apache.spark.sql.ochre.table

import java.security.PrivilegedExceptionAction
import java.util.concurrent.ConcurrentHashMap

import scala.util.control.NonFatal

import org.apache.hadoop.security.UserGroupInformation

import org.apache.spark.internal.Logging
import org.apache.spark.sql.ochre.storage.Store
import org.apache.spark.util.{ShutdownHookManager, ThreadUtils}

/** Work of one kind that follows commits, done in turn by a daemon. */
final class Chores(name: String) extends Logging {

  /** By table: the versions that wait, and the work that was offered last. */
  private val pending = new ConcurrentHashMap[String, (Vector[Long], Seq[Long] => Unit)]

  private lazy val executor = ThreadUtils.newDaemonSingleThreadExecutor(s"ochre-$name")

  @volatile private var wasUsed = false

  /** `work` supersedes any for the table that has not started, and gets the versions of both. False if the JVM is exiting. */
  def offer(store: Store, version: Long)(work: Seq[Long] => Unit): Boolean =
    !ShutdownHookManager.inShutdown() && {
      wasUsed = true
      pending.merge(
        store.location,
        (Vector(version), asThisCaller(work)),
        (old, next) => (old._1 ++ next._1, next._2))
      executor.execute(() =>
        Option(pending.remove(store.location)).foreach { case (versions, run) => run(versions) })
      true
    }

  /** Returns when all that was offered so far is done. */
  def await(): Unit = if (wasUsed) executor.submit((() => ()): Runnable).get()

  private def asThisCaller(work: Seq[Long] => Unit): Seq[Long] => Unit = {
    val (user, classLoader) =
      (UserGroupInformation.getCurrentUser, Thread.currentThread().getContextClassLoader)
    versions => {
      Thread.currentThread().setContextClassLoader(classLoader)
      try user.doAs((() => work(versions)): PrivilegedExceptionAction[Unit])
      catch {
        case NonFatal(failure) => logWarning(s"One of Ochre's $name did not finish.", failure)
      }
    }
  }
}
