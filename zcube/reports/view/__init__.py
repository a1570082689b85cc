"""The view: a page on which fabrics play. docs/architecture.md describes the messages that it is fed."""
