"""For maintainers: the queue, publishing, the generated tables and the animations."""
