//! Prints what is generated from the schema and from the core's catalogue of errors.

use std::process::ExitCode;

use ochre_core::ErrorClass;
use ochre_core::error::{Entry, Parameter};

const SERVICES: &str = include_str!(concat!(env!("OUT_DIR"), "/Services.scala"));

const ERRORS_PAGE: &str = "\
# Errors

Every error of Ochre has a class, which its message begins with in brackets. Search this page for it.

A class that begins with `OCHRE_` is Ochre's own. The others are delta-spark's or Spark's for the same fault, \
with the same exception type and SQLSTATE. In Spark, an exception gives its class as `getCondition`, \
and the values that its message speaks of as `getMessageParameters`.

<!-- ./build.sh format writes this page from native/core/src/error/catalogue.rs. -->

| Class | SQLSTATE | Cause | Remedy |
|---|---|---|---|
";

fn main() -> ExitCode {
    let entries = || ErrorClass::ALL.iter().map(|class| class.entry());
    match std::env::args().nth(1).as_deref() {
        Some("scala") => print!("{SERVICES}{}", scala_classes()),
        Some("errors-page") => print!("{ERRORS_PAGE}{}", entries().map(table_row).collect::<String>()),
        _ => {
            eprintln!("Usage: ochre-generate scala | errors-page");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn table_row(Entry { name, sql_state, cause, remedy, .. }: &Entry) -> String {
    format!("| `{name}` | {sql_state} | {cause} | {remedy} |\n")
}

/// Each is a method, so that a process builds only those that it meets.
fn scala_classes() -> String {
    let (mut classes, mut cases, mut exceptions) = (String::new(), String::new(), Vec::new());
    for class in ErrorClass::ALL {
        let Entry { name, sql_state, exception, parameters, .. } = class.entry();
        let parameters = parameters.iter().map(|(name, source)| match source {
            Parameter::Fixed(value) => format!("({name:?}, Parameter.Fixed({value:?}))"),
            other => format!("({name:?}, Parameter.{other:?})"),
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        classes += &format!(
            "  def {class:?}: ErrorClass = ErrorClass({name:?}, {sql_state:?}, ExceptionType.{exception:?}, Seq({parameters}))\n"
        );
        cases += &format!("    case {name:?} => {class:?}\n");
        exceptions.push(format!("  case object {exception:?} extends ExceptionType\n"));
    }
    exceptions.sort();
    exceptions.dedup();
    format!(
        "
/** Where the value of an error's parameter comes from. See the core's type of this name. */
sealed trait Parameter
object Parameter {{
  case object Given extends Parameter
  case object Time extends Parameter
  case object Message extends Parameter
  final case class Fixed(value: String) extends Parameter
}}

sealed trait ExceptionType
object ExceptionType {{
{}}}

/** An entry of the core's catalogue of errors. */
final case class ErrorClass(name: String, sqlState: String, exception: ExceptionType, parameters: Seq[(String, Parameter)])
object ErrorClass {{
{classes}
  def named(name: String): ErrorClass = name match {{
{cases}  }}
}}
",
        exceptions.concat()
    )
}
