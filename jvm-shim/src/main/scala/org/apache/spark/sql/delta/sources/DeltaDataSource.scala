package org.apache.spark.sql.delta.sources

import org.apache.spark.sql.ochre.catalog.OchreProvider

/** The format's long name in delta-spark. */
class DeltaDataSource extends OchreProvider
