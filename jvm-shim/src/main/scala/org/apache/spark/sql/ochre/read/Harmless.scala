package org.apache.spark.sql.ochre.read

import org.apache.spark.sql.catalyst.expressions._

/**
 * Whether an expression is known to fail on no row. A row may be dropped early only if all that Spark would
 * have evaluated on it is harmless: otherwise an error that ANSI mode promises would be lost.
 */
private object Harmless {
  def apply(expression: Expression): Boolean = expression.deterministic && !mayFail(expression)

  private def mayFail(root: Expression): Boolean = {
    // Chains of OR can be too long for recursion.
    var pending = List(root)
    while (pending.nonEmpty && (isSafe(pending.head) || pending.head.references.isEmpty)) {
      pending =
        if (isSafe(pending.head)) pending.head.children.toList ::: pending.tail else pending.tail
    }
    pending.nonEmpty
  }

  private def isSafe(node: Expression): Boolean = node match {
    case _: Attribute | _: Alias | _: SortOrder | _: GetStructField | _: CreateNamedStruct |
        _: And | _: Or | _: Not | _: IsNull | _: IsNotNull | _: BinaryComparison | _: In |
        _: InSet | _: StringPredicate | _: Coalesce | _: Substring | _: Length | _: Upper |
        _: Lower | _: XxHash64 | _: BloomFilterMightContain | _: JoinedTo =>
      true
    case like: Like => like.right.foldable
    case cast: Cast => Cast.canUpCast(cast.child.dataType, cast.dataType)
    case _ => false
  }
}
