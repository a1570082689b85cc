"""Fills in the pages. Whatever is put into one stays text, unless the template marks it safe."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from zcube.testbed.io.units import format_rate, format_size, format_time


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("zcube.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rate": format_rate, "size": format_size, "time": format_time}
    return environment.get_template(template).render(**values)
