"""What the pages for people share: signing in, protection from other sites, templates, styles and keys."""
