//! A class that calls each service of the core, and a trait for each that the jar provides.

use heck::ToLowerCamelCase;

use crate::services::{Method, Service};

const PRELUDE: &str = "\
/** Makes an object callable by the core for as long as the core needs it. */
trait Lender { def lend(upcall: dev.ochre.jni.Upcall): Upcall }

/** Carries a request to the core, and its reply back. */
trait Transport { def call(method: Int, request: Lender => scalapb.GeneratedMessage): Array[Byte] }

/** What the core can call. */
trait Service { def dispatch(method: Int, request: Array[Byte]): scalapb.GeneratedMessage }
";

pub fn stubs(services: &[Service], hash: &str) -> String {
    let parts = services.iter().map(|service| if service.is_upcall { server(service) } else { client(service) });
    format!(
        "package dev.ochre.wire\n\nobject Schema {{ val Hash = {hash:?} }}\n\n{PRELUDE}{}",
        parts.collect::<String>()
    )
}

fn client(service: &Service) -> String {
    let methods = service.methods.iter().map(|Method { number, name, request, reply, lends, .. }| {
        let (takes, passes) = if *lends { ("Lender => ", "") } else { ("", "_ => ") };
        format!(
            "  def {}(request: {takes}{request}): {reply} =\n    {reply}.parseFrom(transport.call({number}, {passes}request))\n",
            name.to_lower_camel_case()
        )
    });
    format!("\nfinal class {}(transport: Transport) {{\n{}}}\n", service.name, methods.collect::<String>())
}

fn server(service: &Service) -> String {
    let (mut methods, mut cases) = (String::new(), String::new());
    for Method { number, name, request, reply, is_request_sealed, is_reply_sealed, .. } in &service.methods {
        let name = name.to_lower_camel_case();
        methods += &format!("  def {name}(request: {request}): {reply}\n");
        let parsed = match is_request_sealed {
            true => format!("{request}Message.parseFrom(request).to{request}"),
            false => format!("{request}.parseFrom(request)"),
        };
        let unsealed = if *is_reply_sealed { ".asMessage" } else { "" };
        cases += &format!("    case {number} => {name}({parsed}){unsealed}\n");
    }
    format!(
        "\ntrait {} extends Service {{\n{methods}  \
         final override def dispatch(method: Int, request: Array[Byte]): scalapb.GeneratedMessage = method match {{\n\
         {cases}  }}\n}}\n",
        service.name
    )
}
