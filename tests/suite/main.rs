//! Drives the real binary against real servers, which the tests start themselves.

#[path = "../support/mod.rs"]
mod support;

mod batches;
mod cases;
mod commands;
mod comparison;
mod confirmation;
mod connecting;
mod definitions;
mod diagnosis;
mod diagnosis_advice;
mod diagnosis_guest;
mod docs;
mod export;
mod generic_plans;
mod guard;
mod guest;
mod half_done;
mod index_methods;
mod lexer;
mod libpq_settings;
mod limits;
mod long_work;
mod masks;
mod outcomes;
mod paging;
mod params;
mod pattern;
mod pooler;
mod protocol;
mod read_path;
mod review;
mod scripts;
mod secret_grants;
mod secrets;
mod security;
mod servers;
mod settings;
mod stopping;
mod tls;
mod tuning;
mod values;
mod widening;
mod workload;
mod writes;
