"""From files, runs and published names to a `System`, with all that is known of it."""
