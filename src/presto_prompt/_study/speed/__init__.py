"""Our path beside a plain one, on the same work in one run."""
