"""Modules that Ryu had in `ryu.app`, and os-ken does not. Apps import them by those names."""
