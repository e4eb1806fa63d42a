"""Every sentence that a user reads about a plant model, and its report."""
