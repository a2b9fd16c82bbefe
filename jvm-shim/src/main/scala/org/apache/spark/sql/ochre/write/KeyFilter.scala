package org.apache.spark.sql.ochre.write

import org.apache.spark.sql.catalyst.expressions.{Expression, Predicate, UnaryExpression}
import org.apache.spark.sql.catalyst.expressions.codegen.{CodegenContext, ExprCode}

/** One bit for each hash of a source's keys. At most 3% of other keys pass too. */
private final class KeyBits(hashes: Seq[Array[Int]]) extends Serializable {
  private val words =
    new Array[Long](Integer.highestOneBit(hashes.map(_.length).sum.max(1)))

  hashes.foreach(_.foreach(hash => words(word(hash)) |= 1L << hash))

  private def word(hash: Int) = (hash >>> 6) & (words.length - 1)

  def mayContain(hash: Long): Boolean = (words(word(hash.toInt)) & (1L << hash)) != 0

  override def toString: String = "source keys"
}

/** Drops most rows that match no key, at a fraction of what a join spends on each. */
private final case class KeyFilter(child: Expression, bits: KeyBits)
    extends UnaryExpression
    with Predicate {

  override protected def nullSafeEval(hash: Any): Any = bits.mayContain(hash.asInstanceOf[Long])

  override protected def doGenCode(context: CodegenContext, result: ExprCode): ExprCode = {
    val reference = context.addReferenceObj("keyBits", bits)
    defineCodeGen(context, result, hash => s"$reference.mayContain($hash)")
  }

  override protected def withNewChildInternal(hash: Expression): Expression = copy(child = hash)
}
