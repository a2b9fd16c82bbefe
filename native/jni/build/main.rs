//! Generates this crate's half of the boundary from `schema/`, and the stubs of the jar's half.
//!
//! prost makes the messages here, as ScalaPB does in the jar. Neither makes services without gRPC, so
//! `rust` and `scala` write a function for each `rpc`.

mod rust;
mod scala;
mod services;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use protox::prost::Message;

/// Errors cross by the names in it.
const CATALOGUE: &str = "../core/src/error/catalogue.rs";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=schema");
    println!("cargo::rerun-if-changed={CATALOGUE}");
    let mut files = fs::read_dir("schema")?.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let mut compiler = protox::Compiler::new(["schema"])?;
    let schema = compiler.open_files(files)?.file_descriptor_set();
    // The version stands for the form of what is packed.
    let facts = [schema.encode_to_vec(), fs::read(CATALOGUE)?, env::var("CARGO_PKG_VERSION")?.into_bytes()];
    let hash = format!("ochre-schema-{:08x}", crc32fast::hash(&facts.concat()));
    let (services, out) = (services::of(&compiler.descriptor_pool()), PathBuf::from(env::var("OUT_DIR")?));
    fs::write(out.join("services.rs"), rust::stubs(&services, &hash))?;
    fs::write(out.join("Services.scala"), scala::stubs(&services, &hash))?;
    Ok(prost_build::Config::new().bytes(["."]).compile_fds(schema)?)
}
