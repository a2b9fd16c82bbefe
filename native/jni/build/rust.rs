//! A trait for each service of the core, a function that dispatches to them, and a client for each of the jar's.

use heck::ToSnakeCase;

use crate::services::{Method, Service};

pub fn stubs(services: &[Service], hash: &str) -> String {
    let (upcalls, served): (Vec<_>, Vec<_>) = services.iter().partition(|service| service.is_upcall);
    let arms = served.iter().flat_map(|service| &service.methods).map(|Method { number, name, .. }| {
        format!("{number} => Ok(server.{}(decode(request)?)?.encode_to_vec()),\n", name.to_snake_case())
    });
    let (arms, bounds) = (arms.collect::<String>(), served.iter().map(|service| service.name.as_str()));
    let dispatch = format!(
        "pub fn dispatch(server: &(impl {}), method: i32, request: Bytes) -> Result<Vec<u8>> {{
            match method {{ {arms} _ => Err(Error::misuse(\"The core has no such method.\")) }}
        }}\n",
        bounds.collect::<Vec<_>>().join(" + ")
    );
    let parts = served.into_iter().map(server).chain(upcalls.into_iter().map(client));
    format!("pub const SCHEMA_HASH: &str = {hash:?};\n{dispatch}{}", parts.collect::<String>())
}

fn server(service: &Service) -> String {
    let methods = service.methods.iter().map(|Method { name, request, reply, .. }| {
        format!("fn {}(&self, request: {request}) -> Result<{reply}>;\n", name.to_snake_case())
    });
    format!("pub trait {} {{\n{}}}\n", service.name, methods.collect::<String>())
}

fn client(Service { name, methods, .. }: &Service) -> String {
    let methods = methods.iter().map(|Method { number, name, request, reply, .. }| {
        let name = name.to_snake_case();
        format!(
            "pub fn {name}(&self, request: {request}) -> Result<{reply}> {{
                decode(self.0.call({number}, &request.encode_to_vec())?)
            }}\n"
        )
    });
    format!("#[derive(Clone)]\npub struct {name}(pub JvmObject);\nimpl {name} {{\n{}}}\n", methods.collect::<String>())
}
