"""Plans for building a fabric: writing them, comparing costs, migrating, and checking their configs and cabling."""
