//! The VM's tests through its public interface, as one binary so that it is linked once.

mod benchmarks;
mod capabilities;
mod compile_errors;
mod conformance;
mod copies;
mod damage;
mod embedding;
mod engines;
mod forged;
mod generated;
mod graph;
mod graph_model;
mod host_types;
mod large_programs;
mod library_page;
mod limits;
mod links;
mod models;
mod native;
mod odd_arguments;
mod operators;
mod parallel;
mod run_errors;
mod source_text;
mod standard;
mod testing;
