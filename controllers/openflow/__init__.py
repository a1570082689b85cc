"""The os-ken (Ryu) apps, and the processes that run them."""
