"""Searches the topologies' settings for the Pareto front of cost, time and the worst single failure."""
