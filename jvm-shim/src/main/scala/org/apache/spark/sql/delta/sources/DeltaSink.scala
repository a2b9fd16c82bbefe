package org.apache.spark.sql.delta.sources

import org.apache.spark.sql.execution.streaming.Sink

/** OpenLineage knows a stream into a Delta table by this name among its sink's classes. */
abstract class DeltaSink extends Sink
