"""The tools that agents may call: built-in ones, users' functions and MCP servers."""
