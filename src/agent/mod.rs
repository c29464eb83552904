//! What an agent talks to: `writegate.internal`, and the MCP server that calls it.

pub(crate) mod internal;
pub(crate) mod mcp;
