//! The schema's services, with a number for each method.

use std::collections::HashSet;

use protox::prost_reflect::{DescriptorPool, MessageDescriptor, MethodDescriptor};

pub struct Service {
    pub name: String,
    /// The jar provides it, and the core calls it.
    pub is_upcall: bool,
    pub methods: Vec<Method>,
}

pub struct Method {
    /// No other method of any service has it.
    pub number: usize,
    pub name: String,
    pub request: String,
    pub reply: String,
    /// Whether the request may name objects of the JVM.
    pub lends: bool,
    /// Whether each is a `sealed_value`, which ScalaPB makes a trait and not a message.
    pub is_request_sealed: bool,
    pub is_reply_sealed: bool,
}

pub fn of(schema: &DescriptorPool) -> Vec<Service> {
    let mut numbers = 0..;
    let method = |(method, number): (MethodDescriptor, usize)| Method {
        number,
        name: method.name().into(),
        request: method.input().name().into(),
        reply: method.output().name().into(),
        lends: holds_upcall(&method.input(), &mut HashSet::new()),
        is_request_sealed: is_sealed(&method.input()),
        is_reply_sealed: is_sealed(&method.output()),
    };
    let services = schema.services().map(|service| Service {
        name: service.name().into(),
        is_upcall: service.parent_file().name() == "upcalls.proto",
        methods: service.methods().zip(&mut numbers).map(method).collect(),
    });
    services.collect()
}

fn is_sealed(message: &MessageDescriptor) -> bool {
    message.oneofs().any(|oneof| oneof.name() == "sealed_value")
}

fn holds_upcall(message: &MessageDescriptor, seen: &mut HashSet<String>) -> bool {
    let mut parts = message.fields().filter_map(|field| field.kind().as_message().cloned());
    message.name() == "Upcall"
        || (seen.insert(message.full_name().into()) && parts.any(|part| holds_upcall(&part, seen)))
}
