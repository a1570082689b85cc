"""Fabrics made of namespaces, veth pairs, queues and switches. Needs Linux and root."""
