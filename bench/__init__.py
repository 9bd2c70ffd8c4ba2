"""`make bench`: sgcrypt beside the alternatives. docs/performance.md has the method."""
