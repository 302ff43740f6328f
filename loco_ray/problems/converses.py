"""A user's own converse relations: a YAML or JSON mapping from a phrase to its converse."""

from loco_ray.errors import located
from loco_ray.io.storage import Location
from loco_ray.io.yamlfile import read_yaml


def read_converses(path: Location) -> dict[str, str]:
    document = read_yaml(path)
    if not isinstance(document.content, dict):
        raise located(path, None, "expected a phrase and its converse on each line, such as `owns: belongs to`.")
    for phrase, converse in document.content.items():
        if not (phrase.strip() and isinstance(converse, str) and converse.strip()):
            raise located(path, document.line(phrase), f"{phrase!r} needs one phrase as its converse.")
    return document.content
