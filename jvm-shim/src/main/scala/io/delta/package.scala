package io

package object delta {

  /** The release of delta-spark whose interface and behaviour Ochre follows. */
  val VERSION: String = "4.4.1"
}
