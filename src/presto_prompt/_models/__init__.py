"""Messages in, a reply or a classified failure out."""
