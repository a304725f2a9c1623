"""What a protocol works with: the table at which it asks agents, with their prompts and evidence."""
