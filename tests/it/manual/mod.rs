//! The manual is true: its commands print what it shows, its tables follow the code, and its links
//! lead somewhere.

mod generated;
mod guides;
mod help;
mod links;
mod page;
mod transcript;
