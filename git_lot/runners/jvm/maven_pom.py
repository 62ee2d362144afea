"""The part of a `pom.xml` that steers tests. Dependencies, modules and versions are never in it."""

import re
from collections.abc import Collection, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# Of these plugins all settings count: they run the tests, or whatever they are told to.
STEERING_PLUGIN = r"surefire|failsafe|antrun|exec-maven|groovy|gmaven|scripting|properties-maven"
STEERING_PROPERTY = (
    r"(?i)(surefire|failsafe|junit)\..*|argLine|(excluded)?groups|skipITs|forkCount|reuseForks"
)
ABOUT_TESTS = r"(?<![a-z])test|Test"
# The elements to look into, by their parent's tag.
HOLDERS = {
    "project": ("build", "properties", "profiles"),
    "profiles": ("profile",),
    "profile": ("build", "properties"),
    "build": ("plugins", "pluginManagement"),
    "pluginManagement": ("plugins",),
    "plugins": ("plugin",),
    "plugin": ("configuration", "executions"),
}
Key = tuple[str, str]


def _parse(data: bytes) -> Element:
    try:
        project = ElementTree.fromstring(data or b"<project/>")
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(str(error)) from None
    if project.tag.startswith("{"):
        project.set("xmlns", project.tag[1:].partition("}")[0])
    for element in project.iter():
        element.tag = element.tag.rpartition("}")[2]
    return project


def _key(element: Element) -> Key:
    return element.tag, (element.findtext("artifactId") or element.findtext("id") or "").strip()


def _content(element: Element) -> str:
    """Return the element as text, without layout, comments and versions."""
    inner = "".join(_content(child) for child in element if child.tag != "version")
    attributes = sorted(element.items()) if element.tag != "project" else []
    return f"<{element.tag} {attributes}>{(element.text or '').strip()}{inner}</>"


def _steers(parent: Element, child: Element, properties: Collection[str]) -> bool:
    if parent.tag == "properties":
        is_named = re.search(ABOUT_TESTS, child.tag) or re.fullmatch(STEERING_PROPERTY, child.tag)
        return bool(is_named or child.tag in properties) and not re.search("(?i)version|revision", child.tag)
    if parent.tag == "plugin":
        is_setting = child.tag in ("configuration", "executions", "inherited")
        return is_setting and bool(re.search(STEERING_PLUGIN, _key(parent)[1]))
    if parent.tag in ("build", "configuration", "executions") and not _is_holder(parent, child):
        return child.tag == "extensions" or bool(re.search(ABOUT_TESTS, _content(child)))
    return child.tag == "activation"


def _is_holder(parent: Element, child: Element) -> bool:
    return child.tag in HOLDERS.get(parent.tag, ())


def _steering(
    parent: Element, properties: Collection[str], path: tuple[Key, ...] = ()
) -> Iterator[tuple[tuple[Key, ...], Element, Element]]:
    """Yield each element that steers tests, after the way to it and its parent."""
    for child in parent:
        if _steers(parent, child, properties):
            yield (*path, _key(child)), parent, child
        elif _is_holder(parent, child):
            yield from _steering(child, properties, (*path, _key(child)))


def _used_properties(*projects: Element) -> set[str]:
    settings = [_content(element) for project in projects for _, _, element in _steering(project, ())]
    return set(re.findall(r"[$@]\{([^}]+)\}", "".join(settings)))


def _take_steering(project: Element, properties: Collection[str]) -> list[tuple[tuple[Key, ...], str]]:
    found = list(_steering(project, properties))
    for _, parent, element in found:
        parent.remove(element)
    return sorted((path, _content(element)) for path, _, element in found)


def split_tests(data: bytes) -> tuple[object, object]:
    """Return the elements that steer tests, and the rest."""
    project = _parse(data)
    steering = _take_steering(project, _used_properties(project))
    return steering, [(element.tag, (element.text or "").strip()) for element in project.iter()]


def _put_back(original: Element, current: Element, properties: Collection[str]) -> None:
    for child in original:
        if _steers(original, child, properties):
            current.append(child)
        elif _is_holder(original, child) and any(_steering(child, properties)):
            match = next((other for other in current if _key(other) == _key(child)), None)
            if match is None:
                current.append(child)
            else:
                _put_back(child, match, properties)


def restore_tests(base: bytes, candidate: bytes) -> bytes:
    """Return the candidate with the base's elements that steer tests in place of its own."""
    if not candidate:
        return base
    original, current = _parse(base), _parse(candidate)
    properties = _used_properties(original)
    _take_steering(current, properties)
    _put_back(original, current, properties)
    return bytes(ElementTree.tostring(current))
